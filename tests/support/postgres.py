"""A real PostgreSQL server on loopback, in a temporary folder."""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from support.product import free_port


def programs() -> Path | None:
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    return max((path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


class Server:
    def __init__(self, folder: Path, *, durable: bool) -> None:
        self.folder, self._durable = folder, durable
        # The server refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self.port = free_port()
        self._run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale")

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={'on' if self._durable else 'off'}"
        self._run("pg_ctl", "-o", options, "-l", "log", "start")

    def stop(self) -> None:
        """As a crash would: connections break, and the next start recovers."""
        if (self.folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "-m", "immediate", "stop")

    def url(self, name: str = "postgres") -> str:
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def new_database(self) -> str:
        """The URL of an empty one."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program: str, *words: str) -> None:
        command = [programs() / program, "-D", self.folder / "data", *words]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running(*, durable: bool = False) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="handrail-postgres-") as folder:
        server = Server(Path(folder), durable=durable)
        server.start()
        try:
            yield server
        finally:
            server.stop()
