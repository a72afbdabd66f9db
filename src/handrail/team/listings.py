"""What a member may read, as JSON-ready values. A list is oldest first, and follows the item whose id is `after`."""

from collections.abc import Collection

import sqlalchemy as sa

from handrail.rules import policy
from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json, Message
from handrail.rules.roster import ROSTER
from handrail.store import log, tables
from handrail.store.db import query
from handrail.store.tx import Row, Tx
from handrail.team import access, budget, execution, views
from handrail.team import artifacts as artifacts_of
from handrail.team import repository as repository_of
from handrail.team import rounds as rounds_of
from handrail.team import sessions as sessions_of
from handrail.team import tasks as tasks_of

MOST = 1000
_PLACE = "id at project_id round_id"
_PROJECT = "id at name pace base_branch max_parallel budget_usd token_budget test_command setup_command model waived"
_SESSION = f"{_PLACE} kind status seq"
_AGENT = f"{_PLACE} session_id task active status waits_on"
_HANDOFF = f"{_PLACE} session_id from_agent to_agent artifact_id note status reason replaced_by"
_ACTION = f"{_PLACE} session_id type status agent summary payload decided_by reason"
_QUESTION = f"{_PLACE} session_id type status agent task text options origin answer"
_ARTIFACT = f"{_PLACE} kind author content"
_TASK = f"{_PLACE} key kind title module description criteria after status reason corrections guidance began ended"
_SUBMISSION = "id at agent_id status summary proofs start commit gates verdicts outcome"
_PATCH = "id at project_id agent text diff reverted"
_HEADS = sa.select(tables.sessions.c.id, tables.sessions.c.seq).where(
    tables.sessions.c.id.in_(sa.bindparam("ids", expanding=True))
)


def _pick(row: Row, names: str) -> Json:
    return {name: getattr(row, name) for name in names.split()}


def _one(tx: Tx, actor: Actor, table: sa.Table, id: str) -> Row:
    return access.fetch(tx, actor, table, id, "viewer")


def _of_project(
    tx: Tx, actor: Actor, table: sa.Table, project_id: str, after: str | None, limit: int, **filters: str | None
) -> list[Row]:
    access.require(tx, actor, project_id, "viewer")
    given = {name: value for name, value in filters.items() if value is not None}
    return tx.page(table, after, limit, project_id=project_id, **given)


def page_of(items: list[Json], key: str, after: str | None, limit: int) -> list[Json]:
    """A page of a list that is already whole, whose items are known by `key`."""
    keys = [item[key] for item in items]
    if after and after not in keys:
        raise Refusal("invalid", f"after: give the {key} of an item in this list.")
    return items[keys.index(after) + 1 if after else 0 :][:limit]


def roster() -> list[Json]:
    return [{"name": r.name, "kind": r.kind, "addressable": r.addressable, "job": r.job} for r in ROSTER.values()]


@query
def projects(tx: Tx, actor: Actor, after: str | None = None, limit: int = MOST) -> list[Json]:
    rows = tx.page(tables.projects, after, limit, access.visible(tx, actor, tables.projects.c.id))
    return [_project(tx, actor, row) for row in rows]


@query
def project(tx: Tx, actor: Actor, project_id: str) -> Json:
    return _project(tx, actor, _one(tx, actor, tables.projects, project_id))


def _project(tx: Tx, actor: Actor, row: Row) -> Json:
    latest = tx.last(tables.sessions, project_id=row.id, kind=("chat", "execution"))
    return _pick(row, _PROJECT) | {
        "repository": row.location,
        "provision_error": row.provision_error,
        "latest_session_id": latest and latest.id,
        "role": access.rank(tx, actor, row.id),
    }


