"""A fork server that starts the command line with its imports done, and with a fault if one is ordered.

Faults live here, so that the product has none. A *point* is either side of a write: a commit, or a git command.
"""

import contextlib
import gc
import importlib
import itertools
import json
import os
import pkgutil
import resource
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import sqlalchemy as sa

_READING = {
    *("cat-file", "check-attr", "diff", "diff-files", "diff-index", "diff-tree", "for-each-ref", "log", "ls-files"),
    *("ls-remote", "ls-tree", "merge-base", "rev-list", "rev-parse", "show-ref", "status", "symbolic-ref", "version"),
    *("config", "worktree"),
}
_PACKAGES = "agents", "backup", "cli", "delivery", "jobs", "team", "workspace.git", "workspace.scanners"
_LIBRARIES = (
    *("handrail.providers.server", "handrail.providers.exchange"),
    *("pydantic_ai.models.openai", "openai.resources.chat.completions", "genai_prices.data"),
    *("psycopg", "sqlalchemy.dialects.sqlite", "sqlalchemy.dialects.postgresql"),
)


class Launcher:
    def __enter__(self):
        self._socket, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", __file__, str(theirs.fileno())]
            self._server = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        return self

    def __exit__(self, *_):
        self._socket.close()
        self._server.wait()

    def start(self, words, folder, env, **fault):
        """`kill_at` kills it at the point of that number, or the first of that name.

        `patience` shortens its patience with a failing database, and `farewell` is its time to sign off.
        """
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._socket, [b"."], [theirs.fileno()])
        return Child(ours, {"words": [str(word) for word in words], "folder": str(folder), "env": env, "fault": fault})


class Child:
    def __init__(self, line, order):
        self._line, self._status = line, None
        line.sendall(json.dumps(order).encode() + b"\n")
        self.pid = int(line.recv(16, socket.MSG_WAITALL))
        self._files = Path(order["folder"], f"process-{self.pid}")

    def wait(self, seconds=60):
        """Its exit status, or None if it still runs."""
        if self._status is None:
            self._line.settimeout(seconds)
            with contextlib.suppress(TimeoutError):
                self._status = int(self._line.recv(16))
                self._line.close()
        return self._status

    def signal(self, number):
        if self.wait(0.0001) is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def limit_files(self, size):
        """Past this many bytes in any file its writes fail, as on a full disk."""
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def said(self):
        return self._read(".said")

    def points(self):
        return self._read(".points").splitlines()

    def _read(self, suffix):
        path = self._files.with_suffix(suffix)
        return path.read_text(errors="replace") if path.exists() else ""


def _serve(control):
    _import_everything()
    while fds := socket.recv_fds(control, 1, 1)[1]:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        with socket.socket(fileno=fds[0]) as line:
            if os.fork() == 0:
                control.close()
                _supervise(line)


def _import_everything():
    for name in _PACKAGES:
        package = importlib.import_module(f"handrail.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    for name in _LIBRARIES:
        importlib.import_module(name)
    gc.freeze()


def _supervise(line):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with line.makefile() as lines:
        order = json.loads(lines.readline())
    if (pid := os.fork()) == 0:
        line.close()
        _run(**order)
    with contextlib.suppress(OSError):
        line.sendall(b"%16d" % pid)
        line.sendall(b"%16d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _run(words, folder, env, fault):
    from handrail.cli import main
    from handrail.jobs import outages, presence, worker

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    said = os.open(f"process-{os.getpid()}.said", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(said, 1)
    os.dup2(said, 2)
    outages.PATIENCE = fault.get("patience", outages.PATIENCE)
    presence.SILENT_FOR = fault.get("silent_for", presence.SILENT_FOR)
    # The tests assert that a worker signs off, which its usual second may not allow on a busy machine.
    worker._FAREWELL = fault.get("farewell", 30)
    _fork_provider_process()
    _count_points(fault.get("kill_at"))
    sys.argv = ["handrail", *words]
    main()


def _fork_provider_process():
    """It too starts with its imports done."""
    from handrail.providers import process, server

    class Forked(process.Process):
        def _spawn(self, _command, control):
            if os.fork() == 0:
                self._control.close()
                server.serve(control)
            return mock.MagicMock(stdout=None)

    process._running = Forked()


def _count_points(kill_at):
    from handrail.store.db import Database
    from handrail.workspace.git.process import Git

    numbers, lock = itertools.count(1), threading.Lock()
    record = os.open(f"process-{os.getpid()}.points", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    writing, run = Database.writing, Git.run

    def point(name):
        with lock:
            os.write(record, f"{name} in {threading.current_thread().name.partition('_')[0]}\n".encode())
            if kill_at in (next(numbers), name):
                os.kill(os.getpid(), signal.SIGKILL)

    @contextlib.contextmanager
    def watched_writing(self):
        with writing(self) as connection:
            yield connection
            if changed := connection.info.pop("changed", False):
                point("before commit")
        if changed:
            point("after commit")

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def note_change(connection, cursor, statement, *_):
        if statement.startswith("INSERT") or (statement.startswith(("UPDATE", "DELETE")) and cursor.rowcount):
            connection.info["changed"] = True

    def watched_run(self, *words, **options):
        if words[0] in _READING:
            return run(self, *words, **options)
        point(f"before git {words[0]}")
        done = run(self, *words, **options)
        point(f"after git {words[0]}")
        return done

    Database.writing, Git.run = watched_writing, watched_run


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
