"""Whether a page may be out of date."""

import hashlib

import sqlalchemy as sa

from handrail.rules.actors import Actor
from handrail.store.db import query
from handrail.store.tables import events, jobs, members, questions, rounds, sessions, tokens
from handrail.store.tx import Tx
from handrail.team import access, inbox


def _tally(table: sa.Table) -> list[sa.ScalarSelect[int]]:
    return [sa.select(total).scalar_subquery() for total in (sa.func.max(table.c.n), sa.func.count(table.c.n))]


_PULSE = sa.select(
    *(sa.select(sa.func.max(table.c.n)).scalar_subquery() for table in (events, questions)), *_tally(jobs)
)
_PEOPLE = sa.select(*_tally(tokens), *_tally(members))
_EVENTS = sa.select(sa.func.sum(sessions.c.seq)).where(sessions.c.project_id == sa.bindparam("project"))
_ROUNDS = sa.select(rounds.c.id, rounds.c.state, rounds.c.title, sa.exists().where(jobs.c.round_id == rounds.c.id))


@query
def pulse(tx: Tx) -> tuple[object, ...]:
    """Cheap, and changes with nearly every write. It tells a stream when to look closer, and is shown to nobody."""
    return tuple(tx.rows(_PULSE)[0])


@query
def stamp(tx: Tx, actor: Actor, project_id: str | None) -> str:
    """Changes when this person's pages of the project do; with no project, when their other pages do."""
    unfinished = _ROUNDS.where(
        rounds.c.state.in_(("open", "delivered")), access.visible(tx, actor, rounds.c.project_id)
    )
    facts: list[object] = [tx.rows(_PEOPLE), [item["id"] for item in inbox.for_user(actor)]]
    if project_id:
        access.require(tx, actor, project_id, "viewer")
        unfinished = unfinished.where(rounds.c.project_id == project_id)
        facts += [tx.rows(_EVENTS, project=project_id), tx.find(questions, project_id=project_id, status="open")]
    facts.append(tx.rows(unfinished.order_by(rounds.c.n)))
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
