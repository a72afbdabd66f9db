"""The job that judges one submission: it makes the commit, then runs the gates on it, cheapest first."""

import re
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from handrail import forges, telemetry
from handrail.agents import bench, leftovers
from handrail.delivery import attention, hooks, proofs, secops
from handrail.delivery.approvals import permit, with_permits
from handrail.delivery.suite import Suite
from handrail.rules import paths
from handrail.rules.errors import Failure, Refusal, SetupFailure
from handrail.rules.messages import Json
from handrail.rules.stop import Stop
from handrail.rules.text import counted, headline, slug, some
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row
from handrail.team import branch, execution, repository, reviews, submissions, tasks
from handrail.workspace.git import Change, Clone

_MARKER = re.compile(rb"<{7} |>{7} ")


class Objection(Exception):
    def __init__(self, gate: str, text: str) -> None:
        self.gate, self.text = gate, text


@dataclass
class Record:
    """What the gates have found so far. It is stored as the submission's `gates`."""

    tests: Json = field(default_factory=dict)
    proofs: list[Json] = field(default_factory=list)
    attention: list[str] = field(default_factory=list)
    passed: dict[str, str] = field(default_factory=dict)
    """A line for each gate that has passed."""
    objected: str | None = None
    """The gate that sent it back."""
    findings: dict[str, str] = field(default_factory=dict)
    """Those that SecOps objected to, which can be waived: the place and the rule, by id."""


def advance(submission_id: str, stop: Stop) -> None:
    with snapshot() as tx:
        submission = tx.get(tables.submissions, submission_id)
    if submission.status != "checking":
        return
    try:
        with_permits(submission.round_id, submission_id, partial(_judge, submission_id, stop))
    except Failure as failure:
        if isinstance(failure, SetupFailure):
            raise
        # A gate that cannot run has not passed.
        with transaction() as tx:
            submissions.give_up(tx, submission, failure.origin, f"The gates could not run. {failure.message}")


def _judge(submission_id: str, stop: Stop) -> None:
    with snapshot() as tx:
        submission = tx.get(tables.submissions, submission_id)
    round, record, objection = branch.ensure(submission.round_id, stop), Record(), None
    try:
        submission = submission if submission.commit else _commit(round, submission, stop)
        with telemetry.span("gates", round=round.id, task=submission.task, commit=submission.commit):
            _run_gates(round, submission, record, stop)
    except Objection as raised:
        objection = raised
    except Refusal as refusal:
        objection = Objection("commit", refusal.detail)
    record.objected = objection.gate if objection else None
    with transaction() as tx:
        tx.update(tables.submissions, submission_id, gates=vars(record))
        for gate, summary in record.passed.items():
            submissions.record_gate(tx, submission, gate, True, summary)
        if objection:
            submissions.record_gate(tx, submission, objection.gate, False, headline(objection.text, 300))
            submissions.send_back(tx, submission, objection.text)
        elif submission.task:
            reviews.begin(tx, submission)
        else:
            submissions.enqueue(tx, submission)


def message(title: str) -> str:
    """A commit's message, which a forge reads too."""
    return forges.inert_line(headline(title, 100))


def _commit(round: Row, submission: Row, stop: Stop) -> Row:
    clone = repository.clone(round.project_id)
    with snapshot() as tx:
        task = tasks.by_key(tx, round.id, submission.task) if submission.task else None
        action = tx.get(tables.actions, submission.action_id) if submission.action_id else None
    if task:
        start, commit = submission.start, _work(round, submission, task, stop)
    else:
        start = round.tip
        commit = clone.commit_files(start, _proposed_files(clone, start, action), message(submission.summary))
    clone.keep(f"{round.id}/{commit}", commit)
    with transaction() as tx:
        tx.update(tables.submissions, submission.id, start=start, commit=commit)
        return tx.get(tables.submissions, submission.id)


