"""Where a round's delivery branch starts, and what it is called."""

from itertools import count

from handrail.rules.actors import SYSTEM
from handrail.rules.stop import Stop
from handrail.rules.text import slug
from handrail.store.db import snapshot, transaction
from handrail.store.tables import projects
from handrail.store.tables import rounds as rounds_table
from handrail.store.tx import Row, Tx
from handrail.team import repository, rounds, views
from handrail.workspace.git import Conflict


def ensure(round_id: str, stop: Stop, *, refresh: bool = False) -> Row:
    """The round, with a base commit and a tip. `refresh` moves a branch that no task has begun on to today's base."""
    with snapshot() as tx:
        before = tx.get(rounds_table, round_id)
        if before.tip and not refresh:
            return before
        location = repository.require(tx, before.project_id).location
        named = before.base_branch or tx.get(projects, before.project_id).base_branch
    source, clone = repository.source(before.detached_in or location), repository.clone(before.project_id)
    base_branch = None if before.detached_in else named or source.default_branch()
    commit = clone.fetch(source, base_branch, stop=stop) or clone.empty_root()
    tip: str | Conflict = commit
    if before.tip != before.base_commit:
        # It holds ADRs or infra files. If they conflict with the new base, the merge makes a task of that.
        is_current = clone.is_ancestor(commit, before.tip)
        tip = before.tip if is_current else clone.combine(before.tip, commit, f"Merge {base_branch}", squash=False)
    if isinstance(tip, Conflict):
        return before
    clone.keep(f"{round_id}/{tip}", tip)
    with transaction() as tx:
        if tx.get(rounds_table, round_id).tip == before.tip:
            tx.update(rounds_table, round_id, base_branch=base_branch, base_commit=commit, tip=tip)
        return tx.get(rounds_table, round_id)


def title(tx: Tx, round: Row) -> str:
    return views.title(tx, round) or "Changes"


def ensure_name(round_id: str, stop: Stop) -> Row:
    """The round, with a branch name that no other round and none of the person's own branches has."""
    with snapshot() as tx:
        round = tx.get(rounds_table, round_id)
        if round.branch:
            return round
        stem = f"handrail/{slug(title(tx, round))}"
        places = {repository.require(tx, round.project_id).location, round.publish_to} - {None}
    for name in (stem if n == 1 else f"{stem}-{n}" for n in count(1)):
        if any(repository.source(place).head(name, stop) for place in places):
            continue
        with transaction() as tx:
            tx.lock(round.project_id)
            if not tx.last(rounds_table, project_id=round.project_id, branch=name):
                tx.update(rounds_table, round_id, branch=name)
                rounds.record(tx, SYSTEM, round, "branch.named", branch=name)
                return tx.get(rounds_table, round_id)
    raise AssertionError("the names never run out")
