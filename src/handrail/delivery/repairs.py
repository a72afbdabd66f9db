"""Tasks that handrail adds itself: mending the final commit, and merging with commits from elsewhere."""

from handrail.agents import bench
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row
from handrail.team import repository, rounds, tasks

_MOST_REPAIRS = 3


def add_repair(round: Row, title: str, description: str, **columns: object) -> None:
    with transaction() as tx:
        round = tx.get(tables.rounds, round.id)
        if round.state not in rounds.LIVE:
            return
        recent = tasks.of_round(tx, round.id)[-_MOST_REPAIRS:]
        task = tasks.add_follow_up(tx, round, "repair", title, description, **columns)
        if recent[-1].status == "skipped" and recent[-1].kind == "repair":
            tasks.block(tx, task, "code", f"It cannot be delivered without this repair. {description}")
        elif len(recent) == _MOST_REPAIRS and all(earlier.kind == "repair" for earlier in recent):
            tasks.block(tx, task, "model", f"{_MOST_REPAIRS} repairs in a row did not settle it. {description}")


def add_join(round: Row, other: str, name: str, facts: str, *, is_base: bool = False) -> None:
    """A task whose worktree holds the delivery merged onto `other`, conflict markers and all."""
    clone, task_id = repository.clone(round.project_id), _next_join_id(round)
    clone.keep(f"{round.id}/{other}", other)
    remove_unborn_join(round)
    clone.checkout(bench.task_place(round.project_id, task_id), other).rebase(round.tip, other)
    description = (
        f"Your worktree holds the delivery merged with {name}. {facts}\n"
        "Resolve any conflict markers so that both sides keep their meaning, and make the tests pass."
    )
    joins = {"tip": round.tip, "other": other, "is_base": is_base}
    add_repair(round, f"Merge with {name}", description, id=task_id, start=other, joins=joins)


def remove_unborn_join(round: Row) -> None:
    """The worktree that `add_join` had made when a kill, or the round's end, kept it from adding the task."""
    place = bench.task_place(round.project_id, _next_join_id(round))
    if place.exists():
        bench.remove(round.project_id, place)


def _next_join_id(round: Row) -> str:
    """Not random, so that a worktree whose task was never stored can be found."""
    with snapshot() as tx:
        earlier = sum(bool(task.joins) for task in tasks.of_round(tx, round.id))
    return f"tsk_{round.id.partition('_')[2]}{earlier}"
