import tempfile
import unittest
from pathlib import Path
from urllib.parse import quote

from assets import NotFound, read_asset


class Hidden(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.top = Path(temporary.name)
        self.site = self.top / "site"
        for name in ("site/css/a..b.css", "site-old/private.txt", "private.txt"):
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_text(name)

    def test_no_path_leaves_the_folder(self):
        absolute = "/" + quote(str(self.top / "private.txt"), safe="")
        for path in ("/%2e%2e/private.txt", "/..%2fprivate.txt", "/%2e%2e/site-old/private.txt", absolute):
            self.assertRaises(NotFound, read_asset, str(self.site), path)

    def test_no_link_leaves_the_folder(self):
        (self.site / "up").symlink_to(self.top)
        self.assertRaises(NotFound, read_asset, str(self.site), "/up/private.txt")

    def test_files_inside_still_work(self):
        (self.top / "current").symlink_to(self.site)
        for folder in (self.site, self.top / "current"):
            self.assertEqual(read_asset(str(folder), "/css/a..b.css"), b"site/css/a..b.css")
        self.assertRaises(NotFound, read_asset, str(self.site), "/css")
