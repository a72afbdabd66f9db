"""The QA gate: its subagents review a commit, and their verdicts become one with no model call."""

from collections import Counter

from handrail.rules import plans
from handrail.rules.actors import SYSTEM, Actor
from handrail.rules.messages import Json
from handrail.store.tables import agents, rounds, sessions
from handrail.store.tables import submissions as submissions_table
from handrail.store.tx import Row, Tx
from handrail.team import artifacts, submissions, tasks, turns

_ATTEMPTS = 2


def begin(tx: Tx, submission: Row) -> None:
    tx.update(submissions_table, submission.id, status="in_review")
    advance(tx, submission.id)


def add_verdict(tx: Tx, reviewer: Row, verdict: Json) -> None:
    submission = tx.get(submissions_table, reviewer.subject)
    others = [given for given in submission.verdicts if given["agent"] != reviewer.name]
    tx.update(submissions_table, submission.id, verdicts=[*others, verdict | {"agent": reviewer.name}])


def advance(tx: Tx, submission_id: str) -> None:
    """Starts the reviews that are missing, or acts on the verdicts once all are in."""
    submission = tx.get(submissions_table, submission_id)
    if submission.status != "in_review":
        return
    session = tx.get(sessions, tx.get(agents, submission.agent_id).session_id)
    given = {verdict["agent"] for verdict in submission.verdicts}
    missing = [name for name in _reviewers(tx, submission) if name not in given]
    reviewers = tx.find(agents, session_id=session.id, subject=submission_id)
    if any(map(turns.in_turn, reviewers)):
        return
    attempts = Counter(reviewer.name for reviewer in reviewers)
    if silent := [name for name in missing if attempts[name] >= _ATTEMPTS]:
        submissions.give_up(tx, submission, "model", f"{silent[0]} gave no verdict in {_ATTEMPTS} reviews.")
    elif missing:
        for name in missing:
            turns.start(tx, turns.spawn(tx, SYSTEM, session, name, task=submission.task, subject=submission_id))
    else:
        _conclude(tx, submission, session)


def _reviewers(tx: Tx, submission: Row) -> list[str]:
    task = tasks.by_key(tx, submission.round_id, submission.task)
    stories = plans.stories_of(task.criteria, artifacts.stories(tx, tx.get(rounds, task.round_id)))
    return ["qa-automation", *(["qa-performance"] if any(story["performance"] for story in stories) else [])]


def _conclude(tx: Tx, submission: Row, session: Row) -> None:
    objections = [verdict for verdict in submission.verdicts if verdict["verdict"] != "approve"]
    summary = " ".join(verdict["summary"] for verdict in objections or submission.verdicts)
    findings = [finding for verdict in objections or submission.verdicts for finding in verdict["findings"]]
    combined = {"verdict": "request_changes" if objections else "approve", "summary": summary, "findings": findings}
    artifacts.write(
        tx, Actor("agent", "qa"), session, "verdict", combined | {"task": submission.task, "commit": submission.commit}
    )
    submissions.record_gate(tx, submission, "qa", not objections, summary)
    if objections:
        submissions.send_back(tx, submission, "\n- ".join([f"QA requests changes: {summary}", *findings]))
    else:
        submissions.enqueue(tx, submission)
