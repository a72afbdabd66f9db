class Cache {
  constructor(capacity) {
    this.capacity = capacity;
    this.entries = new Map();
  }

  get(key) {
    return this.entries.get(key);
  }

  set(key, value) {
    if (this.entries.size >= this.capacity) {
      this.entries.delete(this.entries.keys().next().value);
    }
    this.entries.set(key, value);
  }

  remember(key, compute) {
    if (!this.get(key)) this.set(key, compute());
    return this.get(key);
  }
}

module.exports = { Cache };
