"""A change on its way to the delivery branch: a developer's report, or an ADR or infra pull request."""

from typing import Any

from handrail.rules import plans
from handrail.rules.actors import SYSTEM, Actor
from handrail.rules.errors import Origin, Refusal
from handrail.rules.messages import Json
from handrail.rules.text import clip
from handrail.store import queue
from handrail.store.encoding import now
from handrail.store.tables import actions as actions_table
from handrail.store.tables import agents, rounds, sessions, submissions
from handrail.store.tables import tasks as tasks_table
from handrail.store.tx import Row, Tx
from handrail.team import actions, artifacts, questions, tasks, turns, wakeups


def report(tx: Tx, developer: Row, summary: str, proofs: list[Json]) -> Row:
    task = tasks.by_key(tx, developer.round_id, developer.task)
    named = {proof["criterion"] for proof in proofs}
    if missing := [name for name in task.criteria if name not in named]:
        raise Refusal("invalid", f"proofs has nothing for {', '.join(missing)}. Give args and files, or unproven.")
    known = plans.criteria(artifacts.stories(tx, tx.get(rounds, task.round_id)))
    if task.criteria and (unknown := sorted(named - known.keys())):
        raise Refusal("invalid", f"{', '.join(unknown)} is no criterion. Yours are {', '.join(task.criteria)}.")
    tasks.set_status(tx, task, "in_review")
    return _add(tx, developer, task=task.key, start=task.start, summary=summary, proofs=proofs)


def open_pull_request(tx: Tx, action: Row) -> Row:
    """The effect of a granted `open_adr_pr` or `open_infra_pr`."""
    return _add(tx, tx.get(agents, action.job), action_id=action.id, summary=action.payload["title"])


def _add(tx: Tx, author: Row, **columns: Any) -> Row:
    place = {"project_id": author.project_id, "round_id": author.round_id, "agent_id": author.id}
    submission = tx.insert(submissions, **place, **columns)
    wakeups.wake(tx, submission)
    return submission


def record_gate(tx: Tx, submission: Row, gate: str, passed: bool, summary: str) -> None:
    facts = {"submission_id": submission.id, "commit": submission.commit, "gate": gate, "passed": passed}
    turns.record(tx, tx.get(agents, submission.agent_id), "gate.result", by=SYSTEM, **facts, summary=summary)


def enqueue(tx: Tx, submission: Row) -> None:
    tx.update(submissions, submission.id, status="queued")
    job = queue.merge_queue(submission.round_id)
    questions.withdraw(tx, submission.round_id, job=job)  # a queue that had stopped is tried again
    wakeups.wake(tx, submission, job)


def send_back(tx: Tx, submission: Row, objection: str, *, is_correction: bool = True) -> None:
    """The objection becomes the result of the call that made the submission."""
    tx.update(submissions, submission.id, status="returned", outcome=objection)
    author = tx.get(agents, submission.agent_id)
    if submission.action_id:
        actions.conclude(tx, tx.get(actions_table, submission.action_id), objection)
        turns.settle(tx, author, objection, went_through=False)
        return
    task = tasks.by_key(tx, submission.round_id, submission.task)
    if is_correction and task.corrections >= plans.MAX_CORRECTIONS:
        give_up(tx, submission, "model", f"It still fails after {task.corrections} corrections. {objection}")
        return
    tasks.set_status(tx, task, "working", corrections=task.corrections + is_correction)
    turns.settle(tx, author, objection, went_through=False, steps=0, reminders=0)


def give_up(tx: Tx, submission: Row, origin: Origin, diagnosis: str) -> None:
    if submission.action_id:
        send_back(tx, submission, diagnosis)
        return
    tx.update(submissions, submission.id, status="returned", outcome=diagnosis)
    turns.answer_open_calls(tx, tx.get(agents, submission.agent_id), diagnosis, turns.NOT_RUN)
    tasks.block(tx, tasks.by_key(tx, submission.round_id, submission.task), origin, clip(diagnosis, 3000))


def merge(tx: Tx, submission: Row, tip: str) -> None:
    """Moves the delivery branch to `tip`, which holds the submission."""
    author = tx.get(agents, submission.agent_id)
    if submission.task and author.mail:
        why = "Not merged yet: a person wrote to you meanwhile. Act on the message, then call report_done again."
        send_back(tx, submission, why, is_correction=False)
        return
    tx.update(submissions, submission.id, status="merged")
    tx.update(rounds, submission.round_id, tip=tip)
    if submission.task:
        _merge_task(tx, submission, author)
        return
    action = tx.get(actions_table, submission.action_id)
    actions.conclude(tx, action)
    if action.type == "open_adr_pr":
        content = {"title": action.payload["title"], "body": action.payload["body"]}
        artifacts.write(tx, Actor("agent", author.name), tx.get(sessions, author.session_id), "adr", content)
    turns.settle(tx, author, "Merged into the delivery branch.")


def _merge_task(tx: Tx, submission: Row, author: Row) -> None:
    task = tasks.by_key(tx, submission.round_id, submission.task)
    proofs = submission.gates["proofs"]
    outcomes = {
        name: "proven" if all(p["status"] == "proven" for p in proofs if p["criterion"] == name) else "unproven"
        for name in task.criteria
    }
    withdrawn = {p["criterion"]: "unproven" for p in proofs if p["replaces"] and p["status"] == "unproven"}
    for other in tasks.of_round(tx, task.round_id) if withdrawn else ():
        tx.update(tasks_table, other.id, outcomes={k: withdrawn.get(k, was) for k, was in other.outcomes.items()})
    base = {"base_commit": task.joins["other"]} if task.joins and task.joins["is_base"] else {}
    tx.update(rounds, task.round_id, blocked_in_a_row=0, **base)
    tasks.set_status(tx, task, "merged", outcomes=outcomes, ended=now())
    turns.answer_open_calls(tx, author, "Merged.", "not run: the task is finished.")
    turns.finish(tx, author)
