"""A round as people and programs see it."""

from handrail.rules import plans
from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json
from handrail.store.db import query
from handrail.store.tables import jobs, projects, rounds
from handrail.store.tx import Row, Tx
from handrail.team import access, artifacts, budget, inbox, questions, tasks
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
    waiting, own = inbox.of_round(tx, row.id), tasks.of_round(tx, row.id)
    return {name: getattr(row, name) for name in _ROUND} | {
        "title": title(tx, row),
        "status": _status(row, waiting),
        "repository": tx.get(projects, row.project_id).location,
        "commit": row.tip,
        "tasks": [{name: getattr(task, name) for name in _TASK} for task in own],
        "criteria": criteria(tx, row, own),
        "waiting": waiting,
        "usage": budget.usage(tx, row.id),
        "budget_usd": row.budget_usd,
    }


def title(tx: Tx, row: Row) -> str:
    return str(brief.content["title"] if (brief := artifacts.newest(tx, row, "brief")) else row.title)


def criteria(tx: Tx, row: Row, own: list[Row]) -> list[Json]:
    """A criterion that several tasks share stands as the weakest of them does."""
    outcomes = {(name, task.outcomes.get(name, "open")) for task in own for name in task.criteria}
    return [
        {"id": name, "text": text, "status": next((s for s in _WEAKEST_FIRST if (name, s) in outcomes), "open")}
        for name, text in plans.criteria(artifacts.stories(tx, row)).items()
    ]


def has_stopped(round: Json) -> bool:
    return any(item["type"] in questions.HALTS for item in round["waiting"])


def _status(row: Row, waiting: list[Json]) -> str:
    if row.state in ENDED:
        return str(row.state)
    if is_busy(row.id):
        return "running"
    if any(item["type"] == "spend" for item in waiting):
        return "over_budget"
    stuck = any(item["type"] in questions.HALTS and item["origin"] != "policy" for item in waiting)
    return "delivered" if row.state == "delivered" and not stuck else "waiting"
