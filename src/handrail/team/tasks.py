"""A task's life: queued, started, blocked, retried or skipped."""

from typing import Any

from handrail.rules import plans
from handrail.rules.actors import SYSTEM, Actor
from handrail.rules.errors import Origin, Refusal
from handrail.rules.text import checked
from handrail.store.db import operation
from handrail.store.encoding import now
from handrail.store.tables import agents, tasks
from handrail.store.tables import rounds as rounds_table
from handrail.store.tx import Row, Tx
from handrail.team import access, questions, rounds, sessions, stopping, task_status, turns, wakeups


def of_round(tx: Tx, round_id: str) -> list[Row]:
    return tx.find(tasks, round_id=round_id)


def by_key(tx: Tx, round_id: str, key: str) -> Row:
    if task := tx.last(tasks, round_id=round_id, key=key):
        return task
    raise Refusal("not_found", f"This round has no task {key[:60]}.")


def developer(tx: Tx, task: Row) -> Row | None:
    session = sessions.newest_open(tx, task.round_id, "execution")
    return session and tx.last(agents, session_id=session.id, task=task.key, name=f"dev-{task.module}")


def add(tx: Tx, round: Row, **columns: Any) -> Row:
    task = tx.insert(tasks, project_id=round.project_id, round_id=round.id, **columns)
    set_status(tx, task, "queued")
    return task


def add_follow_up(tx: Tx, round: Row, kind: str, title: str, description: str, **columns: Any) -> Row:
    """A task that no plan foresaw. It puts a delivered round back to work."""
    earlier = of_round(tx, round.id)
    taken = {task.key for task in earlier}
    key = next(f"T{n}" for n in range(len(earlier) + 1, 2 * len(earlier) + 2) if f"T{n}" not in taken)
    tx.update(rounds_table, round.id, state="open")
    if not sessions.newest_open(tx, round.id, "execution"):
        sessions.begin(tx, SYSTEM, round.project_id, round.id, "execution")
    return add(tx, round, key=key, kind=kind, title=title, description=description, module=earlier[0].module, **columns)


def set_status(tx: Tx, task: Row, status: str, actor: Actor = SYSTEM, **columns: Any) -> None:
    session = sessions.of_round(tx, tx.get(rounds_table, task.round_id))
    task_status.write(tx, actor, session, task, status, **columns)
    if status not in plans.UNDER_WAY:
        wakeups.nudge(tx, task.project_id, task.round_id)


def start(tx: Tx, round: Row, session: Row, task: Row) -> None:
    set_status(tx, task, "working", start=task.start or round.tip, began=task.began or now(), reason=None)
    if earlier := developer(tx, task):
        turns.start(tx, earlier, "Your task was blocked, and gets another try.", reminders=0)
    else:
        turns.start(tx, turns.spawn(tx, SYSTEM, session, f"dev-{task.module}", task=task.key))


def guide(tx: Tx, task: Row, text: str) -> None:
    """Its developer reads it next, and its reviewers and any later developer find it with the task."""
    tx.update(tasks, task.id, guidance=[*task.guidance, text])
    if agent := developer(tx, task):
        turns.post(tx, agent, f"Guidance from the person: {text}")


def block(tx: Tx, task: Row, origin: Origin, diagnosis: str) -> None:
    if agent := developer(tx, task):
        stopping.interrupt(tx, SYSTEM, agent)
    set_status(tx, task, "blocked", reason=diagnosis)
    round = tx.get(rounds_table, task.round_id)
    tx.update(rounds_table, round.id, blocked_in_a_row=round.blocked_in_a_row + 1)
    text = f"{task.key} is blocked. {diagnosis}"
    questions.ask(tx, task, sessions.of_round(tx, round).id, "blocked_task", text, task=task.key, origin=origin)


@operation
def retry(tx: Tx, actor: Actor, round_id: str, key: str, guidance: str | None = None) -> Row:
    rounds.require_open(access.fetch(tx, actor, rounds_table, round_id, "developer"))
    task = by_key(tx, round_id, key)
    if task.status != "blocked":
        raise Refusal("task_not_blocked", f"{key} is {task.status}. Only a blocked task can be retried.")
    if guidance:
        guide(tx, task, checked("guidance", guidance))
    _unblock(tx, actor, task, guidance)
    set_status(tx, task, "queued", actor, corrections=0)
    return tx.get(tasks, task.id)


@operation
def skip(tx: Tx, actor: Actor, round_id: str, key: str, reason: str | None = None) -> Row:
    """Leaves out the task and all that depend on it."""
    rounds.require_open(access.fetch(tx, actor, rounds_table, round_id, "maintainer"))
    task = by_key(tx, round_id, key)
    if task.status in plans.SETTLED:
        raise Refusal("task_settled", f"{key} is already {task.status}.")
    leave_out(tx, actor, task, reason)
    return tx.get(tasks, task.id)


def leave_out(tx: Tx, actor: Actor, task: Row, reason: str | None) -> None:
    everything = of_round(tx, task.round_id)
    doomed = plans.with_dependants(task.key, everything)
    own, inherited = reason or "A person skipped it.", f"It depends on {task.key}, which was skipped."
    for each in (each for each in everything if each.key in doomed and each.status not in plans.SETTLED):
        if agent := developer(tx, each):
            stopping.interrupt(tx, actor, agent)
        _unblock(tx, actor, each, reason)
        set_status(tx, each, "skipped", actor, reason=own if each.key == task.key else inherited, ended=now())


def _unblock(tx: Tx, actor: Actor, task: Row, answer: str | None) -> None:
    tx.update(rounds_table, task.round_id, blocked_in_a_row=0)
    for question in questions.still_open(tx, task.round_id, type="blocked_task", task=task.key):
        questions.mark_answered(tx, actor, question, answer)
