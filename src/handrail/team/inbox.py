"""All that waits for a person, and one way to decide any of it by its id."""

from typing import Any

import sqlalchemy as sa

from handrail.rules import policy
from handrail.rules.actors import Actor, Rank, reaches
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json
from handrail.rules.roster import OBSERVERS, role_of
from handrail.rules.text import checked, headline
from handrail.store.db import operation, query, snapshot, transaction
from handrail.store.tables import actions, agents, artifacts
from handrail.store.tables import handoffs as handoffs_table
from handrail.store.tables import questions as questions_table
from handrail.store.tables import rounds as rounds_table
from handrail.store.tables import sessions as sessions_table
from handrail.store.tx import Row, Tx
from handrail.team import (
    access,
    architecture,
    conversation,
    decisions,
    execution,
    handoffs,
    questions,
    rounds,
    sessions,
    stopping,
    tasks,
    wakeups,
)

_TABLES = {"hnd": handoffs_table, "act": actions, "qst": questions_table}
_IN_OPEN_SESSION = sa.exists().where(
    sessions_table.c.id == handoffs_table.c.session_id, sessions_table.c.status == "open"
)
WAITING = {
    handoffs_table: sa.and_(handoffs_table.c.status == "offered", _IN_OPEN_SESSION),
    actions: actions.c.status == "pending",
    questions_table: questions_table.c.status == "open",
}
_ROUNDS: sa.BindParameter[Any] = sa.bindparam("rounds", expanding=True)
_OF_ROUNDS = [table.select().where(table.c.round_id.in_(_ROUNDS), waits) for table, waits in WAITING.items()]


def of_round(tx: Tx, round_id: str) -> list[Json]:
    return of_rounds(tx, (round_id,))[round_id]


def of_rounds(tx: Tx, round_ids: tuple[str, ...]) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = {id: [] for id in round_ids}
    for row in sorted((row for each in _OF_ROUNDS for row in tx.rows(each, rounds=round_ids)), key=_age):
        found[row.round_id].append(item(tx, row))
    return found


@query
def for_user(tx: Tx, actor: Actor, after: str | None = None, limit: int = 1000) -> list[Json]:
    """What this person can decide, across projects."""
    cursor = _age(_fetch(tx, actor, after)) if after else ("", "")
    ranks: dict[str, Rank | None] = {}
    found: list[Json] = []
    while len(found) < limit and (rows := _batch(tx, actor, cursor, limit)):
        cursor = _age(rows[-1])
        for shown in (item(tx, row) for row in rows):
            if shown["project_id"] not in ranks:
                ranks[shown["project_id"]] = access.rank(tx, actor, shown["project_id"])
            if reaches(ranks[shown["project_id"]] or "viewer", shown["role"]):
                found.append(shown)
    return found[:limit]


def _age(row: Row) -> tuple[str, str]:
    return row.at, row.id


def _batch(tx: Tx, actor: Actor, cursor: tuple[str, str], limit: int) -> list[Row]:
    rows = []
    for table, waits in WAITING.items():
        newer = sa.tuple_(table.c.at, table.c.id) > cursor
        statement = table.select().where(waits, newer, access.visible(tx, actor, table.c.project_id))
        rows += tx.rows(statement.order_by(table.c.at, table.c.id).limit(limit))
    return sorted(rows, key=_age)[:limit]


def item(tx: Tx, row: Row) -> Json:
    """A handoff, action or question as the inbox shows it. `role` is the least that can decide it."""
    own: dict[str, Any]
    if row.id.startswith("hnd"):
        artifact = tx.get(artifacts, row.artifact_id) if row.artifact_id else None
        what = f" the {artifact.kind.replace('_', ' ')}" if artifact else " over"
        job = role_of(row.to_agent).job
        summary = f"Hand{what} to {row.to_agent}, who {job[0].lower()}{job[1:]}"
        own = {"kind": "handoff", "type": "handoff", "summary": summary, "agent": row.from_agent, "role": "developer"}
        own |= {"to_agent": row.to_agent, "artifact_id": row.artifact_id, "note": row.note}
    elif row.id.startswith("act"):
        own = {"kind": "action", "type": row.type, "summary": row.summary, "agent": row.agent, "payload": row.payload}
        own |= {"role": policy.ACTIONS[row.type].decider, "ceiling": policy.ACTIONS[row.type].ceiling}
    else:
        own = {"kind": "question", "type": row.type, "summary": headline(row.text, 300), "agent": row.agent}
        own |= {"text": row.text, "options": row.options, "task": row.task, "origin": row.origin}
        own["role"] = "maintainer" if row.type == "start_execution" else "developer"
    return {name: getattr(row, name) for name in ("id", "at", "project_id", "round_id", "session_id")} | own


def _fetch(tx: Tx, actor: Actor, id: str) -> Row:
    if (table := _TABLES.get(id.partition("_")[0])) is None:
        raise Refusal("not_found", f"Nothing in the inbox has the id {id[:60]}.")
    return access.fetch(tx, actor, table, id, "viewer")


