"""Whether a person may do something. Agents and the system act within rules that a person has set."""

from typing import Any

import sqlalchemy as sa

from handrail.rules.actors import Actor, Rank, reaches
from handrail.rules.errors import Refusal
from handrail.store.tables import members, projects, users
from handrail.store.tx import Row, Tx, missing


def is_administrator(tx: Tx, actor: Actor) -> bool:
    return actor.kind != "user" or tx.get(users, actor.id).admin


def rank(tx: Tx, actor: Actor, project_id: str) -> Rank | None:
    if is_administrator(tx, actor):
        return "owner"
    member = tx.last(members, user_id=actor.id, project_id=project_id)
    return member.role if member else None


def fetch(tx: Tx, actor: Actor, table: sa.Table, id: str, needed: Rank) -> Row:
    """The row, if the actor holds that role in its project. To anyone outside the project it does not exist."""
    row = tx.get(table, id)
    held = rank(tx, actor, id if table is projects else row.project_id)
    if held is None:
        raise missing(table, id)
    if not reaches(held, needed):
        raise Refusal("forbidden", f"This takes the {needed} role, and yours is {held}.")
    return row


def require(tx: Tx, actor: Actor, project_id: str, needed: Rank) -> None:
    fetch(tx, actor, projects, project_id, needed)


def require_administrator(tx: Tx, actor: Actor) -> None:
    if not is_administrator(tx, actor):
        raise Refusal("forbidden", "Only the administrator can do this.")


def visible(tx: Tx, actor: Actor, project_id: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """A condition that keeps the rows of the actor's own projects."""
    if is_administrator(tx, actor):
        return sa.true()
    return project_id.in_(sa.select(members.c.project_id).where(members.c.user_id == actor.id))
