"""Findings that a maintainer has told SecOps to let pass in a project."""

from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.text import some
from handrail.store.db import operation, query
from handrail.store.tables import projects, rounds, submissions, tasks
from handrail.store.tx import Tx
from handrail.team import access
from handrail.team.projects import record


@operation
def waive(tx: Tx, actor: Actor, project_id: str, finding_id: str) -> None:
    """From now on SecOps does not object to this finding."""
    project = access.fetch(tx, actor, projects, project_id, "maintainer")
    known = list(_objected_to(tx, project_id))
    if finding_id not in known:
        others = f"It has objected to {some(known)}." if known else "There is nothing to waive."
        raise Refusal("invalid", f"SecOps has not objected to {finding_id[:60]!r} in this project. {others}")
    if finding_id not in project.waived:
        tx.update(projects, project_id, waived=[*project.waived, finding_id])
        record(tx, actor, project_id, "finding.waived", finding_id=finding_id)


@query
def of_project(tx: Tx, actor: Actor, project_id: str) -> dict[str, str]:
    """The place and the rule of each waived finding, by its id."""
    waived = access.fetch(tx, actor, projects, project_id, "viewer").waived
    known = _objected_to(tx, project_id) if waived else {}
    return {id: known[id] for id in waived}


@operation
def withdraw(tx: Tx, actor: Actor, project_id: str, finding_id: str) -> None:
    """SecOps objects to this finding again, in commits that it has not yet judged."""
    project = access.fetch(tx, actor, projects, project_id, "maintainer")
    if finding_id not in project.waived:
        others = f"Waived are {some(project.waived)}." if project.waived else "Nothing is."
        raise Refusal("invalid", f"{finding_id[:60]!r} is not waived in the project {project.name}. {others}")
    tx.update(projects, project_id, waived=[id for id in project.waived if id != finding_id])
    record(tx, actor, project_id, "waiver.withdrawn", finding_id=finding_id)


@query
def blocked_by(tx: Tx, actor: Actor, round_id: str, finding_id: str) -> list[str]:
    """The keys of the blocked tasks in which SecOps objected to it."""
    returned = tx.find(submissions, round_id=access.fetch(tx, actor, rounds, round_id, "viewer").id, status="returned")
    keys = {submission.task for submission in returned if finding_id in submission.gates.get("findings", ())}
    return [task.key for task in tx.find(tasks, round_id=round_id, status="blocked") if task.key in keys]


def _objected_to(tx: Tx, project_id: str) -> dict[str, str]:
    returned = reversed(tx.find(submissions, project_id=project_id, status="returned"))
    return {id: named for submission in returned for id, named in submission.gates.get("findings", {}).items()}
