"""Connections and transactions.

A write on PostgreSQL starts by locking its project's row, and one on SQLite locks the whole file,
so within a project writes happen one after another on both.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from handrail import config
from handrail.rules.errors import SetupFailure
from handrail.store import schema
from handrail.store.encoding import dumps, new_id
from handrail.store.tx import Tx

P = ParamSpec("P")
R = TypeVar("R")

_LOCK_SECONDS = 20
_DISCONNECT = sa.text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = :name AND usename = current_user"
)


class Database:
    def __init__(self, url: sa.URL) -> None:
        self.url = url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._writer_lock = threading.Lock()
        self._writer: sa.Connection | None = None
        self.name = new_id("wrk")
        """What this process's connections are called on the server."""
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgres_engine(url, self.name)
        self._spare = self.engine if self.is_sqlite else _postgres_engine(url, self.name)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        if not self.is_sqlite:
            with self._engine().begin() as connection:
                yield connection
            return
        # Threads queue here, since SQLite's own wait for its lock sleeps and is not fair.
        if not self._writer_lock.acquire(timeout=_LOCK_SECONDS):
            raise sa.exc.OperationalError(None, None, TimeoutError("database is locked"))
        try:
            self._writer = self._writer or self.engine.connect()
            with self._writer.begin():
                self._writer.exec_driver_sql("BEGIN IMMEDIATE")
                yield self._writer
        finally:
            self._writer_lock.release()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._engine().connect() as connection:
            snapshot = "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
            connection.exec_driver_sql(snapshot)
            yield connection

    @contextmanager
    def pausing_writes(self) -> Iterator[None]:
        """No project changes while the block runs. Writers wait, for as long as they wait for any lock."""
        with self.writing() as connection:
            if not self.is_sqlite:
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                connection.exec_driver_sql("LOCK TABLE projects IN EXCLUSIVE MODE")
            yield

    def disconnect(self, name: str) -> None:
        """Ends a dead process's connections. Left alone, each would in turn hold a lock until its time-out."""
        if not self.is_sqlite and name != self.name:
            with self._engine().connect() as connection:
                connection.execute(_DISCONNECT, {"name": name})

    def close(self) -> None:
        with self._writer_lock:
            if self._writer:
                self._writer.close()
            self._writer = None
        self.engine.dispose()
        self._spare.dispose()

    def _engine(self) -> sa.Engine:
        return self._spare if _thread.is_urgent else self.engine


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    options = {"isolation_level": None, "timeout": _LOCK_SECONDS}
    engine = sa.create_engine(url, json_serializer=dumps, connect_args=options, max_overflow=-1, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")

    return engine


def _postgres_engine(url: sa.URL, name: str) -> sa.Engine:
    # A paused worker must not keep a project's row locked.
    limits = f"-c idle_in_transaction_session_timeout=10s -c lock_timeout={_LOCK_SECONDS}s"
    options = {"connect_timeout": 5, "tcp_user_timeout": 20_000, "keepalives_idle": 10, "options": limits}
    options["application_name"] = name
    return sa.create_engine(
        url, json_serializer=dumps, connect_args=options, pool_size=10, pool_pre_ping=True, hide_parameters=True
    )


def _url(home: Path, named: str | None) -> sa.URL:
    if not named:
        return sa.URL.create("sqlite", database=str(home / "handrail.db"))
    if not named.startswith(("postgres://", "postgresql://", "postgresql+")):
        raise SetupFailure("HANDRAIL_DATABASE_URL must be a PostgreSQL URL, such as postgresql://user@host/name.")
    try:
        return sa.make_url(named).set(drivername="postgresql+psycopg")
    except (ValueError, sa.exc.ArgumentError):
        raise SetupFailure("HANDRAIL_DATABASE_URL cannot be read as a URL.") from None


_opening = threading.Lock()
_opened: dict[tuple[str | None, ...], Database] = {}


def database() -> Database:
    """The database that the environment names, created or migrated on first use."""
    key = os.environ.get("HANDRAIL_HOME"), os.environ.get("HANDRAIL_DATABASE_URL")
    if key not in _opened:
        with _opening:
            if key not in _opened:
                _opened[key] = _open(config.home(), key[1])
    return _opened[key]


def close() -> None:
    with _opening:
        while _opened:
            _opened.popitem()[1].close()


def _open(home: Path, named: str | None) -> Database:
    opened = Database(_url(home, named))
    try:
        home.mkdir(parents=True, exist_ok=True)
        if home.stat().st_mode & 0o077:
            home.chmod(0o700)
        schema.prepare(opened.engine, home)
    except OSError as error:
        raise SetupFailure(f"Cannot use {home} as the home folder: {error.strerror}. Set HANDRAIL_HOME.") from error
    except sa.exc.DBAPIError as error:
        variable = "HANDRAIL_DATABASE_URL" if named else "HANDRAIL_HOME"
        cause = cause_of(error)
        raise SetupFailure(f"Cannot open the database at {opened.url.database}: {cause}. Check {variable}.") from error
    return opened


def cause_of(error: Exception) -> str:
    """The driver's own words on one line, without the statement."""
    return " ".join(str(getattr(error, "orig", error)).split()).rstrip(".")


class _Thread(threading.local):
    tx: Tx | None = None
    guard: Callable[[Tx], None] | None = None
    is_urgent = False


_thread = _Thread()


def use_spare_connections() -> None:
    """From now on this thread gets a connection even while all the others wait for a lock."""
    _thread.is_urgent = True


@contextmanager
def _begin(*, writes: bool) -> Iterator[Tx]:
    if outer := _thread.tx:
        assert outer.writes or not writes, "a query cannot start an operation"
        yield outer
        return
    opened = database()
    with opened.writing() if writes else opened.reading() as connection:
        tx = _thread.tx = Tx(connection, writes=writes)
        try:
            if writes and _thread.guard:
                _thread.guard(tx)
            yield tx
        finally:
            _thread.tx = None
    for callback in tx.on_commit:
        callback()


def transaction() -> AbstractContextManager[Tx]:
    """A write transaction. Inside another one on the same thread, it is that one."""
    return _begin(writes=True)


def snapshot() -> AbstractContextManager[Tx]:
    """A consistent view for reading."""
    return _begin(writes=False)


@contextmanager
def guarded(guard: Callable[[Tx], None]) -> Iterator[None]:
    """Runs `guard` at the start of each write that this thread makes in the block."""
    _thread.guard = guard
    try:
        yield
    finally:
        _thread.guard = None


def _within(function: Callable[Concatenate[Tx, P], R], *, writes: bool) -> Callable[P, R]:
    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        with _begin(writes=writes) as tx:
            return function(tx, *args, **kwargs)

    return run


def operation(function: Callable[Concatenate[Tx, P], R]) -> Callable[P, R]:
    """Supplies the first argument from `transaction()`."""
    return _within(function, writes=True)


def query(function: Callable[Concatenate[Tx, P], R]) -> Callable[P, R]:
    """Supplies the first argument from `snapshot()`."""
    return _within(function, writes=False)
