"""The steps that a round takes by itself, through the operations that a person would use."""

from handrail.rules import policy
from handrail.rules.actors import PACE
from handrail.rules.errors import Refusal
from handrail.rules.roster import ROSTER
from handrail.store.db import operation
from handrail.store.tables import actions as actions_table
from handrail.store.tables import agents
from handrail.store.tables import artifacts as artifacts_table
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
    sessions,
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
    if round.kind != "build" or tx.get(rounds_table, round_id).state != "open":
        return None
    _forgive_paid_debts(tx, round)
    architecture.start_appsec_if_due(tx, round)
    if rounds.setting(tx, round, "pace") == "guided" and not round.unattended:
        return None
    _activate_an_approved_plan(tx, round)
    return _pass_on(tx, round, "creative") or _pass_on(tx, round, "po") or _bring_the_builders(tx, round)


def _stand_in_for_the_person(tx: Tx, round: Row) -> None:
    """For what was already waiting when the round became unattended."""
    for action in tx.find(actions_table, round_id=round.id, status="pending"):
        effect = policy.unattended_effect(action.type)
        if effect == "allow":
            decisions.approve(PACE, action.id)
        elif effect == "deny":
            decisions.deny(PACE, action.id, actions.UNATTENDED)
    for question in questions.still_open(tx, round.id, type=("question", "stopped_short")):
        conversation.answer_agent(tx, PACE, question, ASSUME)


def _forgive_paid_debts(tx: Tx, round: Row) -> None:
    """A person may supply what an agent stopped short of, such as the module map."""
    for question in questions.still_open(tx, round.id, type="stopped_short"):
        if not endings.owes(tx, agent := tx.get(agents, question.job)):
            questions.withdraw(tx, round.id, id=question.id)
            turns.rest(tx, agent)


def _pass_on(tx: Tx, round: Row, name: str) -> Row | None:
    role, agent = ROSTER[name], handoffs.active(tx, round.project_id, name)
    artifact = artifacts.newest(tx, round, str(role.writes))
    if (
        not agent
        or not artifact
        or agent.status != "idle"
        or handoffs.active(tx, round.project_id, str(role.offers_to))
    ):
        return None
    made = [
        offer
        for offer in tx.find(handoffs_table, round_id=round.id, artifact_id=artifact.id)
        if offer.status == "rejected" or handoffs.pending(tx, round.project_id, offer.to_agent)
        if offer.to_agent == role.offers_to or not round.unattended
    ]
    if not made:
        handoffs.offer(PACE, agent.session_id, str(role.offers_to), artifact.id, from_agent=name)
    if name == "creative" and not round.unattended:
        return None
    offer = handoffs.pending(tx, round.project_id, str(role.offers_to))
    carried = offer and offer.artifact_id and tx.get(artifacts_table, offer.artifact_id).kind == role.writes
    return offer if carried else None


def _bring_the_builders(tx: Tx, round: Row) -> Row | None:
    architect, appsec = (
        handoffs.active(tx, round.project_id, "architect"),
        tx.last(agents, round_id=round.id, name="appsec"),
    )
    if not architect or architect.status != "idle" or not artifacts.module_map(tx, round.project_id):
        return None
    if appsec and appsec.status in ("working", "awaiting_approval"):
        return None
    if not handoffs.active(tx, round.project_id, "dev-lead") and not _turned_down(tx, round):
        architecture.confirm(PACE, architect.session_id)
    offers = (handoffs.pending(tx, round.project_id, name) for name in architecture.BUILDERS)
    return next((offer for offer in offers if offer and offer.round_id == round.id and not round.plan_id), None)


def _turned_down(tx: Tx, round: Row) -> bool:
    return tx.last(handoffs_table, round_id=round.id, to_agent="dev-lead", status="rejected") is not None


def _activate_an_approved_plan(tx: Tx, round: Row) -> None:
    plan = actions.newest_plan(tx, round.id)
    is_new = plan and plan.status in actions.GRANTED and plan.payload["artifact_id"] != round.plan_id
    if is_new and repository.find(tx, round.project_id) and sessions.newest_open(tx, round.id):
        execution.activate(PACE, round.project_id)
