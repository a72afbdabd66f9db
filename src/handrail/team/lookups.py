"""Single rows for the command line, each behind its role check."""

from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.store.db import query
from handrail.store.tables import artifacts, instructions, projects, rounds
from handrail.store.tx import Row, Tx
from handrail.team import access


@query
def round(tx: Tx, actor: Actor, round_id: str) -> Row:
    return access.fetch(tx, actor, rounds, round_id, "viewer")


@query
def project(tx: Tx, actor: Actor, project_id: str) -> Row:
    return access.fetch(tx, actor, projects, project_id, "viewer")


@query
def artifact(tx: Tx, actor: Actor, artifact_id: str) -> Row:
    return access.fetch(tx, actor, artifacts, artifact_id, "viewer")


@query
def newest_artifact(tx: Tx, actor: Actor, round_id: str, kind: str) -> Row | None:
    return tx.last(artifacts, round_id=round(actor, round_id).id, kind=kind)


@query
def standing_instructions(tx: Tx, actor: Actor) -> list[Json]:
    """Of every project."""
    access.require_administrator(tx, actor)
    return [
        {name: getattr(patch, name) for name in ("id", "at", "project_id", "agent", "text", "reverted")}
        | {"project": tx.get(projects, patch.project_id).name}
        for patch in tx.find(instructions)
    ]
