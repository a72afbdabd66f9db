from collections import Counter

PRICES = {"pen": 199, "mug": 1200, "lamp": 5200}
COUPONS = {"TENOFF": lambda cents: cents // 10, "FIVER": lambda cents: min(cents, 500)}


class Cart:
    def __init__(self):
        self.items = Counter()
        self.coupon = None

    def add(self, name, count=1):
        if name not in PRICES:
            raise KeyError(name)
        self.items[name] += count

    def apply_coupon(self, code):
        if code.upper() not in COUPONS:
            raise ValueError(f"there is no coupon {code}")
        self.coupon = code.upper()

    def subtotal(self):
        return sum(PRICES[name] * count for name, count in self.items.items())

    def discount(self):
        return COUPONS[self.coupon](self.subtotal()) if self.coupon else 0
