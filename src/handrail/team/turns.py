"""An agent's row: activating it, and starting, suspending and ending its turns."""

from typing import Any

from handrail.rules.actors import Actor
from handrail.rules.errors import Origin
from handrail.rules.messages import Call, Message
from handrail.rules.roster import role_of
from handrail.rules.text import MAX_RESULT, clip, headline
from handrail.store import log
from handrail.store.tables import agents
from handrail.store.tx import Row, Tx
from handrail.team import transcript, wakeups

NOT_RUN = "not run: an earlier call in this reply did not go through."
NO_RESERVATION = {"reserved_tokens": 0, "reserved_usd": None}


def actor_of(agent: Row) -> Actor:
    return Actor("agent", agent.name)


def record(tx: Tx, agent: Row, kind: str, /, by: Actor | None = None, **payload: Any) -> None:
    about = {"agent": agent.name, "agent_id": agent.id, "task": agent.task}
    log.append(tx, agent.session_id, by or actor_of(agent), kind, **about, **payload)


def record_error(tx: Tx, agent: Row, origin: Origin, message: str) -> None:
    record(tx, agent, "agent.error", origin=origin, message=message)


def result(call: Call, text: str) -> Message:
    return Message("tool", clip(text, MAX_RESULT), call_id=call.id)


def record_result(tx: Tx, agent: Row, call: Call, text: str) -> Message:
    message = result(call, text)
    transcript.append(tx, agent.id, message)
    record(tx, agent, "tool.result", call_id=call.id, name=call.name, summary=headline(text))
    return message


def in_turn(agent: Row) -> bool:
    return agent.status == "working" or agent.waits_on is not None


def spawn(tx: Tx, actor: Actor, session: Row, name: str, **columns: Any) -> Row:
    place = {"project_id": session.project_id, "round_id": session.round_id, "session_id": session.id}
    agent = tx.insert(agents, **place | columns, name=name, active=role_of(name).addressable)
    record(tx, agent, "agent.activated", by=actor)
    return agent


def post(tx: Tx, agent: Row, text: str) -> None:
    """Leaves a message that the agent reads before its next model call."""
    tx.update(agents, agent.id, mail=[*tx.get(agents, agent.id).mail, text])


def start(tx: Tx, agent: Row, text: str | None = None, **columns: Any) -> None:
    if text:
        post(tx, agent, text)
    wakeups.forget_next_step(tx, agent.round_id)
    carry_on(tx, agent, steps=0, stopped=False, **columns)


def carry_on(tx: Tx, agent: Row, **columns: Any) -> None:
    _set_status(tx, agent, "working", waits_on=None, **columns)
    wakeups.wake(tx, agent)


def suspend(tx: Tx, agent: Row, on: str, status: str) -> None:
    """The turn waits for the thing whose id is `on`. Nothing but this row remembers it."""
    _set_status(tx, agent, status, **NO_RESERVATION, waits_on=on)
    wakeups.nudge(tx, agent.project_id, agent.round_id)


def answer_open_calls(tx: Tx, agent: Row, first: str, rest: str | None) -> None:
    calls = transcript.open_calls(transcript.history(tx, tx.get(agents, agent.id)))
    for call, text in zip(calls, [first] + [rest] * len(calls) if rest else [first], strict=False):
        record_result(tx, agent, call, text)


def settle(tx: Tx, agent: Row, result: str, *, went_through: bool = True, **columns: Any) -> None:
    """Gives the suspended call its result, and the turn goes on."""
    answer_open_calls(tx, agent, result, None if went_through else NOT_RUN)
    carry_on(tx, agent, started=False, **columns)


def finish(tx: Tx, agent: Row, status: str = "idle") -> None:
    record(tx, agent, "agent.done")
    _set_status(tx, agent, status, **NO_RESERVATION, waits_on=None, started=False)
    wakeups.nudge(tx, agent.project_id, agent.round_id)


def rest(tx: Tx, agent: Row) -> None:
    _set_status(tx, agent, "idle")


def _set_status(tx: Tx, agent: Row, status: str, **columns: Any) -> None:
    changed = tx.get(agents, agent.id).status != status
    tx.update(agents, agent.id, status=status, **columns)
    if changed:
        record(tx, agent, "agent.status", status=status)
