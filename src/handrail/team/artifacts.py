"""Storing and finding artifacts. None is ever changed: a rewrite is a new one."""

from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.store import log
from handrail.store.tables import artifacts
from handrail.store.tx import Row, Tx

OF_A_ROUND = ("brief", "stories", "plan", "prototype", "verdict", "report", "diagnosis", "workflows")
"""The other kinds belong to the project, and outlive the round that made them."""


def write(tx: Tx, actor: Actor, session: Row, kind: str, content: Json, round_id: str | None = None) -> Row:
    author = actor.id if actor.kind == "agent" else actor.kind
    place = {"project_id": session.project_id, "round_id": round_id or session.round_id}
    artifact = tx.insert(artifacts, **place, kind=kind, author=author, content=content)
    log.append(tx, session.id, actor, "artifact.written", artifact_id=artifact.id, kind=kind)
    return artifact


def _scope(round: Row, kind: str) -> dict[str, str]:
    return (
        {"round_id": round.id, "kind": kind} if kind in OF_A_ROUND else {"project_id": round.project_id, "kind": kind}
    )


def newest(tx: Tx, round: Row, kind: str) -> Row | None:
    return tx.last(artifacts, **_scope(round, kind))


def every(tx: Tx, round: Row, kind: str) -> list[Row]:
    return tx.find(artifacts, **_scope(round, kind))


def of_rounds(tx: Tx, rounds: list[Row], kind: str) -> list[Row]:
    """Every version, oldest first."""
    return tx.find(artifacts, round_id=tuple(round.id for round in rounds), kind=kind)


def module_map(tx: Tx, project_id: str) -> Row | None:
    return tx.last(artifacts, project_id=project_id, kind="module_map")


def stories(tx: Tx, round: Row) -> list[Json]:
    return stories_of_rounds(tx, [round])[round.id]


def stories_of_rounds(tx: Tx, rounds: list[Row]) -> dict[str, list[Json]]:
    """Those that execution works from, or before it the newest."""
    pinned = {round.id: round.stories_id for round in rounds}
    usable = [row for row in of_rounds(tx, rounds, "stories") if pinned[row.round_id] in (None, row.id)]
    return {id: [] for id in pinned} | {row.round_id: row.content["stories"] for row in usable}


def threat_models(tx: Tx, round: Row) -> dict[str, Json]:
    """This round's, by story. Story keys start again in each round."""
    return {row.content["story"]: row.content for row in tx.find(artifacts, round_id=round.id, kind="threat_model")}
