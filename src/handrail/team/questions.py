"""Inbox items that take words. Their types:

question       an agent called `ask_user` and is suspended
stopped_short  an agent ended its turn without what it owes
blocked_task   a task needs guidance
stopped        a job failed, and `resume` tries it again
setup          the same, where a setting has to change first
and the next steps in `wakeups.STEPS`.
"""

from typing import Any

from handrail.rules.actors import SYSTEM, Actor
from handrail.store import log
from handrail.store.tables import questions
from handrail.store.tx import Row, Tx
from handrail.team import wakeups

HALTS = ("stopped", "setup")


def ask(tx: Tx, owner: Row, session_id: str | None, kind: str, text: str, **columns: Any) -> Row:
    wakeups.forget_next_step(tx, owner.round_id)
    place = {"project_id": owner.project_id, "round_id": owner.round_id, "session_id": session_id}
    question = tx.insert(questions, **place, type=kind, text=text, **columns)
    _log(tx, question, SYSTEM, "question.asked", text=text)
    return question


def still_open(tx: Tx, round_id: str, **match: Any) -> list[Row]:
    return tx.find(questions, round_id=round_id, status="open", **match)


def mark_answered(tx: Tx, actor: Actor, question: Row, answer: str | None) -> None:
    tx.update(questions, question.id, status="answered", answer=answer)
    _log(tx, question, actor, "question.answered")


def withdraw(tx: Tx, round_id: str, **match: Any) -> None:
    for question in still_open(tx, round_id, **match):
        tx.update(questions, question.id, status="withdrawn")
        if question.type not in wakeups.STEPS:
            _log(tx, question, SYSTEM, "question.withdrawn")


def _log(tx: Tx, question: Row, actor: Actor, kind: str, **more: Any) -> None:
    if question.session_id:
        about = {"question_id": question.id, "type": question.type, "agent": question.agent, "task": question.task}
        log.append(tx, question.session_id, actor, kind, **about, **more)
