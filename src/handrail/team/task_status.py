"""A task's status and its event, written together. Sessions and rounds need this too, and lie below `tasks`."""

from typing import Any

from handrail.rules.actors import Actor
from handrail.store import log
from handrail.store.tables import tasks
from handrail.store.tx import Row, Tx


def write(tx: Tx, actor: Actor, session: Row, task: Row, status: str, **columns: Any) -> None:
    tx.update(tasks, task.id, status=status, **columns)
    log.append(tx, session.id, actor, "task.status", task=task.key, status=status, reason=columns.get("reason"))
