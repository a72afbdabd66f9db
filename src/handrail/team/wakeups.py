"""Telling the jobs that something has changed."""

from handrail.store import queue
from handrail.store.tables import questions, rounds
from handrail.store.tx import Row, Tx

STEPS = ("bring", "message", "architecture_ready", "start_execution")
"""Questions that only say what an idle round waits for."""


def wake(tx: Tx, owner: Row, key: str | None = None) -> None:
    """Advances `owner`, or the thing named by `key` in the same round."""
    queue.wake(tx, key or owner.id, project_id=owner.project_id, round_id=owner.round_id)


def forget_next_step(tx: Tx, round_id: str) -> None:
    tx.update_where(questions, {"round_id": round_id, "status": "open", "type": STEPS}, status="withdrawn")


def nudge(tx: Tx, project_id: str, round_id: str | None) -> None:
    """Has the round look again at what comes next."""
    if round_id:
        forget_next_step(tx, round_id)
        queue.wake(tx, round_id, project_id=project_id, round_id=round_id)


def nudge_project(tx: Tx, project_id: str) -> None:
    for round in tx.find(rounds, project_id=project_id, state="open"):
        nudge(tx, project_id, round.id)
