"""Learning from a round: the diagnosis, and the standing instructions that come of it."""

import difflib

import sqlalchemy as sa

from handrail.rules.actors import SYSTEM, Actor
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json
from handrail.rules.roster import OBSERVERS, ROSTER, role_of
from handrail.store.db import operation
from handrail.store.tables import agents, events, instructions, rounds
from handrail.store.tables import sessions as sessions_table
from handrail.store.tx import Row, Tx
from handrail.team import access, actions, artifacts, projects, sessions, turns


@operation
def start(tx: Tx, actor: Actor, round_id: str) -> Row:
    """Starts the psychologist on the round. Anamnesis follows it."""
    round = access.fetch(tx, actor, rounds, round_id, "maintainer")
    if any(turns.in_turn(agent) for agent in tx.find(agents, round_id=round_id, name=OBSERVERS)):
        raise Refusal("turn_in_progress", "A retrospective of this round is already under way.")
    return observe(tx, actor, round, "psychologist")


def observe(tx: Tx, actor: Actor, round: Row, name: str) -> Row:
    observer = turns.spawn(tx, actor, sessions.system(tx, round.project_id), name, round_id=round.id)
    turns.start(tx, observer)
    return observer


def round_events(round_id: str) -> sa.Select[tuple[object, ...]]:
    own = sa.select(sessions_table.c.id).where(sessions_table.c.round_id == round_id)
    return events.select().where(events.c.session_id.in_(own)).order_by(events.c.n)


def add_diagnosis(tx: Tx, psychologist: Row, diagnosis: Json) -> None:
    cited = {number for claim in diagnosis["claims"] for number in claim["events"]}
    plausible = [number for number in cited if 0 < number < 2**62]
    found = {row.n: row for row in tx.rows(round_events(psychologist.round_id).where(events.c.n.in_(plausible)))}
    if invented := sorted(cited - found.keys()):
        raise Refusal("invalid", f"This round has no event {', '.join(map(str, invented))}. Cite only listed numbers.")
    claims = [
        claim | {"events": [{"session_id": found[n].session_id, "seq": found[n].seq} for n in claim["events"]]}
        for claim in diagnosis["claims"]
    ]
    session, actor = tx.get(sessions_table, psychologist.session_id), turns.actor_of(psychologist)
    artifacts.write(tx, actor, session, "diagnosis", diagnosis | {"claims": claims}, psychologist.round_id)


def standing(tx: Tx, project_id: str, agent: str) -> list[str]:
    """The approved instructions that this agent's prompt ends with."""
    rows = tx.find(instructions, project_id=project_id, agent=role_of(agent).name, reverted=False)
    return [row.text for row in rows]


def propose_patch(tx: Tx, anamnesis: Row, agent: str, text: str) -> Row:
    prompted = [name for name in ROSTER if name != "secops"]
    if agent not in prompted and not agent.startswith("dev-"):
        raise Refusal("invalid", f"agent must be one of {', '.join(prompted)}.")
    name = role_of(agent).name
    before = "\n".join(standing(tx, anamnesis.project_id, name)).splitlines()
    lines = difflib.unified_diff(before, before + text.splitlines(), f"a/{name}", f"b/{name}", lineterm="")
    payload = {"agent": name, "text": text, "diff": "\n".join(lines) + "\n"}
    session, actor = tx.get(sessions_table, anamnesis.session_id), turns.actor_of(anamnesis)
    place = {"round_id": anamnesis.round_id, "job": anamnesis.id}
    return actions.propose(tx, actor, session, "instruction_patch", f"Add to {name}'s instructions", payload, **place)


def apply_patch(tx: Tx, action: Row) -> None:
    patch = tx.insert(instructions, project_id=action.project_id, **action.payload)
    projects.record(tx, SYSTEM, action.project_id, "instructions.patched", patch_id=patch.id, agent=patch.agent)


@operation
def revert(tx: Tx, actor: Actor, patch_id: str) -> Row:
    patch = access.fetch(tx, actor, instructions, patch_id, "maintainer")
    if not patch.reverted:
        tx.update(instructions, patch_id, reverted=True)
        projects.record(tx, actor, patch.project_id, "instructions.reverted", patch_id=patch_id, agent=patch.agent)
    return tx.get(instructions, patch_id)
