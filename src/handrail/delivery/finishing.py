"""The last check of the final commit, and the delivery."""

from handrail.delivery import proofs, pushing, repairs, report, scheduling
from handrail.delivery.suite import Suite
from handrail.rules.actors import SYSTEM
from handrail.rules.messages import Json
from handrail.rules.stop import Stop
from handrail.rules.text import some
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row
from handrail.team import artifacts, branch, handoffs, repository, rounds, sessions, wakeups
from handrail.workspace import git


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
        repairs.add_repair(round, "Make the final commit hold", "\n".join(["On the final commit:", *faults, todo]))
        return
    pushing.push_locally(round_id, stop)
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


def _take_in_other_commits(round: Row, location: str, stop: Stop) -> bool:
    """Whether someone has added to the branch since it was delivered, which sends the round through another pass."""
    clone = repository.clone(round.project_id)
    theirs = clone.fetch(repository.source(location), round.branch, stop=stop)
    if theirs is None or clone.is_ancestor(theirs, round.tip):
        return False
    merged = clone.combine(round.tip, theirs, f"Merge the commits added to {round.branch}", squash=False)
    if isinstance(merged, git.Conflict):
        repairs.add_join(
            round, theirs, f"the commits added to {round.branch}", f"They conflict in {some(merged.paths)}."
        )
        return True
    clone.keep(f"{round.id}/{merged}", merged)
    with transaction() as tx:
        if tx.get(tables.rounds, round.id).tip == round.tip:
            tx.update(tables.rounds, round.id, tip=merged)
        wakeups.nudge(tx, round.project_id, round.id)
    return True
