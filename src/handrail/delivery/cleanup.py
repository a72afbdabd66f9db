"""Freeing the disk of what ended rounds have left. Unmerged work always stays."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from handrail import config
from handrail.agents import bench, leftovers
from handrail.delivery import repairs, suite
from handrail.rules.plans import UNDER_WAY
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row, Tx
from handrail.team import repository, rounds, tasks
from handrail.workspace import removal
from handrail.workspace.git import Checkout, files

KEEP_FOR = timedelta(days=14)

_LAST_EVENT = (
    sa.select(sa.func.max(tables.events.c.at))
    .join_from(tables.sessions, tables.events)
    .where(tables.sessions.c.project_id == sa.bindparam("project"), tables.events.c.seq == tables.sessions.c.seq)
)


def tidy(round: Row) -> None:
    """Removes every checkout of the round, except a task's that holds unmerged work."""
    suite.remove_checkouts(round)
    repairs.remove_unborn_join(round)
    clone = repository.clone(round.project_id)
    clone.sweep_guards()
    with snapshot() as tx:
        begun = [task for task in tasks.of_round(tx, round.id) if task.start]
        resting = tx.find(tables.agents, round_id=round.id, status="idle")
    # A kill just after a turn's last commit leaves its view behind.
    for view in (bench.view_place(agent) for agent in resting):
        if view.exists():
            bench.remove(round.project_id, view)
    for task in begun:
        checkout = Checkout(clone, bench.task_place(round.project_id, task.id))
        if not checkout.path.exists() or task.status in UNDER_WAY:
            continue
        is_spent = task.status == "merged" or not checkout.exists()
        if is_spent or not clone.changes(task.start, leftovers.work(clone, checkout, task.start, "Unmerged work")):
            bench.remove(round.project_id, checkout.path)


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
        tidy(round)


def _set_cache_aside(folder: Path, since: str) -> None:
    """Under the project's lock, so that no job starts with half a cache. An open round's checkouts may link into it."""
    with transaction() as tx:
        tx.lock(folder.name)
        is_open = tx.last(tables.rounds, project_id=folder.name, state="open")
        if not is_open and _has_rested(tx, folder.name, since) and (folder / "cache").exists():
            (folder / "cache").rename(folder / f"discarded-{files.unique()}")
