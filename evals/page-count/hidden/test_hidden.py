import unittest

from paging import page, page_count


class Hidden(unittest.TestCase):
    def test_counts(self):
        self.assertEqual([page_count(total, 5) for total in (0, 1, 5, 6, 10, 11)], [1, 1, 1, 2, 2, 3])

    def test_the_last_page_can_be_read_and_is_the_last(self):
        self.assertEqual(page(list("abcde"), 3, 2), ["e"])
        self.assertRaises(IndexError, page, list("abcde"), 4, 2)

    def test_a_size_of_zero_is_still_refused(self):
        self.assertRaises(ValueError, page_count, 3, 0)
