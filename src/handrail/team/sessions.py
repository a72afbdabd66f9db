"""Opening and closing sessions."""

from handrail.rules.actors import SYSTEM, Actor
from handrail.rules.errors import Refusal
from handrail.rules.plans import UNDER_WAY
from handrail.store import log
from handrail.store.db import operation
from handrail.store.tables import agents, sessions, tasks
from handrail.store.tx import Row, Tx
from handrail.team import access, actions, questions, stopping, task_status, wakeups


def begin(tx: Tx, actor: Actor, project_id: str, round_id: str | None, kind: str) -> Row:
    session = tx.insert(sessions, project_id=project_id, round_id=round_id, kind=kind)
    log.append(tx, session.id, actor, "session.opened", kind=kind, round_id=round_id)
    wakeups.nudge(tx, project_id, round_id)
    return session


def system(tx: Tx, project_id: str) -> Row:
    return tx.last(sessions, project_id=project_id, round_id=None, kind="system")


def newest_open(tx: Tx, round_id: str, kind: str | tuple[str, ...] = ("chat", "execution")) -> Row | None:
    return tx.last(sessions, round_id=round_id, kind=kind, status="open")


def of_round(tx: Tx, round: Row) -> Row:
    """Where the round's own events go."""
    found = newest_open(tx, round.id, "execution") or newest_open(tx, round.id)
    return found or tx.last(sessions, round_id=round.id)


def require_open(session: Row) -> Row:
    if session.status != "open":
        raise Refusal("session_closed", "This session is closed. Open a new one to go on.")
    return session


def fetch_open(tx: Tx, actor: Actor, session_id: str) -> Row:
    """A session in which this actor may talk and hand off."""
    session = require_open(access.fetch(tx, actor, sessions, session_id, "developer"))
    if session.kind == "system":
        raise Refusal("invalid", "The system session holds no conversation. Use a chat session.")
    return session


@operation
def close(tx: Tx, actor: Actor, session_id: str) -> Row:
    session = fetch_open(tx, actor, session_id)
    if session.kind == "execution":
        access.require(tx, actor, session.project_id, "maintainer")
    shut(tx, actor, session)
    return tx.get(sessions, session_id)


def shut(tx: Tx, actor: Actor, session: Row) -> None:
    for agent in tx.find(agents, session_id=session.id):
        stopping.interrupt(tx, actor, agent)
    tx.update_where(agents, {"session_id": session.id}, active=False)
    actions.cancel_pending(tx, actor, session_id=session.id)
    questions.withdraw(tx, session.round_id, session_id=session.id)
    for task in tx.find(tasks, round_id=session.round_id, status=UNDER_WAY) if session.kind == "execution" else ():
        task_status.write(tx, actor, session, task, "queued")
    tx.update(sessions, session.id, status="closed")
    log.append(tx, session.id, actor, "session.closed")
    wakeups.nudge(tx, session.project_id, session.round_id)


def shut_all(tx: Tx, round_id: str, kind: str | tuple[str, ...] = ("chat", "execution")) -> None:
    for session in tx.find(sessions, round_id=round_id, kind=kind, status="open"):
        shut(tx, SYSTEM, session)
