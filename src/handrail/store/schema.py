"""Bringing a database to this version's schema."""

import fcntl
import os
from pathlib import Path

import sqlalchemy as sa

from handrail.rules.errors import SetupFailure
from handrail.store.tables import metadata

REVISION = "0001"
"""The newest migration. Revisions count up, so a greater one comes from a newer handrail."""

_version = sa.Table("alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))


def prepare(engine: sa.Engine, home: Path) -> None:
    with engine.connect() as connection:
        if _revision(connection) == REVISION:
            return
    # Processes that start together take turns: switching SQLite to WAL does not wait for a lock.
    folder = os.open(home, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        with engine.begin() as connection:
            _lock(connection)
            found = _revision(connection)
            if found is None:
                _create(connection)
            elif found != REVISION:
                migrate(connection)
    finally:
        os.close(folder)


def migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    settings = Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "handrail.store:migrations")
    command.upgrade(settings, REVISION)


def _lock(connection: sa.Connection) -> None:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('handrail schema'))")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(_version.name):
        return None
    found: str | None = connection.scalar(_version.select())
    if found and (found > REVISION or not found.isdecimal()):
        raise SetupFailure(f"This database was written by a newer handrail (schema {found}). Upgrade handrail.")
    return found


def _create(connection: sa.Connection) -> None:
    """An empty database needs no history replayed, and so no import of Alembic."""
    metadata.create_all(connection, checkfirst=False)
    _version.create(connection)
    connection.execute(_version.insert(), {"version_num": REVISION})
