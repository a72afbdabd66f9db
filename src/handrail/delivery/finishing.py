"""The last check of the final commit, and the delivery."""

from handrail.agents import bench
from handrail.delivery import proofs, report, scheduling
from handrail.delivery.suite import Suite
from handrail.rules.actors import SYSTEM
from handrail.rules.errors import Failure
from handrail.rules.messages import Json
from handrail.rules.stop import Stop
from handrail.rules.text import some
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row
from handrail.team import artifacts, branch, handoffs, repository, rounds, sessions, tasks, wakeups
from handrail.workspace import git

_MOST_REPAIRS = 3


def finish(round_id: str, stop: Stop) -> None:
    with snapshot() as tx:
        round = tx.get(tables.rounds, round_id)
        merged = tx.find(tables.submissions, round_id=round_id, status="merged")
        location = repository.require(tx, round.project_id).location
    if not any(submission.task for submission in merged):
        rounds.end(SYSTEM, round_id, "cancelled", "Every task was skipped, so there is nothing to deliver.")
        return
    places = [location] * bool(round.pushed) + [round.publish_to] * bool(round.published)
    if any(_take_in_other_commits(round, place, stop) for place in places):
        return
    with Suite(round, round_id, stop) as suite:
        judged = suite.judge(round.tip, round.base_commit)
        standing = proofs.standing(merged)
        faults = [judged.objection] if judged.objection else proofs.broken(suite, round.tip, judged.run, standing)
    if faults:
        todo = "Mend the code or restore the tests. If a criterion's tests have only moved, give its proof again."
        add_repair(round, "Make the final commit hold", "\n".join(["On the final commit:", *faults, todo]))
        return
    push_locally(round_id, stop)
    _deliver(round, judged.to_json())


def _deliver(checked: Row, tests: Json) -> None:
    with transaction() as tx:
        round = tx.get(tables.rounds, checked.id)
        if round.state != "open" or round.tip != checked.tip or scheduling.standing(tx, round) != "complete":
            return
        tx.update(tables.rounds, round.id, state="delivered")
        handoffs.complete_all(tx, round.id)
        sessions.shut_all(tx, round.id, "chat")
        body = report.compose(tx, tx.get(tables.rounds, round.id), tests)
        content = {"title": branch.title(tx, round), "body": body, "commit": round.tip, "tests": tests}
        artifacts.write(tx, SYSTEM, sessions.of_round(tx, round), "report", content)
        rounds.record(tx, SYSTEM, round, "round.delivered", branch=round.branch, commit=round.tip)
        wakeups.nudge(tx, round.project_id, round.id)


def push_locally(round_id: str, stop: Stop) -> None:
    """Shows the branch in a repository on this machine. A remote gets it by `publish_delivery`."""
    with snapshot() as tx:
        round = tx.get(tables.rounds, round_id)
        if round.tip in (round.base_commit, round.pushed):
            return
        location = repository.require(tx, round.project_id).location
    if not git.is_url(location):
        push(branch.ensure_name(round_id, stop), location, stop)
        with transaction() as tx:
            tx.update(tables.rounds, round_id, pushed=round.tip)


def push(round: Row, location: str, stop: Stop) -> None:
    """Only ever forward, so that nobody's commit on the branch is lost."""
    clone, source = repository.clone(round.project_id), repository.source(location)
    theirs = clone.fetch(source, round.branch, stop=stop)
    if theirs and not clone.is_ancestor(theirs, round.tip):
        raise Failure(
            "infra", f"{round.branch} in {location} has commits that this delivery lacks. Revise it to take them in."
        )
    clone.push(source, round.tip, round.branch, expect=theirs, stop=stop)


def _take_in_other_commits(round: Row, location: str, stop: Stop) -> bool:
    """Whether someone has added to the branch since it was delivered, which sends the round through another pass."""
    clone = repository.clone(round.project_id)
    theirs = clone.fetch(repository.source(location), round.branch, stop=stop)
    if theirs is None or clone.is_ancestor(theirs, round.tip):
        return False
    merged = clone.combine(round.tip, theirs, f"Merge the commits added to {round.branch}", squash=False)
    if isinstance(merged, git.Conflict):
        add_join(round, theirs, f"the commits added to {round.branch}", f"They conflict in {some(merged.paths)}.")
        return True
    clone.keep(f"{round.id}/{merged}", merged)
    with transaction() as tx:
        if tx.get(tables.rounds, round.id).tip == round.tip:
            tx.update(tables.rounds, round.id, tip=merged)
        wakeups.nudge(tx, round.project_id, round.id)
    return True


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


def add_repair(round: Row, title: str, description: str, **columns: object) -> None:
    with transaction() as tx:
        round = tx.get(tables.rounds, round.id)
        if round.state not in rounds.OPEN:
            return
        recent = tasks.of_round(tx, round.id)[-_MOST_REPAIRS:]
        task = tasks.add_follow_up(tx, round, "repair", title, description, **columns)
        if recent[-1].status == "skipped" and recent[-1].kind == "repair":
            tasks.block(tx, task, "code", f"It cannot be delivered without this repair. {description}")
        elif len(recent) == _MOST_REPAIRS and all(earlier.kind == "repair" for earlier in recent):
            tasks.block(tx, task, "model", f"{_MOST_REPAIRS} repairs in a row did not settle it. {description}")
