"""Noticing that a delivery was merged or closed outside handrail."""

import logging

from handrail import forges
from handrail.rules.actors import SYSTEM, Actor
from handrail.rules.errors import Failure
from handrail.store.db import snapshot, transaction
from handrail.store.tables import rounds as rounds_table
from handrail.store.tx import Row
from handrail.team import access, repository, rounds

logger = logging.getLogger(__name__)


def pull_request_forge(round: Row) -> forges.Forge | None:
    return forges.find(round.publish_to) if round.pull_number and round.publish_to else None


def glance(actor: Actor, round_id: str) -> None:
    """Before a round is shown: a branch on this machine may have been merged by hand. Workers poll the forges."""
    with snapshot() as tx:
        round = access.fetch(tx, actor, rounds_table, round_id, "viewer")
    if round.state == "delivered" and not round.publish_to:
        notice_quietly(round_id)


def notice_quietly(round_id: str) -> None:
    try:
        notice(round_id)
    except Failure as failure:
        # The merge still waits, and carrying it out meets the same failure where a person sees it.
        logger.warning("Could not check whether %s was merged elsewhere: %s", round_id, failure.message)


def notice(round_id: str) -> None:
    """Settles a delivered round whose fate was decided elsewhere."""
    with snapshot() as tx:
        round = tx.get(rounds_table, round_id)
        if round.state != "delivered":
            return
        location = repository.require(tx, round.project_id).location
    if forge := pull_request_forge(round):
        state = forge.pull(round.pull_number).state
    else:
        state = "merged" if _in_base(round, location) else "open"
    if state == "open":
        return
    with transaction() as tx:
        now = tx.get(rounds_table, round_id)
        if (now.state, now.tip) != (round.state, round.tip):  # it was revised meanwhile
            return
        if state == "merged":
            rounds.end(SYSTEM, round_id, "merged")
        else:
            rounds.end(SYSTEM, round_id, "cancelled", "Its pull request was closed.")


def _in_base(round: Row, location: str) -> bool:
    clone = repository.clone(round.project_id)
    base = clone.fetch(repository.source(location), round.base_branch)
    if base is None or base == round.base_commit:
        return False
    if clone.is_ancestor(round.tip, base):
        return True
    # After a squash or a rebase the commits differ, but merging again would change nothing.
    tree, conflicts = clone.merged_tree(base, round.tip)
    return not conflicts and tree == clone.tree(base)
