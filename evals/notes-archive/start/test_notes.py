import unittest

from notes import Notes


class Search(unittest.TestCase):
    def test_letter_case_does_not_matter(self):
        notes = Notes(":memory:")
        self.addCleanup(notes.close)
        notes.add("Buy milk")
        notes.add("Call Sam")
        self.assertEqual(notes.search("MILK"), ["Buy milk"])
