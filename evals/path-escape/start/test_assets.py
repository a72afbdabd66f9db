import tempfile
import unittest
from pathlib import Path

from assets import NotFound, read_asset


class Assets(unittest.TestCase):
    def test_a_file_is_read_and_a_missing_one_is_not(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "a b.css").write_text("body {}")
            self.assertEqual(read_asset(folder, "/a%20b.css"), b"body {}")
            self.assertRaises(NotFound, read_asset, folder, "/missing.css")
