"""Checking that no event was changed or removed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from handrail.rules.text import counted
from handrail.store import log
from handrail.store.db import query
from handrail.store.tables import events, sessions
from handrail.store.tx import Row, Tx

# The payload comes as text, since a changed one may no longer be JSON.
_EVENTS = (
    sa.select(*(sa.cast(column, sa.Text) if column.name == "payload" else column for column in events.c))
    .where(events.c.session_id == sa.bindparam("session"), events.c.seq > sa.bindparam("after"))
    .order_by(events.c.seq)
    .limit(500)
)
_ORPHANS = sa.select(events.c.session_id).where(events.c.session_id.not_in(sa.select(sessions.c.id))).distinct()
_FAULTS = {
    "changed": "was changed",
    "removed": "was removed",
    "added": "was added by something other than handrail",
    "orphaned": "has lost its session",
}


@dataclass(frozen=True)
class Break:
    session_id: str
    seq: int
    fault: str
    """changed, removed, added or orphaned"""


@dataclass(frozen=True)
class Verdict:
    sessions: int
    events: int
    breaks: list[Break]
    """The first of each session that has one."""

    def __str__(self) -> str:
        if not self.breaks:
            return f"Every chain holds: {counted(self.events, 'event')}, {counted(self.sessions, 'session')}."
        lines = [f"Event {found.seq} of session {found.session_id} {_FAULTS[found.fault]}." for found in self.breaks]
        return "\n".join([*lines, "Restore a backup from before that."])


@query
def verify(tx: Tx) -> Verdict:
    heads = tx.find(sessions)
    breaks = [found for head in heads if (found := _first_break(tx, head))]
    breaks += [Break(row.session_id, 1, "orphaned") for row in tx.rows(_ORPHANS)]
    return Verdict(len(heads), sum(head.seq for head in heads), breaks)


def _first_break(tx: Tx, head: Row) -> Break | None:
    seq, digest = 0, ""
    for event in _events(tx, head.id):
        seq += 1
        if event.seq != seq:
            return Break(head.id, seq, "removed")
        if seq > head.seq:
            return Break(head.id, seq, "added")
        if event.hash != _link(digest, event):
            return Break(head.id, seq, "changed")
        digest = event.hash
    if seq < head.seq:
        return Break(head.id, seq + 1, "removed")
    return None if digest == head.hash else Break(head.id, seq, "changed")


def _events(tx: Tx, session_id: str) -> Iterator[Row]:
    after = 0
    while page := tx.rows(_EVENTS, session=session_id, after=after):
        yield from page
        after = page[-1].seq


def _link(previous: str, event: Row) -> str | None:
    *fields, payload = log.chained_fields(event)
    try:
        return log.link(previous, [*fields, json.loads(payload)])
    except (ValueError, TypeError):
        return None
