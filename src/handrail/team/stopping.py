"""Ending work that is under way, so that nothing of it is left waiting."""

from handrail.rules.actors import Actor
from handrail.rules.roster import OBSERVERS
from handrail.store import queue
from handrail.store.tables import actions as actions_table
from handrail.store.tables import agents, submissions
from handrail.store.tx import Row, Tx
from handrail.team import actions, questions, turns

IN_FLIGHT = ("checking", "in_review", "queued")
_CANCELLED = "cancelled: the turn was stopped before this call finished."


def abandon(tx: Tx, actor: Actor, round_id: str, job: str) -> None:
    queue.revoke(tx, job)
    actions.cancel_pending(tx, actor, round_id=round_id, job=job)
    questions.withdraw(tx, round_id, job=job)


def interrupt(tx: Tx, actor: Actor, agent: Row) -> None:
    """Ends the agent's turn, with its processes, its pending actions and whatever works on its behalf."""
    agent = tx.get(agents, agent.id)
    abandon(tx, actor, agent.round_id, agent.id)
    for submission in tx.find(submissions, round_id=agent.round_id, status=IN_FLIGHT, agent_id=agent.id):
        _drop(tx, actor, submission)
    _interrupt_subordinates(tx, actor, agent)
    if turns.in_turn(agent):
        turns.answer_open_calls(tx, agent, _CANCELLED, _CANCELLED)
        turns.finish(tx, agent)
    else:
        turns.rest(tx, agent)
    # A spend action has no single proposer, and lapses with the last of the team. An observer then asks for its own.
    if agent.waits_on and all(
        other.name in OBSERVERS for other in tx.find(agents, round_id=agent.round_id, waits_on=agent.waits_on)
    ):
        actions.cancel_pending(tx, actor, id=agent.waits_on)


def _drop(tx: Tx, actor: Actor, submission: Row) -> None:
    tx.update(submissions, submission.id, status="dropped")
    abandon(tx, actor, submission.round_id, submission.id)
    _interrupt_subordinates(tx, actor, submission)
    if submission.action_id:
        actions.conclude(tx, tx.get(actions_table, submission.action_id), "Its author's turn was stopped.")


def _interrupt_subordinates(tx: Tx, actor: Actor, owner: Row) -> None:
    for agent in tx.find(agents, round_id=owner.round_id, subject=owner.id):
        interrupt(tx, actor, agent)
