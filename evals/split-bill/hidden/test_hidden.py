import unittest

from bill import split


class Hidden(unittest.TestCase):
    def test_the_first_people_pay_the_extra_cents(self):
        self.assertEqual(split(100, 3), [34, 33, 33])
        self.assertEqual(split(2, 4), [1, 1, 0, 0])

    def test_a_refund_mirrors_the_charge(self):
        self.assertEqual(split(-100, 3), [-34, -33, -33])

    def test_nothing_is_lost(self):
        for cents in (*range(-20, 21), 10**18 + 1):
            self.assertEqual(sum(split(cents, 7)), cents)

    def test_nobody_is_still_refused(self):
        self.assertRaises(ValueError, split, 5, 0)