def approve(actor: Actor, id: str, reason: str | None = None, *, always: bool = False) -> Row:
    """Accepts a handoff, approves an action, or takes the step that a question suggests."""
    with snapshot() as tx:
        row = _fetch(tx, actor, id)
    if id.startswith("hnd"):
        return handoffs.accept(actor, id)
    if id.startswith("act"):
        return decisions.approve(actor, id, reason, always=always)
    if offered := _go_ahead(actor, id):
        handoffs.accept(actor, offered.id)
    return row


@operation
def _go_ahead(tx: Tx, actor: Actor, question_id: str) -> Row | None:
    """Returns a handoff that is still to be accepted, which cannot happen inside a transaction."""
    question = _open_question(tx, actor, question_id)
    if question.type not in wakeups.STEPS:
        _resolve(tx, actor, question, None)
        return None
    questions.mark_answered(tx, actor, question, None)
    if question.type == "message":
        raise Refusal("invalid", f"{question.agent} waits for a message. Answer with one.")
    if question.type == "start_execution":
        execution.restart(tx, actor, tx.get(rounds_table, question.round_id))
        return None
    session = _chat(tx, actor, question)
    if question.type == "bring":
        return handoffs.offer(actor, session.id, question.agent).handoff
    architecture.confirm(actor, session.id)
    return None


def _chat(tx: Tx, actor: Actor, step: Row) -> Row:
    return sessions.newest_open(tx, step.round_id, "chat") or rounds.open_chat(actor, step.project_id)


def deny(actor: Actor, id: str, reason: str | None = None) -> Row:
    """Rejects a handoff, denies an action, skips a blocked task, declines to answer, or dismisses a stop."""
    with transaction() as tx:
        row = _fetch(tx, actor, id)
        if id.startswith("act"):
            return decisions.deny(actor, id, reason)
        if id.startswith("hnd"):
            return _reject(tx, actor, row, reason)
        question = _open_question(tx, actor, id)
        if question.type == "blocked_task":
            tasks.skip(actor, question.round_id, question.task, reason)
        elif question.type in ("question", "stopped_short"):
            _resolve(tx, actor, question, reason)
        elif question.type in questions.HALTS and (
            question.agent in OBSERVERS or tx.get(rounds_table, question.round_id).state in rounds.ENDED
        ):
            questions.mark_answered(tx, actor, question, reason)
            if question.agent:
                stopping.interrupt(tx, actor, tx.get(agents, question.job))
        else:
            raise Refusal("invalid", "There is nothing to deny here. Approve it to go on, or cancel the round.")
        return row


def _reject(tx: Tx, actor: Actor, handoff: Row, reason: str | None) -> Row:
    """A reason goes to the agent whose work was offered, so that it can do better."""
    reason = checked("reason", reason) if reason and reason.strip() else None
    rejected = handoffs.reject(actor, handoff.id, reason)
    maker = tx.last(agents, session_id=handoff.session_id, name=handoff.from_agent, active=True)
    if reason and maker and handoff.offered_by != "user":
        conversation.tell(tx, actor, maker, f"I turned down the handoff to {handoff.to_agent}: {reason}")
    return rejected


@operation
def answer(tx: Tx, actor: Actor, id: str, text: str) -> Row:
    row = _fetch(tx, actor, id)
    if not id.startswith("qst"):
        raise Refusal("invalid", f"{id} is not a question. Approve it, or deny it with a reason.")
    question, text = _open_question(tx, actor, id), checked("answer", text)
    if question.type not in wakeups.STEPS:
        numbered = {str(number): option for number, option in enumerate(question.options, 1)}
        _resolve(tx, actor, question, text if text in question.options else numbered.get(text, text))
        return row
    questions.mark_answered(tx, actor, question, text)
    listener = handoffs.furthest(tx, tx.get(rounds_table, question.round_id))
    if listener is None and question.type == "start_execution":
        raise Refusal("invalid", "No agent is there to read an answer. Approve this to start execution.")
    listener = listener or handoffs.activate(actor, _chat(tx, actor, question).id, "creative")
    conversation.tell(tx, actor, listener, text)
    return row


def _open_question(tx: Tx, actor: Actor, id: str) -> Row:
    question = access.fetch(tx, actor, questions_table, id, "developer")
    if question.status != "open":
        raise Refusal("already_decided", f"This question is already {question.status}.")
    return question


def _resolve(tx: Tx, actor: Actor, question: Row, text: str | None) -> None:
    if question.type == "blocked_task":
        tasks.retry(actor, question.round_id, question.task, text)
    elif question.agent and text:
        conversation.tell(tx, actor, tx.get(agents, question.job), text)
    else:
        try_again(tx, actor, question)


def try_again(tx: Tx, actor: Actor, question: Row) -> None:
    if question.agent:
        conversation.answer_agent(tx, actor, question, None)
    else:
        questions.mark_answered(tx, actor, question, None)
        wakeups.wake(tx, question, question.job)
