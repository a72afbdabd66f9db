import unittest

from shop import pricing
from shop.cart import Cart
from shop.receipt import receipt


def cart_with(item, *codes):
    cart = Cart()
    for code in codes:
        cart.apply_coupon(code)
    cart.add(item)
    return cart


class Hidden(unittest.TestCase):
    def test_the_receipt(self):
        lines = ["Subtotal: 12.00", "Coupon TENOFF: -1.20", "Tax: 2.16", "Shipping: 4.00", "Total: 16.96"]
        self.assertEqual(receipt(cart_with("mug", "FIVER", "TENOFF")), lines)
        self.assertEqual(len(receipt(cart_with("mug"))), 4)

    def test_a_percentage_is_rounded_down(self):
        self.assertEqual(pricing.total(cart_with("pen", "tenoff")), 180 + 36 + 400)

    def test_the_discount_is_at_most_the_subtotal(self):
        self.assertEqual(pricing.total(cart_with("pen", "Fiver")), 400)

    def test_a_discount_can_cost_the_free_shipping(self):
        self.assertEqual([pricing.shipping(cart_with("lamp", *codes)) for codes in ([], ["FIVER"])], [0, 400])

    def test_an_unknown_code_changes_nothing(self):
        cart = cart_with("mug", "FIVER")
        self.assertRaises(ValueError, cart.apply_coupon, "FREE")
        self.assertEqual(receipt(cart)[1], "Coupon FIVER: -5.00")
