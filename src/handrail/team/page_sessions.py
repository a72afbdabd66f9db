"""A session as a conversation."""

import sqlalchemy as sa

from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json, Message
from handrail.rules.roster import is_developer
from handrail.store import log
from handrail.store.db import query
from handrail.store.tables import actions, agents, artifacts, events, handoffs, messages, sessions, users
from handrail.store.tx import Row, Tx
from handrail.team import access, architecture, page_rounds, turns
from handrail.team import artifacts as artifacts_of
from handrail.team import handoffs as handoffs_of

WINDOW, WIDEST = 120, 600
"""How many events a conversation opens with, and how many it grows to while it stays open."""

_UNSHOWN = (
    *("agent.status", "agent.done", "question.answered", "question.withdrawn", "session.opened"),
    *(f"handoff.{status}" for status in ("accepted", "rejected", "superseded", "completed")),
    *(f"action.{status}" for status in ("approved", "denied", "cancelled", "executed", "failed")),
)
"""These show as the present state of an agent, a handoff or an action."""

_SUBJECTS = {
    "handoff.offered": (handoffs, "handoff_id"),
    "action.proposed": (actions, "action_id"),
    "artifact.written": (artifacts, "artifact_id"),
}
_EARLIER_REPLIES = sa.select(events.c.payload).where(
    events.c.session_id == sa.bindparam("session"),
    events.c.seq < sa.bindparam("seq"),
    events.c.type == "agent.message",
)


@query
def conversation(tx: Tx, actor: Actor, session_id: str, before: int | None, since: int | None) -> Json:
    """The newest entries, or the newest before a `seq`. `since` keeps those that the reader already has."""
    session = access.fetch(tx, actor, sessions, session_id, "viewer")
    shown = events.select().where(events.c.session_id == session_id, events.c.type.not_in(_UNSHOWN))
    window = shown.where(events.c.seq >= (since or 0), events.c.seq < (before or session.seq + 1))
    rows = tx.rows(window.order_by(events.c.seq.desc()).limit(WIDEST if since else WINDOW))[::-1]
    first = rows[0].seq if rows else 1
    team = tx.find(agents, session_id=session_id)
    return {
        "session": session,
        "round": session.round_id and page_rounds.outline(tx, session.round_id),
        "siblings": tx.find(sessions, project_id=session.project_id, round_id=session.round_id),
        "entries": _entries(tx, rows),
        "first": first,
        "has_earlier": bool(tx.rows(shown.where(events.c.seq < first).limit(1))),
        "team": [agent for agent in team if agent.active or agent.status != "idle"],
        "developers": [agent for agent in team if is_developer(agent.name) and turns.in_turn(agent)],
        "active": tx.find(agents, project_id=session.project_id, active=True),
        "can_confirm_architecture": _can_confirm_architecture(tx, session),
    }


def _can_confirm_architecture(tx: Tx, session: Row) -> bool:
    unserved = not all(handoffs_of.served(tx, session.project_id, name) for name in architecture.BUILDERS)
    architect = tx.last(agents, session_id=session.id, name="architect", active=True)
    return bool(architect and unserved and artifacts_of.module_map(tx, session.project_id))


def _entries(tx: Tx, rows: list[Row]) -> list[Json]:
    """Each event with the row that it is about. A tool's result joins the reply that called it."""
    people = {user.id: user.name for user in tx.find(users, id=tuple({row.actor_id for row in rows}))}
    entries: list[Json] = []
    results: dict[str, list[str]] = {}
    for row in rows:
        if row.type == "tool.result":
            results.get(row.payload["agent_id"], []).append(row.payload["summary"])
            continue
        entry = log.public(row) | {
            "by": people.get(row.actor_id, row.actor_id),
            "about": row.payload.get("question_id"),
        }
        if row.type == "agent.message":
            entry["results"] = results[row.payload["agent_id"]] = []
        elif row.type in _SUBJECTS:
            table, name = _SUBJECTS[row.type]
            subject = tx.get(table, row.payload[name])
            replacement = table is handoffs and subject.replaced_by and tx.get(table, subject.replaced_by)
            entry |= {"about": subject.id, "subject": subject, "replacement": replacement}
        entries.append(entry)
    return entries


@query
def call(tx: Tx, actor: Actor, session_id: str, seq: int, index: int) -> Json:
    """The whole of a call that an `agent.message` event sums up, and its result if it has one."""
    access.fetch(tx, actor, sessions, session_id, "viewer")
    event = tx.last(events, session_id=session_id, seq=seq, type="agent.message")
    if event is None or index >= len(event.payload["calls"]):
        raise Refusal("not_found", "This session has no such call.")
    agent_id, call_id = event.payload["agent_id"], event.payload["calls"][index]["id"]
    # Some models give every call the same id, so its place among its namesakes picks the call.
    replies = [r for r in tx.rows(_EARLIER_REPLIES, session=session_id, seq=seq) if r.payload["agent_id"] == agent_id]
    earlier = [each for reply in replies for each in reply.payload["calls"]] + event.payload["calls"][:index]
    place = sum(each["id"] == call_id for each in earlier)
    past = [Message.from_json(row.body) for row in tx.find(messages, agent_id=agent_id)]
    made = [each for message in past for each in message.calls if each.id == call_id]
    results = [message.text for message in past if message.call_id == call_id]
    return {"call": next(iter(made[place:]), None), "result": next(iter(results[place:]), None)}
