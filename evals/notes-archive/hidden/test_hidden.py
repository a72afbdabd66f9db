import sqlite3
import tempfile
import unittest

from notes import Notes


class Hidden(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = f"{folder.name}/notes.db"

    def open(self):
        notes = Notes(self.path)
        self.addCleanup(notes.close)
        return notes

    def test_an_old_file_keeps_its_notes_and_learns_to_archive(self):
        old = sqlite3.connect(self.path)
        old.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, title TEXT NOT NULL)")
        old.executescript("INSERT INTO notes VALUES (4, 'red tea'), (9, 'green tea')")
        old.close()
        self.assertEqual(self.open().titles(), ["red tea", "green tea"])
        self.open().archive(4)
        notes = self.open()
        self.assertEqual([notes.titles(), notes.titles(archived=True)], [["green tea"], ["red tea"]])
        self.assertEqual([notes.search("TEA"), notes.search("tea", archived=True)], [["green tea"], ["red tea"]])

    def test_both_can_be_repeated_and_know_their_ids(self):
        notes = self.open()
        one = notes.add("one")
        for change in (notes.archive, notes.archive, notes.restore, notes.restore):
            change(one)
            self.assertRaises(KeyError, change, 99)
        self.assertEqual(notes.titles(), ["one"])

    def test_a_search_has_no_wildcards(self):
        notes = self.open()
        for title in ("100% done", "1000 left", "a_b", "axb", "c\\d"):
            notes.add(title)
        self.assertEqual([notes.search(w) for w in ("100%", "a_b", "\\")], [["100% done"], ["a_b"], ["c\\d"]])
