import unittest

from paging import page, page_count


class Paging(unittest.TestCase):
    def test_full_pages(self):
        self.assertEqual(page_count(10, 5), 2)

    def test_second_page(self):
        self.assertEqual(page(list("abcd"), 2, 2), ["c", "d"])
