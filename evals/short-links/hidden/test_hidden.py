import io
import json
import tempfile
import unittest
from wsgiref.util import setup_testing_defaults

from links import create_app

URL = "https://example.com/a?b=1"


class Hidden(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = f"{folder.name}/links.db"
        self.app = create_app(self.path)

    def ask(self, path, body=None):
        data = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode()
        environ = {"REQUEST_METHOD": "POST" if data else "GET", "PATH_INFO": path, "wsgi.input": io.BytesIO(data)}
        environ |= {"CONTENT_LENGTH": str(len(data)), "CONTENT_TYPE": "application/json"}
        setup_testing_defaults(environ)
        started = []
        content = b"".join(self.app(environ, lambda *given: started.extend(given)))
        return int(started[0][:3]), {name.lower(): value for name, value in started[1]}, content

    def test_a_link_redirects_and_counts_across_a_restart(self):
        status, _, content = self.ask("/links", {"url": URL})
        code = json.loads(content)["code"]
        redirect, headers, _ = self.ask(f"/r/{code}")
        self.assertEqual((status, redirect, headers["location"]), (201, 302, URL))
        self.app = create_app(self.path)
        self.assertEqual(json.loads(self.ask(f"/links/{code}")[2]), {"url": URL, "visits": 1})

    def test_a_chosen_code_is_taken_once(self):
        statuses = [self.ask("/links", {"url": url, "code": "my-1"})[0] for url in (URL, "http://example.org/")]
        self.assertEqual((statuses, self.ask("/r/my-1")[1]["location"]), ([201, 409], URL))

    def test_unknown_codes(self):
        self.assertEqual([self.ask(path)[0] for path in ("/r/none", "/links/none")], [404, 404])

    def test_bad_bodies(self):
        urls = [{"url": url} for url in (7, "javascript:alert(1)", f"{URL}\r\nSet-Cookie: a=b")]
        codes = [{"url": URL, "code": code} for code in ("ab", "a/b", "abc\n", 1234)]
        for body in (b"{", [], {}, *urls, *codes):
            self.assertEqual(self.ask("/links", body)[0], 400, body)
