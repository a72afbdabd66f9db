"""Asking for a thing to be advanced. A row in `jobs` stands from the wake-up until the thing is blocked again."""

from collections.abc import Callable
from typing import Protocol

from handrail.rules.stop import Stopped
from handrail.store.tables import jobs
from handrail.store.tx import Row, Tx


class Dispatcher(Protocol):
    def dispatch(self, tx: Tx, job: Row) -> None: ...
    def poke(self) -> None: ...


dispatcher: Dispatcher | None = None
"""This process's worker. Without one, a job waits in its row until some worker sees it."""


def merge_queue(round_id: str) -> str:
    return f"mrq_{round_id}"


def wake(tx: Tx, key: str, *, project_id: str, round_id: str) -> None:
    job = tx.last(jobs, id=key) or tx.insert(jobs, id=key, project_id=project_id, round_id=round_id)
    if job.claim:
        tx.update(jobs, key, again=True)
    elif job.workflow is None and dispatcher:
        dispatcher.dispatch(tx, job)


def revoke(tx: Tx, key: str) -> None:
    """Whoever is advancing `key` can write no more, and is stopped."""
    if tx.delete(jobs, id=key) and dispatcher:
        tx.on_commit.append(dispatcher.poke)


def fence(job: Row, claim: str) -> Callable[[Tx], None]:
    def check(tx: Tx) -> None:
        tx.lock(job.project_id)
        present = tx.last(jobs, id=job.id)
        if present is None or present.claim != claim:
            raise Stopped

    return check
