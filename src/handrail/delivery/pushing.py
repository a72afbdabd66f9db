"""Putting the delivery branch into the person's repository, or onto a remote."""

from handrail.rules.errors import Failure
from handrail.rules.stop import Stop
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row
from handrail.team import branch, repository
from handrail.workspace import git


def push_locally(round_id: str, stop: Stop) -> None:
    """Shows the branch in a repository on this machine. A remote gets it by `publish_delivery`."""
    with snapshot() as tx:
        round = tx.get(tables.rounds, round_id)
        if round.tip in (round.base_commit, round.pushed):
            return
        location = repository.require(tx, round.project_id).location
    if not git.is_url(location):
        push(branch.ensure_name(round_id, stop), location, stop)
        with transaction() as tx:
            tx.update(tables.rounds, round_id, pushed=round.tip)


def push(round: Row, location: str, stop: Stop) -> None:
    """Only ever forward, so that nobody's commit on the branch is lost."""
    clone, source = repository.clone(round.project_id), repository.source(location)
    theirs = clone.fetch(source, round.branch, stop=stop)
    if theirs and not clone.is_ancestor(theirs, round.tip):
        raise Failure(
            "infra", f"{round.branch} in {location} has commits that this delivery lacks. Revise it to take them in."
        )
    clone.push(source, round.tip, round.branch, expect=theirs, stop=stop)
