"""A round's row: opening it, reading its settings, and ending it."""

from typing import Any

from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.store import log, queue
from handrail.store.db import operation
from handrail.store.encoding import now
from handrail.store.tables import projects, rounds, tasks
from handrail.store.tx import Row, Tx
from handrail.team import access, actions, questions, sessions, stopping, task_status, wakeups

LIVE = ("open", "delivered")
ENDED = ("merged", "cancelled", "failed")


def open_build(tx: Tx, project_id: str) -> Row | None:
    return tx.last(rounds, project_id=project_id, kind="build", state=LIVE)


def require_no_open_build(tx: Tx, project_id: str) -> None:
    if other := open_build(tx, project_id):
        how = "Decide its merge" if other.state == "delivered" else "Finish it with `handrail resume`"
        raise Refusal("round_open", f"Round {other.id} of this project is still open. {how}, or cancel it.")


def add(tx: Tx, actor: Actor, project: Row, kind: str, **columns: Any) -> Row:
    if kind == "build":
        require_no_open_build(tx, project.id)
    inherited = {name: getattr(project, name) for name in ("budget_usd", "token_budget", "base_branch", "model")}
    given = {name: value for name, value in columns.items() if value is not None}
    values = {"title": "", "request": ""} | inherited | given
    return tx.insert(rounds, **values, project_id=project.id, kind=kind, started_by=actor.id)


def open_or_new_build(tx: Tx, actor: Actor, project: Row) -> Row:
    return open_build(tx, project.id) or add(tx, actor, project, "build")


@operation
def open_chat(tx: Tx, actor: Actor, project_id: str) -> Row:
    project = access.fetch(tx, actor, projects, project_id, "developer")
    return sessions.begin(tx, actor, project_id, open_or_new_build(tx, actor, project).id, "chat")


def setting(tx: Tx, round: Row, name: str) -> Any:
    """The round's own value, or else its project's."""
    own = getattr(round, name)
    return getattr(tx.get(projects, round.project_id), name) if own is None else own


def record(tx: Tx, actor: Actor, round: Row, kind: str, /, **payload: Any) -> None:
    log.append(tx, sessions.of_round(tx, round).id, actor, kind, **payload)


def require_open(round: Row) -> None:
    if round.state not in LIVE:
        then = f" To carry it on: handrail resume {round.id}" * (round.state == "failed")
        raise Refusal("round_ended", f"This round is already {round.state}.{then}")


@operation
def end(tx: Tx, actor: Actor, round_id: str, state: str, reason: str | None = None) -> None:
    round = tx.get(rounds, round_id)
    if round.state in ("merged", "cancelled"):
        return
    record(tx, actor, round, f"round.{state}", reason=reason)
    tx.update(rounds, round_id, state=state, reason=reason)
    sessions.shut_all(tx, round_id)
    if state == "cancelled":
        _skip_what_is_queued(tx, actor, round)
    stopping.abandon(tx, actor, round_id, queue.merge_queue(round_id))
    actions.cancel_pending(tx, actor, round_id=round_id, job=round_id)
    questions.withdraw(tx, round_id, job=round_id)
    wakeups.nudge(tx, round.project_id, round_id)


def _skip_what_is_queued(tx: Tx, actor: Actor, round: Row) -> None:
    session = sessions.of_round(tx, round)
    for task in tx.find(tasks, round_id=round.id, status="queued"):
        task_status.write(tx, actor, session, task, "skipped", reason="The round was cancelled.", ended=now())


@operation
def cancel(tx: Tx, actor: Actor, round_id: str) -> Row:
    round = access.fetch(tx, actor, rounds, round_id, "developer")
    if round.started_by != actor.id or round.tried:
        access.require(tx, actor, round.project_id, "maintainer")
    if round.state != "failed":
        require_open(round)
    queue.revoke(tx, round_id)
    end(actor, round_id, "cancelled", "A person cancelled it.")
    return tx.get(rounds, round_id)
