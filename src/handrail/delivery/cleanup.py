"""Freeing the disk of what ended rounds have left. Unmerged work always stays."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from handrail import config
from handrail.delivery import progress
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Tx
from handrail.team import rounds
from handrail.workspace import removal
from handrail.workspace.git import files

KEEP_FOR = timedelta(days=14)

_LAST_EVENT = (
    sa.select(sa.func.max(tables.events.c.at))
    .join_from(tables.sessions, tables.events)
    .where(tables.sessions.c.project_id == sa.bindparam("project"), tables.events.c.seq == tables.sessions.c.seq)
)


def sweep(keep_for: timedelta = KEEP_FOR) -> None:
    """Of each project that has rested for so long: its package cache, and the checkouts of its ended rounds."""
    since = (datetime.now(UTC) - keep_for).isoformat()
    for folder in (config.home() / "projects").glob("*"):
        if any(folder.glob("work/*")):
            _remove_checkouts(folder.name, since)
        if (folder / "cache").exists():
            _set_cache_aside(folder, since)
        for discarded in folder.glob("discarded-*"):
            removal.delete(discarded)


def _has_rested(tx: Tx, project_id: str, since: str) -> bool:
    last = tx.connection.scalar(_LAST_EVENT, {"project": project_id})
    return bool(last and last < since and not tx.last(tables.jobs, project_id=project_id))


def _remove_checkouts(project_id: str, since: str) -> None:
    with snapshot() as tx:
        if not _has_rested(tx, project_id, since):
            return
        ended = tx.find(tables.rounds, project_id=project_id, state=rounds.ENDED)
    for round in ended:
        progress.tidy(round)


def _set_cache_aside(folder: Path, since: str) -> None:
    """Under the project's lock, so that no job starts with half a cache. An open round's checkouts may link into it."""
    with transaction() as tx:
        tx.lock(folder.name)
        is_open = tx.last(tables.rounds, project_id=folder.name, state="open")
        if not is_open and _has_rested(tx, folder.name, since) and (folder / "cache").exists():
            (folder / "cache").rename(folder / f"discarded-{files.unique()}")
