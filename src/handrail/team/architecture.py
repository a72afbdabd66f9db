"""What follows the module map: threat models, and the *architecture ready* milestone."""

from collections.abc import Sequence

import sqlalchemy as sa

from handrail.rules.actors import SYSTEM, Actor
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json
from handrail.store import log
from handrail.store.db import cause_of, operation
from handrail.store.tables import agents, rounds
from handrail.store.tables import sessions as sessions_table
from handrail.store.tx import Row, Tx
from handrail.team import artifacts, handoffs, sessions, turns

BUILDERS = ("infra", "dev-lead")


def require_module_map(tx: Tx, project_id: str) -> Row:
    if found := artifacts.module_map(tx, project_id):
        return found
    raise Refusal("no_module_map", "There is no module map yet. The architect writes it.")


@operation
def confirm(tx: Tx, actor: Actor, session_id: str, builders: Sequence[str] = BUILDERS) -> Json:
    session = sessions.fetch_open(tx, actor, session_id)
    architect = handoffs.active(tx, session.project_id, "architect")
    module_map = require_module_map(tx, session.project_id)
    if architect and turns.in_turn(architect):
        raise Refusal("turn_in_progress", "The architect is still at work. Confirm when its turn has ended.")
    served = {name: how for name in builders if (how := handoffs.served(tx, session.project_id, name))}
    offered = [name for name in builders if name not in served]
    if offered:
        log.append(tx, session_id, actor, "architecture.readiness_confirmed", artifact_id=module_map.id)
    for name in offered:
        handoffs.offer(actor, session_id, name, module_map.id, from_agent="architect")
    return {"outcome": "created" if offered else "already_offered", "offered": offered, "already_served": served}


def unmodelled(tx: Tx, round: Row) -> list[str]:
    """The keys of the stories marked `security` that have no threat model."""
    marked = [story["key"] for story in artifacts.stories(tx, round) if story["security"]]
    modelled = artifacts.threat_models(tx, round) if marked else {}
    return [key for key in marked if key not in modelled]


def start_appsec_if_due(tx: Tx, round: Row) -> None:
    """Once for each version of the stories."""
    stories, session = artifacts.newest(tx, round, "stories"), sessions.newest_open(tx, round.id, "chat")
    if not (stories and session and unmodelled(tx, round) and artifacts.module_map(tx, round.project_id)):
        return
    earlier = tx.last(agents, round_id=round.id, name="appsec")
    if not earlier or (earlier.subject != stories.id and not turns.in_turn(earlier)):
        turns.start(tx, turns.spawn(tx, SYSTEM, session, "appsec", subject=stories.id))


def add_threat_model(tx: Tx, appsec: Row, content: Json) -> list[str]:
    """Stores it, offers it to each reader that is absent, and returns the stories that still have none."""
    round, actor = tx.get(rounds, appsec.round_id), turns.actor_of(appsec)
    marked = [story["key"] for story in artifacts.stories(tx, round) if story["security"]]
    if content["story"] not in marked:
        raise Refusal("invalid", f"story must be one that is marked security: {', '.join(marked)}.")
    artifact = artifacts.write(tx, actor, tx.get(sessions_table, appsec.session_id), "threat_model", content)
    for name in ("architect", *BUILDERS):
        turned_down = handoffs.was_rejected(tx, round.id, name, from_agent=appsec.name)
        if not turned_down and not handoffs.served(tx, round.project_id, name):
            _offer_alone(tx, appsec, name, artifact)
    return unmodelled(tx, round)


def _offer_alone(tx: Tx, appsec: Row, name: str, artifact: Row) -> None:
    """A failure undoes only this offer. An outage passes through, since the whole step is then tried again."""
    try:
        with tx.connection.begin_nested():
            handoffs.offer(turns.actor_of(appsec), appsec.session_id, name, artifact.id)
    except Refusal as refusal:
        turns.record_error(tx, appsec, "policy", f"The offer to {name} failed: {refusal.detail}")
    except sa.exc.IntegrityError as error:
        turns.record_error(tx, appsec, "infra", f"The offer to {name} failed: {cause_of(error)}.")
