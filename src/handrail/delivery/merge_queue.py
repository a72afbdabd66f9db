"""The job that puts approved submissions on the delivery branch, one at a time and one commit each."""

from functools import partial

from handrail.agents import bench
from handrail.delivery import gates
from handrail.delivery.approvals import with_permits
from handrail.delivery.suite import Suite
from handrail.rules import paths, proof
from handrail.rules.stop import Stop
from handrail.rules.text import some
from handrail.store import queue, tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row
from handrail.team import repository, submissions, tasks
from handrail.workspace.git import Clone, Conflict


def advance(key: str, stop: Stop) -> None:
    round_id = key.removeprefix(queue.merge_queue(""))
    with_permits(round_id, key, partial(_drain, key, round_id, stop))


def _drain(key: str, round_id: str, stop: Stop) -> None:
    while True:
        with snapshot() as tx:
            round = tx.get(tables.rounds, round_id)
            queued = tx.find(tables.submissions, round_id=round_id, status="queued")
            if not queued:
                merged = tx.find(tables.tasks, round_id=round_id, status="merged")
                break
            task = tasks.by_key(tx, round_id, queued[0].task) if queued[0].task else None
        with Suite(round, key, stop) as suite:
            _merge(suite, round, queued[0], task)
    # Last, since a large worktree takes seconds to delete.
    for task in merged:
        if (place := bench.task_place(round.project_id, task.id)).exists():
            bench.remove(round.project_id, place)


def _merge(suite: Suite, round: Row, submission: Row, task: Row | None) -> None:
    merged = _candidate(suite.clone, round, submission, task)
    if isinstance(merged, Conflict):
        _send_back(round, submission, task, f"It conflicts in {some(merged.paths)}.", is_correction=False)
        return
    already_tested = task and suite.clone.tree(merged) == suite.clone.tree(submission.commit)
    if not already_tested and (task or _has_tests(suite, round)):
        judged = suite.judge(merged, round.tip)
        if judged.objection:
            _send_back(round, submission, task, f"With it, your change fails. {judged.objection}")
            return
    suite.clone.keep(f"{round.id}/{merged}", merged)
    with transaction() as tx:
        # A person may have skipped the task or cancelled the round while the tests ran.
        if tx.get(tables.submissions, submission.id).status != "queued":
            return
        if tx.get(tables.rounds, round.id).tip == round.tip:
            submissions.merge(tx, submission, merged)


def _candidate(clone: Clone, round: Row, submission: Row, task: Row | None) -> str | Conflict:
    message = gates.message(task.title if task else submission.summary)
    if task and task.joins:
        parents = dict.fromkeys([task.joins["tip"], task.joins["other"], submission.start])
        joined = clone.commit(clone.tree(submission.commit), list(parents), message)
        return clone.combine(round.tip, joined, message, squash=False)
    if submission.start == round.tip:
        return str(submission.commit)
    return clone.combine(round.tip, submission.commit, message, squash=True)


def _has_tests(suite: Suite, round: Row) -> bool:
    """Tests that cannot start are the base trial's business, and no fault of an ADR or an infra file."""
    exist = bool(suite.command) and any(map(paths.is_test, suite.clone.files(round.tip)))
    return exist and not proof.cannot_start(suite.run(round.tip))


def _send_back(round: Row, submission: Row, task: Row | None, facts: str, *, is_correction: bool = True) -> None:
    text = f"Not merged into the delivery branch{', which has moved' * (submission.start != round.tip)}. {facts}"
    if task:
        checkout = repository.clone(round.project_id).checkout(bench.task_place(round.project_id, task.id), task.start)
        conflicts = checkout.rebase(submission.commit, round.tip)
        todo = (
            "Resolve the conflicts and their markers, keeping what both sides meant" if conflicts else "Make both work"
        )
        text += f"\nhandrail has merged the branch into your worktree. {todo}, then call report_done again."
    with transaction() as tx:
        if task:
            tx.update(tables.tasks, task.id, start=round.tip)
        if tx.get(tables.submissions, submission.id).status == "queued":
            submissions.send_back(tx, submission, text, is_correction=is_correction)
