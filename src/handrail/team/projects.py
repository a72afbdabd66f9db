"""Projects and their settings, members and policy."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from handrail import models
from handrail.rules import budget, policy
from handrail.rules.actors import Actor, Rank
from handrail.rules.messages import Json
from handrail.rules.roster import DEVELOPER
from handrail.store import log
from handrail.store.db import operation, snapshot, transaction
from handrail.store.tables import members, projects, users
from handrail.store.tx import Row, Tx
from handrail.team import access, artifacts, repository, sessions, wakeups

DEFAULTS = {"pace": "checkpoints", "max_parallel": 2, "budget_usd": budget.DEFAULT_USD}
_BUDGETS = {"budget_usd", "token_budget"}


def create(actor: Actor, name: str, location: str | None = None, **settings: Any) -> Row:
    with snapshot() as tx:
        access.require_administrator(tx, actor)
    _check_model(settings)
    place, exists = repository.resolve(location) if location else (None, False)
    with transaction() as tx:
        return add(tx, actor, name, place, exists, **settings)


def add(tx: Tx, actor: Actor, name: str, place: str | None, exists: bool, **settings: Any) -> Row:
    access.require_administrator(tx, actor)
    if place:
        repository.require_unclaimed(tx, place)
    given = {setting: value for setting, value in settings.items() if value is not None}
    project = tx.insert(projects, **DEFAULTS | given, name=name, location=place)
    tx.add(members, project_id=project.id, user_id=actor.id, role="owner")
    sessions.begin(tx, actor, project.id, None, "system")
    if place and exists:
        repository.register(tx, actor, project.id, None, place, "adopted")
    return project


def change(actor: Actor, project_id: str, **settings: Any) -> Row:
    if settings.get("model"):
        with snapshot() as tx:
            access.require(tx, actor, project_id, "maintainer")
        _check_model(settings)
    return _change(actor, project_id, **settings)


@operation
def _change(tx: Tx, /, actor: Actor, project_id: str, **settings: Any) -> Row:
    access.require(tx, actor, project_id, "owner" if _BUDGETS & settings.keys() else "maintainer")
    if settings:
        tx.update(projects, project_id, **settings)
        record(tx, actor, project_id, "project.changed", **settings)
        wakeups.nudge_project(tx, project_id)
    return tx.get(projects, project_id)


@operation
def set_member(tx: Tx, actor: Actor, project_id: str, user_id: str, role: Rank | None) -> None:
    """None removes the member."""
    access.require(tx, actor, project_id, "owner")
    tx.delete(members, project_id=project_id, user_id=tx.get(users, user_id).id)
    if role:
        tx.add(members, project_id=project_id, user_id=user_id, role=role)
    record(tx, actor, project_id, "member.changed", user_id=user_id, role=role)


@operation
def set_policy(tx: Tx, actor: Actor, project_id: str, rules: Sequence[policy.Rule]) -> list[Json]:
    access.require(tx, actor, project_id, "maintainer")
    for rule in rules:
        policy.check_rule(rule)
    stored = [asdict(rule) for rule in rules]
    tx.update(projects, project_id, policy=stored)
    record(tx, actor, project_id, "policy.changed", rules=stored)
    return stored


@operation
def set_module_map(tx: Tx, actor: Actor, project_id: str, content: Json, session: Row | None = None) -> Row:
    """`content` is a validated `ModuleMap`."""
    access.require(tx, actor, project_id, "maintainer")
    wakeups.nudge_project(tx, project_id)
    return artifacts.write(tx, actor, session or sessions.system(tx, project_id), "module_map", content)


def _check_model(settings: Json) -> None:
    if settings.get("model"):
        models.check(models.choose(DEVELOPER, settings["model"]))


def record(tx: Tx, actor: Actor, project_id: str, kind: str, /, **payload: Any) -> None:
    log.append(tx, sessions.system(tx, project_id).id, actor, kind, **payload)
