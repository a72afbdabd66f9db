"""What waits for a decision, with all that its card shows."""

from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.store.db import query
from handrail.store.tables import artifacts, projects
from handrail.store.tx import Tx
from handrail.team import access, inbox, listings, page_rounds, repository


@query
def of_user(tx: Tx, actor: Actor, limit: int) -> list[Json]:
    return [_card(tx, actor, item) for item in inbox.for_user(actor, limit=limit)]


@query
def of_project(tx: Tx, /, actor: Actor, project_id: str, **match: str) -> list[Json]:
    """Also those that this member may not decide. `match` is a `round_id` or a `session_id`."""
    access.require(tx, actor, project_id, "viewer")
    rows = [
        row
        for table, waits in inbox.WAITING.items()
        for row in tx.page(table, None, listings.MOST, waits, project_id=project_id, **match)
    ]
    return [_card(tx, actor, inbox.item(tx, row)) for row in sorted(rows, key=lambda row: row.at)]


def _card(tx: Tx, actor: Actor, item: Json) -> Json:
    project_id = item["project_id"]
    may_start = item["type"] == "start_execution" or item.get("to_agent") == "dev-lead"
    artifact_id = item.get("artifact_id") or item.get("payload", {}).get("artifact_id")
    return item | {
        "artifact_id": artifact_id,
        "project": tx.get(projects, project_id).name,
        "held": access.rank(tx, actor, project_id),
        "round": item["round_id"] and page_rounds.outline(tx, item["round_id"]),
        "artifact": artifact_id and tx.get(artifacts, artifact_id),
        "has_repository": repository.find(tx, project_id) is not None,
        "readiness": listings.readiness(actor, project_id) if may_start else None,
    }
