"""Carrying a round on: after a stop, a failure or a delivery."""

from handrail import models
from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.roster import DEVELOPER, PIPELINE
from handrail.rules.text import checked
from handrail.store.db import operation, snapshot, transaction
from handrail.store.tables import actions as actions_table
from handrail.store.tables import agents, suite_runs
from handrail.store.tables import rounds as rounds_table
from handrail.store.tx import Row, Tx
from handrail.team import (
    access,
    actions,
    conversation,
    decisions,
    execution,
    handoffs,
    inbox,
    outcome,
    questions,
    rounds,
    sessions,
    tasks,
    turns,
    wakeups,
)


def resume(
    actor: Actor,
    round_id: str,
    *,
    test_command: str | None = None,
    setup_command: str | None = None,
    model: str | None = None,
    unattended: bool = False,
) -> Row:
    """Tries again whatever has stopped, with the settings given."""
    given = {"test_command": test_command, "setup_command": setup_command, "model": model}
    changes = {name: value for name, value in given.items() if value is not None}
    if model:
        with snapshot() as tx:
            access.fetch(tx, actor, rounds_table, round_id, "maintainer")
        models.check(models.choose(DEVELOPER, model))
    return _resume(actor, round_id, changes, unattended)


@operation
def _resume(tx: Tx, actor: Actor, round_id: str, changes: dict[str, str], unattended: bool) -> Row:
    round = access.fetch(tx, actor, rounds_table, round_id, "developer")
    if changes or unattended or round.state == "failed":
        access.require(tx, actor, round.project_id, "maintainer")
    # A retrospective or the last push can stop after the round has ended.
    halts = questions.still_open(tx, round_id, type=questions.HALTS)
    if round.state != "failed" and not halts:
        rounds.require_open(round)
    if "test_command" in changes:
        checked("test command", changes["test_command"])
    if changes:
        tx.update(rounds_table, round_id, **changes)
        rounds.record(tx, actor, round, "round.changed", **changes)
    # What failed may have failed for a cause outside the tree, and mended since.
    tx.delete(suite_runs, round_id=round_id)
    if round.state == "failed":
        _reopen(tx, actor, round)
        tx.update(rounds_table, round_id, unattended=False)
    tx.update_where(agents, {"round_id": round_id, "stopped": True}, stopped=False)
    for question in halts:
        inbox.try_again(tx, actor, question)
    if unattended:
        leave_unattended(actor, round_id)
    wakeups.nudge(tx, round.project_id, round_id)
    return tx.get(rounds_table, round_id)


@operation
def leave_unattended(tx: Tx, actor: Actor, round_id: str) -> None:
    round = access.fetch(tx, actor, rounds_table, round_id, "maintainer")
    if not round.unattended:
        tx.update(rounds_table, round_id, unattended=True)
        rounds.record(tx, actor, round, "round.changed", unattended=True)
        wakeups.nudge(tx, round.project_id, round_id)


def _reopen(tx: Tx, actor: Actor, round: Row) -> None:
    if round.kind == "build":
        rounds.require_no_open_build(tx, round.project_id)
    tx.update(rounds_table, round.id, state="open", reason=None, blocked_in_a_row=0)
    if tasks.of_round(tx, round.id):
        execution.open_session(tx, actor, round)
        return
    session = sessions.begin(tx, actor, round.project_id, round.id, "chat")
    # The last one that a handoff brought in goes on, so that no checkpoint is passed unasked.
    reached = {agent.name for agent in tx.find(agents, round_id=round.id)}
    agent = handoffs.bring_in(tx, actor, session, next((n for n in reversed(PIPELINE) if n in reached), PIPELINE[0]))
    if agent.name == "creative" and round.request:
        conversation.tell(tx, actor, agent, round.request)
    else:
        turns.start(tx, agent)


def revise(actor: Actor, round_id: str, request: str | None = None) -> Row:
    """A new task on the delivery's branch, from the request and from what is new on its pull request."""
    with snapshot() as tx:
        round = _delivered(tx, actor, round_id)
    forge = outcome.pull_request_forge(round)
    feedback = forge.feedback(round.pull_number, round.published) if forge else []
    with transaction() as tx:
        round = _delivered(tx, actor, round_id)
        fresh = [remark for remark in feedback if remark.id not in round.feedback_used]
        if request is None and not fresh:
            why = "The pull request has no new comment or failed check. " if forge else ""
            raise Refusal("nothing_to_revise", f"{why}Say what should change.")
        asked = "Address the review of the pull request" if request is None else checked("request", request)
        tx.update(rounds_table, round_id, feedback_used=round.feedback_used + [remark.id for remark in fresh])
        decisions.add_revision(tx, actor, round, "\n\n".join([asked, *(remark.text for remark in fresh)]))
        return tx.get(rounds_table, round_id)


def _delivered(tx: Tx, actor: Actor, round_id: str) -> Row:
    round = access.fetch(tx, actor, rounds_table, round_id, "maintainer")
    if round.state != "delivered":
        hint = " Steer it with a message instead." if round.state == "open" else ""
        raise Refusal("not_delivered", f"Only a delivery can be revised, and this round is {round.state}.{hint}")
    if tx.last(actions_table, round_id=round_id, job=round_id, type="merge_protected", status=actions.GRANTED):
        raise Refusal("not_delivered", "Its merge is approved and under way, so it can no longer be revised.")
    return round
