"""The round's own job: whatever comes next, from the pace's steps to the delivery and the tidying up."""

from functools import partial

from handrail.delivery import approvals, cleanup, finishing, pushing, scheduling, shipping, trial
from handrail.delivery.suite import Suite
from handrail.rules.actors import SYSTEM
from handrail.rules.stop import Stop
from handrail.rules.text import headline
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row
from handrail.team import branch, idle, pace, questions, rounds, sessions, tasks


def advance(round_id: str, stop: Stop) -> None:
    pace.keep_going(round_id)
    with snapshot() as tx:
        halted = questions.still_open(tx, round_id, job=round_id, type=questions.HALTS)
    if not halted:
        approvals.with_permits(round_id, round_id, partial(_proceed, round_id, stop))
    idle.explain(round_id)


def _proceed(round_id: str, stop: Stop) -> None:
    with snapshot() as tx:
        round = tx.get(tables.rounds, round_id)
        executing = sessions.newest_open(tx, round_id, "execution") and tx.last(tables.tasks, round_id=round_id)
    if round.state == "open" and executing:
        _execute(round, stop)
    elif round.state == "delivered":
        try:
            shipping.advance(round, stop)
        finally:
            cleanup.tidy(round)
    elif round.state != "open":
        cleanup.tidy(round)
        if round.state != "merged":
            pushing.push_locally(round_id, stop)


def _execute(round: Row, stop: Stop) -> None:
    if not round.tried:
        trial.try_base(round.id, stop)
    match scheduling.start_tasks(round.id):
        case "under_way" if not round.tried:
            round = branch.ensure(round.id, stop)
            with Suite(round, round.id, stop) as suite:
                suite.make_checkout(round.tip)
        case "complete":
            finishing.finish(round.id, stop)
        case "stuck" if round.unattended:
            pushing.push_locally(round.id, stop)
            _fail(round)


def _fail(round: Row) -> None:
    with transaction() as tx:
        if scheduling.standing(tx, tx.get(tables.rounds, round.id)) == "stuck":
            blocked = [task for task in tasks.of_round(tx, round.id) if task.status == "blocked"]
            why = " ".join(f"{task.key} is blocked: {headline(task.reason, 300)}" for task in blocked)
            rounds.end(SYSTEM, round.id, "failed", f"{why} `handrail resume` tries again.".strip())
