"""From a request to a new round. All that can be refused is checked before the first write."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from handrail import forges, models
from handrail.rules import policy
from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.roster import first_agent
from handrail.rules.text import checked, headline, slug
from handrail.store.db import query, snapshot, transaction
from handrail.store.tables import projects as projects_table
from handrail.store.tables import rounds as rounds_table
from handrail.store.tx import Row, Tx
from handrail.team import (
    access,
    artifacts,
    conversation,
    execution,
    handoffs,
    outcome,
    projects,
    repository,
    rounds,
    sessions,
    tasks,
)
from handrail.workspace import git

_CRITERION = "The request is fulfilled: {}"


@dataclass(frozen=True)
class Options:
    """None leaves a setting to the project."""

    kind: Literal["build", "fix"] = "build"
    unattended: bool = False
    base_branch: str | None = None
    test_command: str | None = None
    setup_command: str | None = None
    pace: policy.Pace | None = None
    max_parallel: int | None = None
    budget_usd: float | None = None
    token_budget: int | None = None
    model: str | None = None
    publish: bool = False
    allow: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        limits = {"budget": self.budget_usd, "token budget": self.token_budget, "number of agents": self.max_parallel}
        for name, value in limits.items():
            if value is not None and not (math.isfinite(value) and 0 < value < 1e15):
                raise Refusal("invalid", f"The {name} must be a number above zero, not {value}.")
        if self.test_command is not None and not self.test_command.strip():
            raise Refusal("invalid", "The test command is empty.")
        for action in self.allow:
            policy.check_rule(policy.Rule(action, "allow"))


class Survey(NamedTuple):
    """What a look at the outside has found for a new round."""

    place: str
    exists: bool
    columns: dict[str, Any]


def start(actor: Actor, project_id: str, request: str, options: Options) -> Row:
    with snapshot() as tx:
        project = _permitted(tx, actor, project_id, options)
        if options.kind == "fix":
            repository.require(tx, project_id)
        exists, trusted = repository.find(tx, project_id) is not None, access.is_administrator(tx, actor)
    issue = forges.parse_issue(request)
    if issue and not trusted and _same_form(issue.repository) != _same_form(project.location or ""):
        raise Refusal("forbidden", "That issue belongs to another repository than this project's.")
    columns = _prepare(
        request, _with_model_of(project, options), project.location, exists, options.base_branch or project.base_branch
    )
    _make_room(project, options)
    with transaction() as tx:
        return _open(tx, actor, _permitted(tx, actor, project_id, options), options, columns)


def start_at(actor: Actor, named: str | None, request: str, options: Options, surveyed: Survey | None = None) -> Row:
    """For the command line: the same repository is the same project, and a new one is a new project."""
    place, exists = surveyed[:2] if surveyed else _place(named, checked("request", request), options)
    with snapshot() as tx:
        access.require_administrator(tx, actor)
        spellings = (place, *((_same_form(place), f"{_same_form(place)}.git") if git.is_url(place) else ()))
        project = tx.last(projects_table, location=spellings)
    options = _with_model_of(project, options) if project else options
    columns = surveyed.columns if surveyed else _prepare(request, options, place, exists, options.base_branch)
    if not options.base_branch and (linked := worktree(named, place)) != place:
        checked_out = git.Source(linked).default_branch()
        columns |= {"base_branch": checked_out, "detached_in": None if checked_out else linked}
    if project:
        _make_room(project, options)
    with transaction() as tx:
        project = tx.last(projects_table, location=spellings)
        if project is None:
            name = _same_form(place).rpartition("/")[2]
            project = projects.add(tx, actor, name, place, exists, base_branch=None if exists else options.base_branch)
        elif exists:
            repository.register(tx, actor, tx.get(projects_table, project.id).id, None, place, "adopted")
        elif repository.find(tx, project.id):
            repository.forget(tx, project.id)
        return _open(tx, actor, tx.get(projects_table, project.id), options, columns)


def survey(named: str | None, request: str, options: Options) -> Survey:
    """Raises what `start_at` would in an empty home, and opens no database."""
    place, exists = _place(named, checked("request", request), options)
    return Survey(place, exists, _prepare(request, options, place, exists, options.base_branch))


@query
def unused_folder(tx: Tx, parent: Path, name: str) -> Path:
    """A place for a new project: nothing is there, and no project expects to be."""
    return _free(parent.resolve(), name, lambda path: tx.last(projects_table, location=str(path)) is not None)


def _free(parent: Path, name: str, is_claimed: Callable[[Path], bool] = lambda _: False) -> Path:
    candidates = (parent / (name if n == 1 else f"{name}-{n}") for n in count(1))
    return next(path for path in candidates if not (path.exists() or path.is_symlink() or is_claimed(path)))


def _permitted(tx: Tx, actor: Actor, project_id: str, options: Options) -> Row:
    if options.budget_usd is not None or options.token_budget is not None:
        return access.fetch(tx, actor, projects_table, project_id, "owner")
    return access.fetch(tx, actor, projects_table, project_id, "developer" if options == Options() else "maintainer")


def _with_model_of(project: Row, options: Options) -> Options:
    return replace(options, model=options.model or project.model)


def _same_form(url: str) -> str:
    return url.rstrip("/").removesuffix(".git")


def _place(named: str | None, request: str, options: Options) -> tuple[str, bool]:
    issue = forges.parse_issue(request)
    place, exists = repository.resolve(named or (issue.repository if issue else "."))
    if exists:
        return place, True
    if options.kind == "fix":
        raise Refusal("invalid", f"There is no git repository at {place}. Name one with --repo.")
    if named is None:
        return str(_free(Path(place), slug(headline(request)))), False
    path = Path(place)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise Refusal(
            "invalid", f"{place} is neither a git repository nor empty. Run `git init` and commit there first."
        )
    return place, False


def _prepare(request: str, options: Options, place: str | None, exists: bool, base: str | None) -> dict[str, Any]:
    """The columns that take a look at the outside."""
    request = checked("request", request)
    models.check(models.choose(first_agent(options.kind), options.model))
    columns: dict[str, Any] = {"base_branch": base}
    publish_to = _publish_to(place, exists, options)
    if publish_to and (forge := forges.find(publish_to)):
        forge.check()
    if place and exists:
        columns["base_branch"] = repository.base_branch(place, base)
    if issue := forges.parse_issue(request):
        source = forges.find(issue.repository)
        assert source, "an issue's URL is only recognised on a forge"
        request, columns["issue"] = source.issue(issue.number), issue.url
    title = headline(request.removeprefix("Issue: ") if issue else request)
    return columns | {"request": request, "title": title, "publish_to": publish_to}


def _publish_to(place: str | None, exists: bool, options: Options) -> str | None:
    if place and git.is_url(place):
        return place
    if not options.publish:
        return None
    origin = git.Source(place).origin_url() if place and exists else None
    if origin is None:
        raise Refusal("invalid", "--publish needs a repository with a remote named origin.")
    return git.without_credentials(origin)


def worktree(named: str | None, place: str) -> str:
    """The working tree that the person started in. All of a repository's trees are one project, at `place`."""
    top = None if git.is_url(place) or git.is_url(named or "") else git.locate(Path(named or ".").expanduser())
    return str(top) if top and str(git.identity(top)) == place else place


def _make_room(project: Row, options: Options) -> None:
    with snapshot() as tx:
        earlier = rounds.open_build(tx, project.id) if options.kind == "build" else None
    if earlier:
        outcome.notice_quietly(earlier.id)


def _open(tx: Tx, actor: Actor, project: Row, options: Options, columns: dict[str, Any]) -> Row:
    given: dict[str, Any] = {name: value for name, value in vars(options).items() if name != "publish"} | {
        "allow": list(options.allow)
    }
    round = rounds.add(tx, actor, project, **given | columns)
    if options.kind == "build":
        session = sessions.begin(tx, actor, project.id, round.id, "chat")
        conversation.tell(tx, actor, handoffs.activate(actor, session.id, "creative"), round.request)
        return round
    session = execution.open_session(tx, actor, round)
    marks = {"description": "", "rules": [], "security": False, "performance": False}
    story = {"key": "S1", "title": round.title, "criteria": [_CRITERION.format(round.title)]} | marks
    stories = artifacts.write(tx, actor, session, "stories", {"stories": [story]})
    tx.update(rounds_table, round.id, stories_id=stories.id)
    tasks.add(tx, round, key="T1", title=round.title, module="main", criteria=["S1.1"])
    return round