@query
def members(tx: Tx, actor: Actor, project_id: str, after: str | None = None, limit: int = MOST) -> list[Json]:
    """An item's id is the user's."""
    access.require(tx, actor, project_id, "viewer")
    roles = {member.user_id: member.role for member in tx.find(tables.members, project_id=project_id)}
    rows = tx.page(tables.users, after, limit, id=tuple(roles))
    return [_pick(user, "id name") | {"role": roles[user.id]} for user in rows]


@query
def policy_rules(tx: Tx, actor: Actor, project_id: str) -> list[Json]:
    return list(_one(tx, actor, tables.projects, project_id).policy)


@query
def repository(tx: Tx, actor: Actor, project_id: str) -> Json:
    """Refuses with `no_repository` and its reason while there is none."""
    access.require(tx, actor, project_id, "viewer")
    return _pick(repository_of.require(tx, project_id), "at project_id location origin")


@query
def readiness(tx: Tx, actor: Actor, project_id: str) -> Json:
    """Whether this person can activate execution now, and if not, the refusal that they would meet."""
    access.require(tx, actor, project_id, "viewer")
    round = rounds_of.open_build(tx, project_id)
    session = round and sessions_of.newest_open(tx, round.id, "execution")
    answer = {"ready": True, "code": None, "detail": None, "reason": None, "session_id": session and session.id}
    try:
        execution.check_ready(tx, project_id)
        access.require(tx, actor, project_id, "maintainer")
    except Refusal as refusal:
        return answer | {"ready": False, "code": refusal.code, "detail": refusal.detail} | refusal.extra
    return answer


@query
def rounds(tx: Tx, actor: Actor, project_id: str, after: str | None = None, limit: int = MOST) -> list[Json]:
    return views.describe_each(tx, _of_project(tx, actor, tables.rounds, project_id, after, limit))


@query
def sessions(
    tx: Tx, actor: Actor, project_id: str, after: str | None = None, limit: int = MOST, round_id: str | None = None
) -> list[Json]:
    rows = _of_project(tx, actor, tables.sessions, project_id, after, limit, round_id=round_id)
    return [_pick(row, _SESSION) for row in rows]


@query
def session(tx: Tx, actor: Actor, session_id: str) -> Json:
    return _pick(_one(tx, actor, tables.sessions, session_id), _SESSION)


@query
def events(tx: Tx, actor: Actor, session_id: str, after: int = 0, limit: int = MOST) -> list[Json]:
    """`after` is a `seq`."""
    _one(tx, actor, tables.sessions, session_id)
    return [log.public(event) for event in log.read(tx, session_id, after, limit)]


@query
def heads(tx: Tx, session_ids: Collection[str]) -> dict[str, int]:
    """The newest `seq` of each session. It tells a stream when to read, and is shown to nobody."""
    return {row.id: row.seq for row in tx.rows(_HEADS, ids=list(session_ids))}


@query
def agents(tx: Tx, actor: Actor, session_id: str, after: str | None = None, limit: int = MOST) -> list[Json]:
    _one(tx, actor, tables.sessions, session_id)
    return [_agent(row) for row in tx.page(tables.agents, after, limit, session_id=session_id)]


@query
def agent(tx: Tx, actor: Actor, agent_id: str) -> Json:
    return _agent(_one(tx, actor, tables.agents, agent_id))


def _agent(row: Row) -> Json:
    return _pick(row, _AGENT) | {"agent": row.name}


@query
def transcript(tx: Tx, actor: Actor, agent_id: str, after: int = 0, limit: int = MOST) -> list[Json]:
    """Every stored message, also those that compaction replaced, without the provider's opaque fields."""
    _one(tx, actor, tables.agents, agent_id)
    rows = tx.page(tables.messages, None, limit, tables.messages.c.n > after, agent_id=agent_id)
    return [_message(row) for row in rows]


def _message(row: Row) -> Json:
    message = Message.from_json(row.body)
    calls = [_pick(call, "id name arguments") for call in message.calls]
    return {"id": str(row.n)} | _pick(message, "role text call_id") | {"calls": calls}


