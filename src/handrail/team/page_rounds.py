"""Projects, rounds and tasks as their pages show them."""

import sqlalchemy as sa

from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.rules.roster import ROSTER
from handrail.store.db import query
from handrail.store.tables import agents, events, messages, projects, rounds, sessions
from handrail.store.tables import artifacts as artifacts_table
from handrail.store.tx import Row, Tx
from handrail.team import access, actions, artifacts, budget, execution, listings, repository, tasks, views
from handrail.team import rounds as rounds_of

_EARLIER = 20
_NEWEST = rounds.select().where(rounds.c.project_id == sa.bindparam("project")).order_by(rounds.c.n.desc())
_DOCUMENTS = ("brief", "stories", "prototype", "rfc", "module_map", "adr", "threat_model", "plan", "diagnosis")
_STAGES = {"creative": "Brief", "po": "Stories", "architect": "Design"}


@query
def current(tx: Tx, actor: Actor, project_id: str) -> Json | None:
    round_id = current_id(actor, project_id)
    return _with_pipeline(tx, tx.get(rounds, round_id)) if round_id else None


@query
def current_id(tx: Tx, actor: Actor, project_id: str) -> str | None:
    """The open build round, or else the newest."""
    access.require(tx, actor, project_id, "viewer")
    row = rounds_of.open_build(tx, project_id) or tx.last(rounds, project_id=project_id)
    return row.id if row else None


@query
def overview(tx: Tx, actor: Actor, project_id: str, older_than: str | None) -> Json:
    project = access.fetch(tx, actor, projects, project_id, "viewer")
    round = current(actor, project_id)
    others = _NEWEST.where(rounds.c.id != (round["id"] if round else ""))
    if older_than:
        others = others.where(rounds.c.n < access.fetch(tx, actor, rounds, older_than, "viewer").n)
    earlier = tx.rows(others.limit(_EARLIER + 1), project=project_id)
    latest = tx.last(sessions, project_id=project_id, kind=("chat", "execution"))
    return {
        "round": round,
        "earlier": views.describe_each(tx, earlier[:_EARLIER]),
        "has_older": len(earlier) > _EARLIER,
        "latest": latest,
        "system": tx.last(sessions, project_id=project_id, kind="system"),
        "team": tx.find(agents, project_id=project_id, active=True),
        "has_repository": repository.find(tx, project_id) is not None,
        "module_map": artifacts.module_map(tx, project.id),
        "readiness": listings.readiness(actor, project_id),
        "usage": budget.usage_by_agent(tx, project_id=project_id),
    }


@query
def board(tx: Tx, actor: Actor, round_id: str) -> Json:
    row = access.fetch(tx, actor, rounds, round_id, "viewer")
    own = tx.find(sessions, round_id=round_id)
    changes = sa.select(events.c.at, events.c.payload).where(
        events.c.session_id.in_([session.id for session in own]), events.c.type == "agent.status"
    )
    written = tx.find(artifacts_table, round_id=round_id, kind=_DOCUMENTS)
    return {
        "round": _with_pipeline(tx, row),
        "row": row,
        "sessions": own,
        "max_parallel": rounds_of.setting(tx, row, "max_parallel"),
        "commands": {
            "test": execution.command(tx, row, "test_command"),
            "setup": execution.command(tx, row, "setup_command"),
        },
        "changes": tx.rows(changes.order_by(events.c.n)),
        "usage": budget.usage_by_agent(tx, round_id=round_id),
        "documents": list({(a.kind, a.id if a.kind in ("adr", "threat_model") else None): a for a in written}.values()),
    }


@query
def task(tx: Tx, actor: Actor, round_id: str, key: str) -> Json:
    row = access.fetch(tx, actor, rounds, round_id, "viewer")
    found, workers = listings.task(actor, round_id, key), tx.find(agents, round_id=round_id, task=key)
    lengths = sa.select(messages.c.agent_id, sa.func.count().label("length")).group_by(messages.c.agent_id)
    counted = tx.rows(lengths.where(messages.c.agent_id.in_([agent.id for agent in workers])))
    return {
        "round": outline(tx, round_id),
        "task": found,
        "criteria": [c for c in views.criteria(tx, row, tasks.of_round(tx, round_id)) if c["id"] in found["criteria"]],
        "workers": workers,
        "lengths": {each.agent_id: each.length for each in counted},
    }


def outline(tx: Tx, round_id: str) -> Json:
    """What a page says of a round that is not its subject."""
    row = tx.get(rounds, round_id)
    return {name: getattr(row, name) for name in ("id", "project_id", "kind", "state")} | {
        "title": views.title(tx, row)
    }


def _with_pipeline(tx: Tx, row: Row) -> Json:
    """The round with its stages. `reached` counts those that lie behind it."""
    passed = {"Build": row.state in ("delivered", "merged"), "Merge": row.state == "merged"}
    if row.kind == "build":
        plan = actions.newest_plan(tx, row.id)
        planned = bool(tasks.of_round(tx, row.id)) or bool(plan and plan.status in actions.GRANTED)
        joined = {agent.name for agent in tx.find(agents, round_id=row.id, name=(*_STAGES, "dev-lead"))}
        successors = {name: ROSTER[name].offers_to or "dev-lead" for name in _STAGES}
        passed = {stage: successors[name] in joined for name, stage in _STAGES.items()} | {"Plan": planned} | passed
    reached = max((number for number, done in enumerate(passed.values(), 1) if done), default=0)
    return views.describe(tx, row) | {"stages": list(passed), "reached": reached}
