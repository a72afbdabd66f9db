"""An agent's stored messages."""

from collections.abc import Sequence

import sqlalchemy as sa

from handrail.rules.messages import Call, Message
from handrail.store.tables import agents, messages
from handrail.store.tx import Row, Tx

_OWN = sa.select(messages.c.body).where(messages.c.agent_id == sa.bindparam("agent"))
_FIRST = _OWN.order_by(messages.c.n).limit(1)
_FROM = _OWN.where(messages.c.n >= sa.bindparam("floor")).order_by(messages.c.n)


def append(tx: Tx, agent_id: str, message: Message) -> None:
    tx.add(messages, agent_id=agent_id, body=message.to_json())


def history(tx: Tx, agent: Row) -> list[Message]:
    """What the model sees: the opening message, and all that compaction has not replaced."""
    rows = tx.rows(_FIRST, agent=agent.id) if agent.floor else []
    return [Message.from_json(row.body) for row in rows + tx.rows(_FROM, agent=agent.id, floor=agent.floor)]


def replace_after_opening(tx: Tx, agent_id: str, shorter: Sequence[Message]) -> None:
    stored = [tx.insert(messages, agent_id=agent_id, body=message.to_json()) for message in shorter]
    tx.update(agents, agent_id, floor=stored[0].n)


def open_calls(past: Sequence[Message]) -> list[Call]:
    """The calls of the newest reply that have no result yet. Results follow their reply in order."""
    for answered, message in enumerate(reversed(past)):
        if message.role != "tool":
            return list(message.calls[answered:])
    return []
