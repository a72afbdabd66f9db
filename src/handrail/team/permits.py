"""The `run_command` action: a command that wants the whole network, or any command where no sandbox works."""

from dataclasses import dataclass

from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.rules.text import headline
from handrail.store.db import transaction
from handrail.store.tables import actions as actions_table
from handrail.store.tx import Row, Tx
from handrail.team import actions


@dataclass
class PermitNeeded(Exception):
    """Raised before the command runs. The job proposes it, and starts over once it is granted."""

    payload: Json


def use(round_id: str, job: str, call_id: str | None, payload: Json) -> None:
    """Returns if exactly this payload has been granted to this job and call."""
    with transaction() as tx:
        action = _newest(tx, round_id, job, call_id, payload)
        if action and action.status in (*actions.GRANTED, "executed"):
            actions.conclude(tx, action)
            return
    raise PermitNeeded(payload)


def propose(tx: Tx, actor: Actor, session: Row, job: str, payload: Json, **columns: str | None) -> Row:
    how = "with the whole network" if payload["network"] else "with no sandbox"
    summary = f"Run {how}: {headline(payload['command'], 200)}"
    return actions.propose(tx, actor, session, "run_command", summary, payload, job=job, **columns)


def ask_for_gate(tx: Tx, actor: Actor, session: Row, job: str, payload: Json) -> Row:
    """The action that asks for it, new or not."""
    action = _newest(tx, session.round_id, job, None, payload)
    if action is None or action.status == "cancelled":
        action = propose(tx, actor, session, job, payload)
    if action.status == "denied":
        # A denial is used up here, so that a retry asks again.
        tx.update(actions_table, action.id, job=None)
    return action


def _newest(tx: Tx, round_id: str, job: str, call_id: str | None, payload: Json) -> Row | None:
    made = tx.find(actions_table, round_id=round_id, type="run_command", job=job, call_id=call_id)
    return next((action for action in reversed(made) if action.payload == payload), None)