def _work(round: Row, submission: Row, task: Row, stop: Stop) -> str:
    place, start = bench.task_place(round.project_id, task.id), submission.start
    with closing(bench.Bench(round, place, start, stop, partial(permit, round, submission.id))) as own:
        if edited := own.checkout.submodule_edits(start):
            path, at = next(iter(edited.items()))
            raise Objection(
                "commit",
                f"You changed {some(sorted(edited))}, inside a submodule. That is another repository, so this commit "
                f"cannot hold it. Undo those edits (`git show {at[:12]}:PATH` has the originals, by their paths in "
                f"the submodule), or call report_blocked if {path} has to change.",
            )
        commit = leftovers.work(own.clone, own.checkout, start, message(task.title))
        is_locked = any(paths.is_lock_file(file.name) for file in place.iterdir())
        if is_locked and any(paths.is_manifest(change.path) for change in own.clone.changes(start, commit)):
            # The lock file follows the manifest. The tests gate meets a failure again, and reports it.
            own.set_up()
            commit = leftovers.work(own.clone, own.checkout, start, message(task.title))
        return commit


def _proposed_files(clone: Clone, start: str, action: Row) -> dict[str, bytes]:
    payload = action.payload
    if action.type == "open_infra_pr":
        return {file["path"]: file["content"].encode() for file in payload["files"]}
    numbers = (re.match(r"docs/adr/(\d+)-", path) for path in clone.files(start))
    number = max((int(found[1]) for found in numbers if found), default=0) + 1
    body = payload["body"] if payload["body"].startswith("# ") else f"# {payload['title']}\n\n{payload['body']}"
    return {f"docs/adr/{number:04}-{slug(payload['title'])}.md": f"{body}\n".encode()}


def _run_gates(round: Row, submission: Row, record: Record, stop: Stop) -> None:
    clone = repository.clone(round.project_id)
    added = clone.added_lines(submission.start, submission.commit)
    files = clone.read_many(submission.commit, added)
    if submission.task:
        _no_conflict_markers(added, files)
        changes = clone.changes(submission.start, submission.commit)
        with Suite(round, submission.id, stop) as suite:
            _hooks(suite, submission, changes, record)
            _tests_and_proofs(suite, round, submission, changes, record)
    with telemetry.span("gate secops"):
        scanned = secops.check(clone, round, submission, added, files)
    record.attention += scanned.notes
    record.findings = scanned.objected_to
    if scanned.objection:
        raise Objection("secops", scanned.objection)
    record.passed["secops"] = counted(len(scanned.notes), "note") if scanned.notes else "no findings"


def _no_conflict_markers(added: dict[str, set[int]], files: dict[str, bytes]) -> None:
    def is_marked(path: str) -> bool:
        lines = enumerate(files[path].split(b"\n"), 1)
        return len({line[:1] for number, line in lines if number in added[path] and _MARKER.match(line)}) == 2

    if marked := [path for path, content in files.items() if b"<<<<<<< " in content and is_marked(path)]:
        raise Objection("commit", f"Conflict markers are left in {some(marked)}. Resolve them.")


def _hooks(suite: Suite, submission: Row, changes: list[Change], record: Record) -> None:
    checked = hooks.check(suite, submission, changes)
    if checked.objection:
        raise Objection("hooks", checked.objection)
    record.attention += checked.notes
    if checked.passed:
        record.passed["hooks"] = some(checked.passed)


def _tests_and_proofs(suite: Suite, round: Row, submission: Row, changes: list[Change], record: Record) -> None:
    with snapshot() as tx:
        task = tasks.by_key(tx, round.id, submission.task)
        earlier = proofs.standing(tx.find(tables.submissions, round_id=round.id, status="merged"))
        modules = (execution.module_map_of(tx, round) or {}).get("modules", [])
    with telemetry.span("gate tests"):
        tests = suite.judge(submission.commit, submission.start)
    record.tests = tests.to_json()
    if tests.objection:
        raise Objection("tests", tests.objection)
    record.passed["tests"] = record.tests["told"]
    with telemetry.span("gate proof"):
        records = proofs.check(
            suite, submission, changes, tests, [p for p in earlier if p["criterion"] not in task.criteria]
        )
    if faults := [f"{claim['criterion']}: {claim['fault']}" for claim in records if "fault" in claim]:
        raise Objection("proof", "\n".join(["The proof does not hold.", *faults]))
    own_paths = [path for module in modules if module["name"] == task.module for path in module["paths"]]
    points = attention.points(suite, submission, changes, tests, own_paths if task.kind == "planned" else [])
    record.proofs = records
    record.attention = attention.about_proofs(records, changes) + points + record.attention
    record.passed["proof"] = f"{sum(claim['status'] == 'proven' for claim in records)} of {len(records)} proven"
