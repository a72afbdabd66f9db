"""A round never stalls in silence: when nothing runs and nothing else holds it up, the inbox names the next step."""

from typing import NamedTuple

from handrail.rules.errors import Refusal
from handrail.rules.messages import Json
from handrail.rules.roster import OBSERVERS, PIPELINE, ROSTER
from handrail.store.db import operation
from handrail.store.tables import agents, questions, rounds
from handrail.store.tx import Row, Tx
from handrail.team import artifacts, endings, execution, handoffs, inbox, sessions, wakeups


class Step(NamedTuple):
    type: str
    agent: str | None
    text: str


@operation
def explain(tx: Tx, round_id: str) -> None:
    round = tx.get(rounds, round_id)
    wakeups.forget_next_step(tx, round_id)
    if round.state == "open" or (round.state == "delivered" and execution.approved_plan(tx, round)):
        step = None if _has_work_under_way(tx, round) else _next_step(tx, round)
        if step:
            _show(tx, round, step)


def _has_work_under_way(tx: Tx, round: Row) -> bool:
    return any(agent.name not in OBSERVERS for agent in tx.find(agents, round_id=round.id, status="working"))


def _show(tx: Tx, round: Row, step: Step) -> None:
    """A step that is still the next one keeps its id, which a person may be about to approve."""
    session = sessions.newest_open(tx, round.id)
    place = {"project_id": round.project_id, "round_id": round.id, "session_id": session and session.id}
    if same := tx.last(questions, **place, **step._asdict(), status="withdrawn"):
        tx.update(questions, same.id, status="open")
    else:
        tx.add(questions, **place, **step._asdict())


def _next_step(tx: Tx, round: Row) -> Step | None:
    waiting = [item for item in inbox.of_round(tx, round.id) if not _is_aside(item)]
    was_closed = execution.was_closed(tx, round)
    # No offer or question leads to execution, so none stands in for this step.
    if (was_closed or execution.approved_plan(tx, round)) and not any(item["type"] == "spend" for item in waiting):
        return Step("start_execution", None, _why_not_executing(tx, round, was_closed))
    if waiting:
        return None
    agent = handoffs.furthest(tx, round)
    if agent is None:
        name = _next_owing(tx, round)
        return Step("bring", name, f"Nobody is at work on this round. Bring in {name}.")
    if agent.name == PIPELINE[-1] or endings.owes(tx, agent):
        return Step("message", agent.name, f"{agent.name} waits for a message.")
    if agent.name == "architect":
        return Step("architecture_ready", None, "The module map is written. Confirm that the architecture is ready.")
    following = ROSTER[agent.name].offers_to
    return Step("bring", following, f"{agent.name} is done. Bring in {following}, or reply to ask for changes.")


def _is_aside(item: Json) -> bool:
    """Deciding it does not move the round on."""
    return item["type"] == "parallelize" or item["agent"] in OBSERVERS


def _why_not_executing(tx: Tx, round: Row, was_closed: bool) -> str:
    fact = "The execution session was closed." if was_closed else "The plan is approved."
    try:
        if round.kind == "build":
            execution.check_ready(tx, round.project_id)
    except Refusal as refusal:
        return f"{fact} Execution cannot start. {refusal.detail}"
    return f"{fact} Start execution."


def _next_owing(tx: Tx, round: Row) -> str:
    lacking = (name for name in PIPELINE if not artifacts.newest(tx, round, str(ROSTER[name].writes)))
    return next(lacking, PIPELINE[-1])
