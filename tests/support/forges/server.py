"""A small HTTP server on loopback that answers from a function and keeps what it was asked."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: Any


@dataclass
class Reply:
    status: int = 200
    body: Any = None
    """JSON, or bytes to send as they are."""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Server:
    url: str = ""
    requests: list[Request] = field(default_factory=list)


@contextmanager
def serve(answer: Callable[[Request], Reply | None]) -> Iterator[Server]:
    """An answer of None drops the connection. An exception in `answer` fails the test when the block ends."""
    server, faults, lock = Server(), [], threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            path, _, query = self.path.partition("?")
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
            request = Request(self.command, path, dict(parse_qsl(query)), self.headers, body)
            with lock:
                server.requests.append(request)
                try:
                    reply = answer(request)
                except Exception as fault:
                    faults.append(fault)
                    reply = Reply(418)
            if reply:
                data = reply.body or b"" if isinstance(reply.body, bytes | None) else json.dumps(reply.body).encode()
                self.send_response(reply.status)
                for name, value in (reply.headers | {"Content-Length": str(len(data))}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

        do_GET = do_POST = do_PUT = do_PATCH = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        server.url = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            http.shutdown()
            if faults:
                raise faults[0]
