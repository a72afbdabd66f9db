"""Proposing an effect, and recording what became of it."""

from typing import Any

from handrail.rules import policy
from handrail.rules.actors import PACE, POLICY, Actor
from handrail.rules.messages import Json
from handrail.store import log
from handrail.store.tables import actions, agents, projects, rounds
from handrail.store.tx import Row, Tx
from handrail.team import turns

GRANTED = ("approved", "auto_approved")
UNATTENDED = "Nobody attends this run, so an action that needs a person is denied. Do without it."
_BY_RULE = "A rule of this project's policy denies it."


def propose(tx: Tx, actor: Actor, session: Row, kind: str, summary: str, payload: Json, **columns: str | None) -> Row:
    """The new action: pending, or already decided by policy. Its effect is for the caller to start."""
    place = {"project_id": session.project_id, "round_id": session.round_id, "session_id": session.id}
    values: Json = place | {"agent": actor.id if actor.kind == "agent" else None} | columns
    action = tx.insert(actions, **values, type=kind, summary=summary, payload=payload, status="pending")
    record(tx, actor, action, "action.proposed", summary=summary, agent=action.agent)
    project = tx.get(projects, action.project_id)
    round = tx.get(rounds, action.round_id) if action.round_id else None
    rules = [policy.Rule(**rule) for rule in project.policy]
    rules += [policy.Rule(allowed, "allow") for allowed in (round.allow if round else ())]
    effect = policy.effect(proposal(action), rules, (round and round.pace) or project.pace)
    decider, reason = POLICY, _BY_RULE
    if effect == "allow" and "last_failure" in payload:
        effect = "ask"  # trying again unasked would never end
    if effect == "ask" and round and round.unattended:
        effect, decider, reason = policy.unattended_effect(kind), PACE, UNATTENDED
    if effect == "allow":
        decide(tx, decider, action, "auto_approved")
    elif effect == "deny":
        decide(tx, decider, action, "denied", reason)
    return tx.get(actions, action.id)


def proposal(action: Row) -> policy.Proposal:
    subject = action.payload["command"] if action.type == "run_command" else action.summary
    return policy.Proposal(action.type, action.agent, subject, bool(action.payload.get("ci_files")))


def decide(tx: Tx, actor: Actor, action: Row, status: str, reason: str | None = None) -> bool:
    """Whether this was the first decision."""
    pending = {"id": action.id, "status": "pending"}
    if not tx.update_where(actions, pending, status=status, decided_by=actor.id, reason=reason):
        return False
    record(tx, actor, action, f"action.{status.removeprefix('auto_')}", reason=reason)
    return True


def conclude(tx: Tx, action: Row, failure: str | None = None) -> None:
    """Records that a granted action's effect happened, or why it did not."""
    status = "failed" if failure else "executed"
    if tx.update_where(actions, {"id": action.id, "status": GRANTED}, status=status, reason=failure):
        record(tx, POLICY, action, f"action.{status}", reason=failure)


def cancel_pending(tx: Tx, actor: Actor, **match: Any) -> None:
    for action in tx.find(actions, status="pending", **match):
        decide(tx, actor, action, "cancelled")
        if action.type == "spend":
            release_waiting(tx, action)


def release_waiting(tx: Tx, action: Row) -> None:
    for agent in tx.find(agents, round_id=action.round_id, waits_on=action.id):
        turns.carry_on(tx, agent, started=False)


def denial(action: Row) -> str:
    return f"Denied: {action.reason}" if action.reason else "Denied, with no reason given."


def newest_plan(tx: Tx, round_id: str) -> Row | None:
    return tx.last(actions, round_id=round_id, type="propose_execution_plan")


def record(tx: Tx, actor: Actor, action: Row, kind: str, **more: Any) -> None:
    log.append(tx, action.session_id, actor, kind, action_id=action.id, type=action.type, **more)
