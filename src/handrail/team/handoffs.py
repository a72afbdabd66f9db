"""Offers, and the activation of agents."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from handrail.rules.actors import LIFECYCLE, SYSTEM, Actor
from handrail.rules.errors import Failure, Refusal
from handrail.rules.offers import BIRTH_DOORS, Offer, Outcome, settle_offer
from handrail.rules.roster import ADDRESSABLE, PIPELINE
from handrail.store import log
from handrail.store.db import operation, snapshot, transaction
from handrail.store.encoding import new_id
from handrail.store.tables import agents, artifacts, handoffs, rounds
from handrail.store.tables import sessions as sessions_table
from handrail.store.tx import Row, Tx, missing
from handrail.team import access, repository, sessions, turns, wakeups


@dataclass(frozen=True)
class Offered:
    outcome: Outcome
    handoff: Row


def active(tx: Tx, project_id: str, name: str) -> Row | None:
    return tx.last(agents, project_id=project_id, active=True, name=name)


def furthest(tx: Tx, round: Row) -> Row | None:
    """The active agent that stands furthest along the way from brief to plan."""
    present = {agent.name: agent for agent in tx.find(agents, round_id=round.id, active=True)}
    return next((present[name] for name in reversed(PIPELINE) if name in present), None)


def pending(tx: Tx, project_id: str, name: str) -> Row | None:
    """The offer to this agent that can still be accepted."""
    offer = tx.last(handoffs, project_id=project_id, to_agent=name, status="offered")
    return offer if offer and tx.get(sessions_table, offer.session_id).status == "open" else None


def served(tx: Tx, project_id: str, name: str) -> str | None:
    """Why an if-absent offer skips this agent, if it does."""
    return "active" if active(tx, project_id, name) else "offered" if pending(tx, project_id, name) else None


def was_rejected(tx: Tx, round_id: str, name: str, **match: str) -> bool:
    return tx.last(handoffs, round_id=round_id, to_agent=name, status="rejected", **match) is not None


@operation
def offer(
    tx: Tx,
    actor: Actor,
    session_id: str,
    to_agent: str,
    artifact_id: str | None = None,
    note: str | None = None,
    from_agent: str | None = None,
) -> Offered:
    session = sessions.fetch_open(tx, actor, session_id)
    _require_addressable(to_agent)
    _require_build_round(tx, session)
    _require_inactive(tx, session.project_id, to_agent)
    if artifact_id is not None and not tx.last(artifacts, id=artifact_id, project_id=session.project_id):
        raise missing(artifacts, artifact_id)
    old = tx.last(handoffs, project_id=session.project_id, to_agent=to_agent, status="offered")
    outcome = settle_offer(Offer(old.session_id, old.artifact_id) if old else None, Offer(session_id, artifact_id))
    if outcome == "already_offered":
        return Offered(outcome, old)
    handoff_id = new_id("hnd")
    if old:
        _supersede(tx, old, "new_offer", handoff_id)
    handoff = tx.insert(
        handoffs,
        id=handoff_id,
        project_id=session.project_id,
        round_id=session.round_id,
        session_id=session_id,
        from_agent=from_agent or _maker(tx, actor, session_id),
        to_agent=to_agent,
        artifact_id=artifact_id,
        note=note,
        offered_by=actor.kind,
    )
    _record(tx, actor, handoff, "handoff.offered")
    return Offered(outcome, handoff)


def accept(actor: Actor, handoff_id: str) -> Row:
    with snapshot() as tx:
        handoff = _offered(tx, actor, handoff_id)
    if handoff.to_agent in BIRTH_DOORS:
        # The failure is logged, and the accept stands without a repository.
        with suppress(Failure):
            repository.provision(SYSTEM, handoff.project_id, session_id=handoff.session_id)
    with transaction() as tx:
        handoff = _offered(tx, actor, handoff_id)
        tx.update(handoffs, handoff_id, status="accepted")
        _record(tx, actor, handoff, "handoff.accepted")
        agent = bring_in(tx, actor, tx.get(sessions_table, handoff.session_id), handoff.to_agent)
        turns.start(tx, agent, handoff.note and f"A note from {handoff.from_agent}: {handoff.note}")
        return tx.get(handoffs, handoff_id)


@operation
def reject(tx: Tx, actor: Actor, handoff_id: str, reason: str | None = None) -> Row:
    handoff = _offered(tx, actor, handoff_id)
    tx.update(handoffs, handoff_id, status="rejected", reason=reason)
    _record(tx, actor, handoff, "handoff.rejected")
    return tx.get(handoffs, handoff_id)


@operation
def activate(tx: Tx, actor: Actor, session_id: str, name: str) -> Row:
    session = sessions.fetch_open(tx, actor, session_id)
    _require_addressable(name)
    _require_build_round(tx, session)
    if present := tx.last(agents, session_id=session_id, name=name, active=True):
        return present
    _require_inactive(tx, session.project_id, name)
    if name != "creative" and not tx.last(handoffs, session_id=session_id, to_agent=name, status="accepted"):
        raise Refusal("handoff_required", f"{name} joins a session by a handoff. Offer one and accept it.")
    wakeups.nudge(tx, session.project_id, session.round_id)
    return bring_in(tx, actor, session, name)


def bring_in(tx: Tx, actor: Actor, session: Row, name: str) -> Row:
    """The end of every path that activates an addressable agent."""
    if stale := tx.last(handoffs, project_id=session.project_id, to_agent=name, status="offered"):
        _supersede(tx, stale, "agent_activated", None)
    return turns.spawn(tx, actor, session, name)


def complete_all(tx: Tx, round_id: str) -> None:
    for handoff in tx.find(handoffs, round_id=round_id, status="accepted"):
        tx.update(handoffs, handoff.id, status="completed")
        _record(tx, LIFECYCLE, handoff, "handoff.completed")


def _offered(tx: Tx, actor: Actor, handoff_id: str) -> Row:
    handoff = access.fetch(tx, actor, handoffs, handoff_id, "developer")
    if handoff.status != "offered":
        raise Refusal("handoff_not_offered", f"This handoff is already {handoff.status}.")
    sessions.require_open(tx.get(sessions_table, handoff.session_id))
    return handoff


def _require_addressable(name: str) -> None:
    if name not in ADDRESSABLE:
        raise Refusal("agent_not_addressable", f"{name[:60]!r} takes no handoffs. These do: {', '.join(ADDRESSABLE)}.")


def _require_build_round(tx: Tx, session: Row) -> None:
    if tx.get(rounds, session.round_id).kind != "build":
        raise Refusal("invalid", "A fix round has only its developer and reviewers. Open a chat session for others.")


def _require_inactive(tx: Tx, project_id: str, name: str) -> None:
    if active(tx, project_id, name):
        raise Refusal("agent_already_active", f"{name} is already active in this project, so it needs no handoff.")


def _maker(tx: Tx, actor: Actor, session_id: str) -> str:
    if actor.kind == "agent":
        return actor.id
    newest = tx.last(agents, session_id=session_id, active=True)
    return newest.name if newest else "user"


def _supersede(tx: Tx, old: Row, reason: str, replaced_by: str | None) -> None:
    tx.update(handoffs, old.id, status="superseded", reason=reason, replaced_by=replaced_by)
    facts: dict[str, Any] = {"to_agent": old.to_agent, "reason": reason, "replaced_by": replaced_by}
    log.append(tx, old.session_id, LIFECYCLE, "handoff.superseded", handoff_id=old.id, **facts)
    if tx.get(rounds, old.round_id).state == "open":
        wakeups.nudge(tx, old.project_id, old.round_id)


def _record(tx: Tx, actor: Actor, handoff: Row, kind: str) -> None:
    facts = {name: getattr(handoff, name) for name in ("from_agent", "to_agent", "artifact_id")}
    log.append(tx, handoff.session_id, actor, kind, handoff_id=handoff.id, **facts)
    wakeups.nudge(tx, handoff.project_id, handoff.round_id)
