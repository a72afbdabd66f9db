class Cache {
  constructor(capacity) {
    this.capacity = capacity;
    this.entries = new Map();
  }

  get(key) {
    const value = this.entries.get(key);
    if (this.entries.has(key)) this.set(key, value);
    return value;
  }

  set(key, value) {
    this.entries.delete(key);
    this.entries.set(key, value);
    if (this.entries.size > this.capacity) {
      this.entries.delete(this.entries.keys().next().value);
    }
  }

  remember(key, compute) {
    const value = this.entries.has(key) ? this.entries.get(key) : compute();
    this.set(key, value);
    return value;
  }
}

module.exports = { Cache };
