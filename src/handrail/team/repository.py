"""A project's repository: its birth or adoption, and handrail's own clone of it."""

from pathlib import Path

from handrail import config, forges
from handrail.rules.actors import SYSTEM, Actor
from handrail.rules.errors import Failure, Refusal
from handrail.rules.offers import why_no_repository
from handrail.store import log
from handrail.store.db import snapshot, transaction
from handrail.store.tables import handoffs, projects, repositories, sessions
from handrail.store.tx import Row, Tx
from handrail.team import access, wakeups
from handrail.team.sessions import system
from handrail.workspace import git

DEFAULT_BRANCH = "main"


def folder(project_id: str) -> Path:
    return config.home() / "projects" / project_id


def clone(project_id: str) -> git.Clone:
    return git.Clone(folder(project_id) / "clone.git")


def source(location: str) -> git.Source:
    forge = forges.find(location) if git.is_url(location) else None
    if forge is None or not forge.has_token:
        return git.Source(location)
    return git.Source(forge.clone_url if location.startswith("http") else location, forge.git_env())


def resolve(named: str) -> tuple[str, bool]:
    """The one spelling of a repository's place, and whether a repository is there."""
    if git.is_url(named):
        return git.without_credentials(named).rstrip("/"), True
    try:
        path = Path(named).expanduser().resolve()
        top = git.locate(path) if path.is_dir() else None
    except (OSError, ValueError, RuntimeError) as error:
        raise Refusal("invalid", f"repository: {named[:200]!r} is not a usable path.") from error
    return (str(git.identity(top)), True) if top else (str(path), False)


def base_branch(place: str, named: str | None) -> str | None:
    """The named branch, else the repository's own. It refuses a repository that cannot be read."""
    there = source(place)
    try:
        if named and there.head(named) is None and there.default_branch() != named:
            raise Refusal("invalid", f"{place} has no branch {named}.")
        return named or there.default_branch()
    except Failure as failure:
        raise Refusal(
            "invalid", f"Cannot read the repository {place}: {' '.join(failure.message.split())}"
        ) from failure


def find(tx: Tx, project_id: str) -> Row | None:
    return tx.last(repositories, project_id=project_id)


def require(tx: Tx, project_id: str) -> Row:
    if found := find(tx, project_id):
        return found
    offers = tx.find(handoffs, project_id=project_id)
    open_sessions = {session.id for session in tx.find(sessions, project_id=project_id, status="open")}
    reason, detail = why_no_repository(
        pending={offer.to_agent for offer in offers if offer.status == "offered" and offer.session_id in open_sessions},
        accepted={offer.to_agent for offer in offers if offer.status in ("accepted", "completed")},
        failure=tx.get(projects, project_id).provision_error or "the cause was not recorded",
        page=f"/projects/{project_id}/repository",
    )
    raise Refusal("no_repository", detail, reason=reason)


def register(tx: Tx, actor: Actor, project_id: str, session_id: str | None, location: str, origin: str) -> Row:
    if found := find(tx, project_id):
        return found
    tx.update(projects, project_id, location=location, provision_error=None)
    session_id = session_id or system(tx, project_id).id
    log.append(tx, session_id, actor, "repository.provisioned", location=location, origin=origin)
    wakeups.nudge_project(tx, project_id)
    return tx.insert(repositories, project_id=project_id, location=location, origin=origin)


def forget(tx: Tx, project_id: str) -> None:
    """Its folder has been deleted, so the next door gives birth to it again."""
    tx.delete(repositories, project_id=project_id)


def provision(actor: Actor, project_id: str, location: str | None = None, *, session_id: str | None = None) -> Row:
    """Gives the project its repository, once, by any of the three doors. `location` replaces the planned place."""
    with snapshot() as tx:
        project = access.fetch(tx, actor, projects, project_id, "maintainer")
        if found := find(tx, project_id):
            return found
        if location:
            access.require_administrator(tx, actor)
    place, exists = resolve(location) if location else (project.location or str(folder(project_id) / "repo"), False)
    with snapshot() as tx:
        require_unclaimed(tx, place, project_id)
    if git.is_url(place):
        base_branch(place, None)  # a mistyped one would be the project's for good
    try:
        if not exists:
            git.create_repository(Path(place), project.base_branch or DEFAULT_BRANCH)
    except Failure as failure:
        with transaction() as tx:
            tx.update(projects, project_id, provision_error=failure.message)
            cause = {"origin": failure.origin, "message": failure.message}
            log.append(tx, session_id or system(tx, project_id).id, SYSTEM, "repository.provision_failed", **cause)
        raise
    with transaction() as tx:
        tx.lock(project_id)
        return register(tx, actor, project_id, session_id, place, "adopted" if exists else "created")


def require_unclaimed(tx: Tx, location: str, project_id: str | None = None) -> None:
    other = tx.last(projects, location=location)
    if other and other.id != project_id:
        raise Refusal("repository_taken", f"{location} already belongs to the project {other.name} ({other.id}).")
