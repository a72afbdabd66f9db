"""A round as people and programs see it."""

from handrail.rules import plans
from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json
from handrail.rules.roster import OBSERVERS
from handrail.store.db import query
from handrail.store.tables import jobs, projects, rounds, tasks
from handrail.store.tx import Row, Tx
from handrail.team import access, artifacts, budget, inbox, questions
from handrail.team.rounds import ENDED

UNFINISHED = ("open", "delivered", "failed")
_WEAKEST_FIRST = ("open", "unproven", "proven")
_ROUND = ("id", "at", "project_id", "kind", "reason", "branch", "base_branch", "pull_request", "unattended")
_TASK = ("key", "kind", "title", "module", "status", "corrections", "reason", "criteria", "after", "began", "ended")


@query
def round(tx: Tx, actor: Actor, round_id: str) -> Json:
    return describe(tx, access.fetch(tx, actor, rounds, round_id, "viewer"))


@query
def newest_round(tx: Tx, actor: Actor, states: tuple[str, ...] | None = None) -> str:
    """Its id. For the command line, whose user is the administrator."""
    access.require_administrator(tx, actor)
    found = tx.last(rounds, state=states) if states else tx.last(rounds)
    if found is None:
        raise Refusal("not_found", "There is no such round yet. Start one with `handrail run` or `handrail fix`.")
    return str(found.id)


@query
def is_busy(tx: Tx, round_id: str) -> bool:
    """Whether any job of the round is queued or running."""
    return tx.last(jobs, round_id=round_id) is not None


def describe(tx: Tx, row: Row) -> Json:
    return describe_each(tx, [row])[0]


def describe_each(tx: Tx, rows: list[Row]) -> list[Json]:
    """The number of queries does not grow with the number of rounds."""
    ids = tuple(row.id for row in rows)
    waiting, usage = inbox.of_rounds(tx, ids), budget.usage_of_rounds(tx, ids)
    titles, stories = _titles(tx, rows), artifacts.stories_of_rounds(tx, rows)
    busy = {job.round_id for job in tx.find(jobs, round_id=ids)}
    places = {each.id: each.location for each in tx.find(projects, id=tuple({row.project_id for row in rows}))}
    own: dict[str, list[Row]] = {id: [] for id in ids}
    for task in tx.find(tasks, round_id=ids):
        own[task.round_id].append(task)
    return [
        {name: getattr(row, name) for name in _ROUND}
        | {
            "title": titles[row.id],
            "status": _status(row, waiting[row.id], row.id in busy),
            "repository": places[row.project_id],
            "commit": row.tip,
            "pushed": pushed(row),
            "tasks": [{name: getattr(task, name) for name in _TASK} for task in own[row.id]],
            "criteria": _criteria(stories[row.id], own[row.id]),
            "waiting": waiting[row.id],
            "usage": usage[row.id],
            "budget_usd": row.budget_usd,
        }
        for row in rows
    ]


def pushed(row: Row) -> str | None:
    """Where handrail last put the branch in the project's repository. A remote one gets it only by publishing."""
    commit: str | None = row.pushed or row.published
    return commit


def title(tx: Tx, row: Row) -> str:
    return _titles(tx, [row])[row.id]


def _titles(tx: Tx, rows: list[Row]) -> dict[str, str]:
    briefs = artifacts.of_rounds(tx, rows, "brief")
    return {row.id: row.title for row in rows} | {brief.round_id: brief.content["title"] for brief in briefs}


def criteria(tx: Tx, row: Row, own: list[Row]) -> list[Json]:
    return _criteria(artifacts.stories(tx, row), own)


def _criteria(stories: list[Json], own: list[Row]) -> list[Json]:
    """A criterion that several tasks share stands as the weakest of them does."""
    outcomes = {(name, task.outcomes.get(name, "open")) for task in own for name in task.criteria}
    return [
        {"id": name, "text": text, "status": next((s for s in _WEAKEST_FIRST if (name, s) in outcomes), "open")}
        for name, text in plans.criteria(stories).items()
    ]


def has_stopped(round: Json) -> bool:
    return any(item["type"] in questions.HALTS for item in round["waiting"])


def own_halts(waiting: list[Json]) -> list[Json]:
    """A retrospective that stops does not hold its round up."""
    return [item for item in waiting if item["type"] in questions.HALTS and item["agent"] not in OBSERVERS]


def _status(row: Row, waiting: list[Json], has_jobs: bool) -> str:
    if row.state in ENDED:
        return str(row.state)
    if has_jobs:
        return "running"
    if any(item["type"] == "spend" and item["agent"] not in OBSERVERS for item in waiting):
        return "over_budget"
    stuck = any(item["origin"] != "policy" for item in own_halts(waiting))
    return "delivered" if row.state == "delivered" and not stuck else "waiting"
