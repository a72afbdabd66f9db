from collections import Counter

PRICES = {"pen": 199, "mug": 1200, "lamp": 5200}


class Cart:
    def __init__(self):
        self.items = Counter()

    def add(self, name, count=1):
        if name not in PRICES:
            raise KeyError(name)
        self.items[name] += count

    def subtotal(self):
        return sum(PRICES[name] * count for name, count in self.items.items())
