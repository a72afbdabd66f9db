"""A round never stalls in silence: when nothing runs and nothing waits, the inbox names the next step."""

from handrail.rules.errors import Refusal
from handrail.rules.roster import ROSTER
from handrail.store.db import operation
from handrail.store.tables import agents, questions, rounds
from handrail.store.tx import Row, Tx
from handrail.team import actions, artifacts, endings, execution, handoffs, inbox, sessions, tasks, turns

_PIPELINE = [name for name, role in ROSTER.items() if role.owes]


@operation
def explain(tx: Tx, round_id: str) -> None:
    round = tx.get(rounds, round_id)
    if round.state != "open" or any(map(turns.in_turn, tx.find(agents, round_id=round_id))):
        return
    if not inbox.of_round(tx, round_id):
        kind, agent, text = _next_step(tx, round)
        session = sessions.newest_open(tx, round_id)
        place = {"project_id": round.project_id, "round_id": round_id, "session_id": session and session.id}
        tx.add(questions, **place, type=kind, agent=agent, text=text)


def _next_step(tx: Tx, round: Row) -> tuple[str, str | None, str]:
    plan = actions.newest_plan(tx, round.id)
    if tasks.of_round(tx, round.id) and not sessions.newest_open(tx, round.id, "execution"):
        return "start_execution", None, "The execution session was closed. Start execution again to go on."
    if plan and plan.status in actions.GRANTED:
        try:
            execution.check_ready(tx, round.project_id)
        except Refusal as refusal:
            return "start_execution", None, f"The plan is approved, but execution cannot start. {refusal.detail}"
        return "start_execution", None, "The plan is approved. Start execution."
    present = [agent for name in _PIPELINE if (agent := handoffs.active(tx, round.project_id, name))]
    if not present:
        name = next_owing(tx, round)
        return "bring", name, f"Nobody is at work on this round. Bring in {name}."
    last = present[-1]
    if last.name == _PIPELINE[-1] or endings.owes(tx, last):
        return "message", last.name, f"{last.name} waits for a message."
    if last.name == "architect":
        return "architecture_ready", None, "The module map is written. Confirm that the architecture is ready."
    following = _PIPELINE[_PIPELINE.index(last.name) + 1]
    return "bring", following, f"{last.name} is done. Bring in {following}, or reply to ask for changes."


def next_owing(tx: Tx, round: Row) -> str:
    """The first agent of the pipeline whose artifact the round lacks."""
    lacking = (name for name in _PIPELINE if not artifacts.newest(tx, round, str(ROSTER[name].writes)))
    return next(lacking, _PIPELINE[-1])
