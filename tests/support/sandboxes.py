"""Fixtures for the sandbox's own tests: a user's home folder, a worktree, and servers on loopback."""

import os
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from handrail.config import SandboxConfig
from handrail.rules.stop import Stop
from handrail.workspace.sandbox import Sandbox, survey

CONFINING = pytest.mark.parametrize("bench", ["bubblewrap", "landlock"], indirect=True)
EVERY_KIND = pytest.mark.parametrize("bench", ["bubblewrap", "landlock", "none"], indirect=True)


class Bench:
    def __init__(self, folder: Path, kind: str, stack: ExitStack):
        self.kind, self.stack = kind, stack
        self.user = folder / "user"
        self.home = self.user / ".local/share/handrail"
        self.root, self.cache = self.home / "work trees/é1", self.home / "cache"
        self.root.mkdir(parents=True)

    def open(self, *, root=None, readable=(), **extra) -> Sandbox:
        root = root or self.root
        root.mkdir(exist_ok=True)
        sandbox = Sandbox(root, cache=self.cache, readable=readable, extra=SandboxConfig(**extra))
        return self.stack.enter_context(sandbox)

    def serve(self, files, *, wants=None, tls=None) -> ThreadingHTTPServer:
        """A server of `files`, whose `seen` lists each request's method, path and Authorization."""

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.seen.append((self.command, self.path, self.headers["Authorization"]))
                status = (
                    401 if wants not in (None, self.headers["Authorization"]) else 200 if self.path in files else 404
                )
                self.send_response(status)
                self.send_header("Content-Type", "text/html")
                self.send_header("Cache-Control", "max-age=600" if status == 200 else "no-store")
                self.end_headers()
                self.wfile.write(files[self.path] if status == 200 and self.command != "HEAD" else b"")

            do_CONNECT = do_HEAD = do_PUT = do_GET

            def log_message(self, *_):
                pass

        server = self.stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.stack.callback(server.shutdown)
        return server


@pytest.fixture
def bench(request, tmp_path, monkeypatch):
    kind = getattr(request, "param", None) or next((name for name, why in survey().items() if not why), "none")
    if why := survey().get(kind):
        pytest.skip(f"{kind}: {why}")
    with ExitStack() as stack:
        bench = Bench(tmp_path, kind, stack)
        for name, usual in (("PYENV_ROOT", ".pyenv"), ("RUSTUP_HOME", ".rustup")):
            monkeypatch.setenv(name, os.environ.get(name, str(Path.home() / usual)))
        for name in list(os.environ):
            if name.upper().startswith(("PIP_", "UV_", "NPM_", "CARGO_", "XDG_", "GOPROXY")) or "PROXY" in name.upper():
                monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(bench.user))
        monkeypatch.setenv("HANDRAIL_HOME", str(bench.home))
        monkeypatch.setenv("HANDRAIL_SANDBOX", kind)
        yield bench


def run(sandbox, command, timeout=60, **options):
    return sandbox.run(command, timeout=timeout, stop=Stop(), **options)


def put(path: Path, content: str | bytes, mode=0o644) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)
    return path


def sleeper() -> str:
    """A command that sleeps, and that `running` can tell from every other."""
    return f"sleep 600.{int.from_bytes(os.urandom(6))}"


def running(command: str) -> int:
    count = 0
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            count += path.read_bytes() == command.replace(" ", "\0").encode() + b"\0"
    return count


def eventually(condition) -> bool:
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return bool(condition())
