"""The steps that a round takes by itself, through the operations that a person would use."""

from handrail.rules import policy
from handrail.rules.actors import PACE
from handrail.rules.errors import Refusal
from handrail.rules.roster import ROSTER
from handrail.store.db import operation
from handrail.store.tables import actions as actions_table
from handrail.store.tables import agents
from handrail.store.tables import handoffs as handoffs_table
from handrail.store.tables import rounds as rounds_table
from handrail.store.tx import Row, Tx
from handrail.team import (
    actions,
    architecture,
    artifacts,
    conversation,
    decisions,
    endings,
    execution,
    handoffs,
    questions,
    repository,
    rounds,
    tasks,
    turns,
)

ASSUME = "Nobody can answer in this run: decide, and record the assumption."


def keep_going(round_id: str) -> None:
    while handoff := _take_steps(round_id):
        try:
            handoffs.accept(PACE, handoff.id)
        except Refusal as refusal:
            if refusal.code not in ("handoff_not_offered", "session_closed"):  # a person was quicker
                raise


@operation
def _take_steps(tx: Tx, round_id: str) -> Row | None:
    """Returns a handoff to accept, which cannot happen inside a transaction."""
    round = tx.get(rounds_table, round_id)
    if round.unattended:
        _stand_in_for_the_person(tx, round)
    round = tx.get(rounds_table, round_id)
    if round.kind != "build" or round.state not in rounds.LIVE:
        return None
    _forgive_paid_debts(tx, round)
    architecture.start_appsec_if_due(tx, round)
    if rounds.setting(tx, round, "pace") == "guided" and not round.unattended:
        return None
    if execution.approved_plan(tx, round) and repository.find(tx, round.project_id):
        execution.activate(PACE, round.project_id)
    if tasks.of_round(tx, round_id):
        return None
    return _pass_on(tx, round, "creative") or _pass_on(tx, round, "po") or _bring_the_builders(tx, round)


def _stand_in_for_the_person(tx: Tx, round: Row) -> None:
    """For what was already waiting when the round became unattended."""
    for action in tx.find(actions_table, round_id=round.id, status="pending"):
        effect = policy.unattended_effect(action.type)
        if effect == "allow":
            decisions.approve(PACE, action.id)
        elif effect == "deny":
            decisions.deny(PACE, action.id, actions.UNATTENDED)
    for question in questions.still_open(tx, round.id, type="question"):
        conversation.answer_agent(tx, PACE, question, ASSUME)
    agent = handoffs.furthest(tx, round)
    if agent and not turns.in_turn(agent) and not agent.stopped and endings.owes(tx, agent):
        questions.withdraw(tx, round.id, job=agent.id)
        endings.remind(tx, agent, "")


def _forgive_paid_debts(tx: Tx, round: Row) -> None:
    """A person may supply what an agent stopped short of, such as the module map."""
    for question in questions.still_open(tx, round.id, type="stopped_short"):
        if not endings.owes(tx, agent := tx.get(agents, question.job)):
            questions.withdraw(tx, round.id, id=question.id)
            turns.rest(tx, agent)


def _finished(tx: Tx, round: Row, name: str) -> Row | None:
    """The agent, if it has ended a turn by itself and owes nothing."""
    agent = handoffs.active(tx, round.project_id, name)
    return agent if agent and agent.status == "idle" and not agent.stopped and not endings.owes(tx, agent) else None


def _pass_on(tx: Tx, round: Row, name: str) -> Row | None:
    agent, following = _finished(tx, round, name), str(ROSTER[name].offers_to)
    artifact = artifacts.newest(tx, round, str(ROSTER[name].writes))
    if not agent or not artifact or handoffs.active(tx, round.project_id, following):
        return None
    made = tx.find(handoffs_table, round_id=round.id, session_id=agent.session_id, artifact_id=artifact.id)
    if round.unattended:
        # Nobody is there to accept an offer to someone else.
        made = [offer for offer in made if offer.to_agent == following and offer.status != "superseded"]
    if not made:
        handoffs.offer(PACE, agent.session_id, following, artifact.id, from_agent=name)
    offer = handoffs.pending(tx, round.project_id, following)
    is_a_checkpoint = name == "creative" and not round.unattended
    return offer if offer and offer.artifact_id == artifact.id and not is_a_checkpoint else None


def _bring_the_builders(tx: Tx, round: Row) -> Row | None:
    architect = _finished(tx, round, "architect")
    if not architect or tx.last(agents, round_id=round.id, name="appsec", status=("working", "awaiting_approval")):
        return None
    wanted = [name for name in architecture.BUILDERS if not handoffs.was_rejected(tx, round.id, name)]
    architecture.confirm(PACE, architect.session_id, wanted)
    return next(filter(None, (handoffs.pending(tx, round.project_id, name) for name in wanted)), None)