@query
def handoffs(
    tx: Tx, /, actor: Actor, project_id: str, after: str | None = None, limit: int = MOST, **filters: str | None
) -> list[Json]:
    """`filters` are columns, such as `status` or `session_id`. None matches all."""
    return [
        _pick(row, _HANDOFF) for row in _of_project(tx, actor, tables.handoffs, project_id, after, limit, **filters)
    ]


@query
def handoff(tx: Tx, actor: Actor, handoff_id: str) -> Json:
    return _pick(_one(tx, actor, tables.handoffs, handoff_id), _HANDOFF)


@query
def actions(
    tx: Tx, /, actor: Actor, project_id: str, after: str | None = None, limit: int = MOST, **filters: str | None
) -> list[Json]:
    return [_action(row) for row in _of_project(tx, actor, tables.actions, project_id, after, limit, **filters)]


@query
def action(tx: Tx, actor: Actor, action_id: str) -> Json:
    return _action(_one(tx, actor, tables.actions, action_id))


def _action(row: Row) -> Json:
    kind = policy.ACTIONS[row.type]
    return _pick(row, _ACTION) | {"role": kind.decider, "ceiling": kind.ceiling}


@query
def question(tx: Tx, actor: Actor, question_id: str) -> Json:
    return _pick(_one(tx, actor, tables.questions, question_id), _QUESTION)


@query
def artifacts(
    tx: Tx, /, actor: Actor, project_id: str, after: str | None = None, limit: int = MOST, **filters: str | None
) -> list[Json]:
    rows = _of_project(tx, actor, tables.artifacts, project_id, after, limit, **filters)
    return [_pick(row, _ARTIFACT) for row in rows]


@query
def artifact(tx: Tx, actor: Actor, artifact_id: str) -> Json:
    return _pick(_one(tx, actor, tables.artifacts, artifact_id), _ARTIFACT)


@query
def stories(tx: Tx, actor: Actor, round_id: str) -> list[Json]:
    return artifacts_of.stories(tx, _one(tx, actor, tables.rounds, round_id))


@query
def tasks(tx: Tx, actor: Actor, round_id: str, after: str | None = None, limit: int = MOST) -> list[Json]:
    """Each with its submissions, which hold the gates' results and the verdicts."""
    _one(tx, actor, tables.rounds, round_id)
    return _tasks(tx, round_id, tx.page(tables.tasks, after, limit, round_id=round_id))


@query
def task(tx: Tx, actor: Actor, round_id: str, key: str) -> Json:
    _one(tx, actor, tables.rounds, round_id)
    return _tasks(tx, round_id, [tasks_of.by_key(tx, round_id, key)])[0]


def _tasks(tx: Tx, round_id: str, rows: list[Row]) -> list[Json]:
    made: dict[str, list[Json]] = {row.key: [] for row in rows}
    for submission in tx.find(tables.submissions, round_id=round_id, task=tuple(made)):
        made[submission.task].append(_pick(submission, _SUBMISSION))
    return [_pick(row, _TASK) | {"submissions": made[row.key]} for row in rows]


@query
def round_usage(tx: Tx, actor: Actor, round_id: str) -> list[Json]:
    """By agent."""
    _one(tx, actor, tables.rounds, round_id)
    return budget.usage_by_agent(tx, round_id=round_id)


@query
def project_usage(tx: Tx, actor: Actor, project_id: str) -> list[Json]:
    """By agent."""
    access.require(tx, actor, project_id, "viewer")
    return budget.usage_by_agent(tx, project_id=project_id)


@query
def patches(tx: Tx, actor: Actor, project_id: str, after: str | None = None, limit: int = MOST) -> list[Json]:
    return [_pick(row, _PATCH) for row in _of_project(tx, actor, tables.instructions, project_id, after, limit)]


@query
def patch(tx: Tx, actor: Actor, patch_id: str) -> Json:
    return _pick(_one(tx, actor, tables.instructions, patch_id), _PATCH)
