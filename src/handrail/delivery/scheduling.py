"""Starting the tasks that can start, and telling when a round's work is over."""

from typing import Literal

from handrail.rules import plans
from handrail.store import tables
from handrail.store.db import operation
from handrail.store.tx import Row, Tx
from handrail.team import rounds, sessions, stopping, tasks

Standing = Literal["under_way", "stuck", "complete"]


@operation
def start_tasks(tx: Tx, round_id: str) -> Standing:
    round, session = tx.get(tables.rounds, round_id), sessions.newest_open(tx, round_id, "execution")
    if round.state != "open" or session is None:
        return "under_way"
    everything = tasks.of_round(tx, round_id)
    if round.blocked_in_a_row < plans.MAX_BLOCKED_IN_A_ROW:
        ready = set(plans.startable(everything, rounds.setting(tx, round, "max_parallel"), round.staffing))
        for task in (task for task in everything if task.key in ready):
            tasks.start(tx, round, session, task)
    return standing(tx, round)


def standing(tx: Tx, round: Row) -> Standing:
    statuses = {task.status for task in tasks.of_round(tx, round.id)}
    if not statuses or statuses.intersection(plans.UNDER_WAY):
        return "under_way"
    if tx.last(tables.submissions, round_id=round.id, status=stopping.IN_FLIGHT):
        return "under_way"
    if not statuses.issubset(plans.SETTLED):
        return "stuck"
    busy = tx.find(tables.agents, round_id=round.id, status=("working", "awaiting_approval"))
    return (
        "under_way"
        if any(agent.session_id != sessions.system(tx, round.project_id).id for agent in busy)
        else "complete"
    )
