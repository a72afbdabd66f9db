import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path


class Hidden(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name, "items")

    def todo(self, *words, status=0):
        env = os.environ | {"TODO_FILE": str(self.file), "PYTHONUTF8": "1"}
        done = subprocess.run([sys.executable, "todo.py", *words], env=env, capture_output=True, encoding="utf-8")
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        self.assertTrue(done.stderr or not status)
        return done.stdout.splitlines()

    def test_items_last_and_numbers_are_not_used_again(self):
        self.assertEqual([self.todo("add", text) for text in ("Tea", 'Café "Zoë"', "Jam")], [["1"], ["2"], ["3"]])
        self.todo("done", "1")
        self.todo("remove", "3")
        self.assertEqual(self.todo("add", "Rye"), ["4"])
        self.assertEqual(self.todo("list"), ['2 [ ] Café "Zoë"', "4 [ ] Rye"])
        self.assertEqual(self.todo("list", "--all"), ["1 [x] Tea", '2 [ ] Café "Zoë"', "4 [ ] Rye"])

    def test_mistakes_are_refused(self):
        self.todo("done", "7", status=1)
        self.todo("add", "  ", status=1)
        self.assertEqual(self.todo("list", "--all"), [])

    def test_a_damaged_file_is_kept(self):
        self.file.write_text("{not a list" * 20)
        self.todo("add", "Tea", status=1)
        self.assertEqual(self.file.read_text(), "{not a list" * 20)
