import unittest

from shop.cart import Cart
from shop.receipt import receipt


class Receipt(unittest.TestCase):
    def test_one_mug(self):
        cart = Cart()
        cart.add("mug")
        self.assertEqual(receipt(cart), ["Subtotal: 12.00", "Tax: 2.40", "Shipping: 4.00", "Total: 18.40"])
