"""The append-only event log. Each session's events are numbered from 1 and chained by hash."""

import hashlib
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.store.encoding import dumps, now
from handrail.store.tables import events, sessions
from handrail.store.tx import Row, Tx

_AFTER = (
    events.select()
    .where(events.c.session_id == sa.bindparam("session"), events.c.seq > sa.bindparam("after"))
    .order_by(events.c.seq)
    .limit(sa.bindparam("limit"))
)
_CHAINED = ("session_id", "seq", "type", "at", "actor_kind", "actor_id", "payload")


def append(tx: Tx, session_id: str, actor: Actor, kind: str, /, **payload: Any) -> None:
    head = tx.get(sessions, session_id)
    fields = session_id, head.seq + 1, kind, now(), actor.kind, actor.id, payload
    digest = link(head.hash, fields)
    tx.add(events, **dict(zip(_CHAINED, fields, strict=True)), hash=digest)
    tx.update(sessions, session_id, seq=head.seq + 1, hash=digest)


def link(previous: str, fields: Sequence[Any]) -> str:
    return hashlib.sha256((previous + dumps(fields)).encode()).hexdigest()


def chained_fields(event: Row) -> list[Any]:
    return [getattr(event, name) for name in _CHAINED]


def read(tx: Tx, session_id: str, after: int, limit: int) -> list[Row]:
    return tx.rows(_AFTER, session=session_id, after=after, limit=limit)


def public(event: Row) -> Json:
    actor = {"kind": event.actor_kind, "id": event.actor_id}
    shown = {name: getattr(event, name) for name in ("session_id", "seq", "type", "at", "payload", "hash")}
    return shown | {"actor": actor}
