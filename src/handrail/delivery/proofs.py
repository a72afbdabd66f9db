"""The Proof gate: each criterion's tests fail on the starting commit and pass on the new one."""

from collections.abc import Collection, Sequence

from handrail.delivery.suite import Judged, Suite
from handrail.rules import paths, proof
from handrail.rules.messages import Json
from handrail.rules.results import SuiteRun
from handrail.rules.text import code, fenced, some
from handrail.store.tx import Row
from handrail.workspace.git import Change
from handrail.workspace.git.history import tree_path


def check(
    suite: Suite, submission: Row, changes: Sequence[Change], whole: Judged, earlier: Sequence[Json]
) -> list[Json]:
    """One record for each proof, with `fault` if it does not hold.

    `earlier` are other tasks' proofs. Where one no longer holds, a proof of the same criterion `replaces` it, and
    only has to pass: the tests may just have moved. Where it holds, merely repeating it is no fault.
    """
    present, settled = suite.clone.files(submission.commit), {old["criterion"] for old in earlier}
    # All runs on the new commit come first, so that the checkout moves as little as possible.
    records = [_after(suite, submission.commit, claim, present, whole) for claim in submission.proofs]
    for record, _ in records:
        same = [old for old in earlier if old["criterion"] == record["criterion"]]
        record["replaces"] = bool(broken(suite, submission.commit, whole.run, same))
    kept = []
    for record, after in records:
        shown = _before(suite, submission, record, after, changes) if after else {}
        if after and "fault" in shown and record["replaces"]:
            told = f"its tests have moved to {code(after.command)}, where they were not seen to fail"
            shown = {"status": "moved", "tests": after.passed, "told": told}
        adds_nothing = "fault" in shown or record.get("status") == "unproven"
        if not (adds_nothing and record["criterion"] in settled and not record["replaces"]):
            kept.append(record | shown)
    return kept


def _after(
    suite: Suite, commit: str, claim: Json, present: Sequence[str], whole: Judged
) -> tuple[Json, SuiteRun | None]:
    if claim["unproven"].strip():
        return claim | {"status": "unproven", "told": f"unproven, because: {claim['unproven']}"}, None
    if absent := [name for name in claim["files"] if not _covers([name], present)]:
        return claim | {"fault": f"the commit has no {some(absent)}. Give paths from the root, and none ignored"}, None
    after, retried = _passing(suite, commit, claim)
    if fault := proof.passing_fault(after):
        return claim | {"fault": f"{fault}. handrail ran `{after.command}`:\n{fenced(after.output)}"}, None
    is_flaky = retried or not set(whole.flaky).isdisjoint(after.passed or whole.flaky)
    facts = {"command": after.command, "after": proof.counts(after), "passed": after.passed, "flaky": is_flaky}
    return claim | facts, after


def _run(suite: Suite, commit: str, claim: Json, *, again: bool = False) -> SuiteRun:
    run = suite.run(commit, claim["args"], again=again)
    if not run.failed:
        return run
    return proof.for_files(run, lambda file: _covers(claim["files"], [file]), suite.clone.files(commit))


def _passing(suite: Suite, commit: str, claim: Json) -> tuple[SuiteRun, bool]:
    """A run that ought to pass, and whether it is the second try."""
    run = _run(suite, commit, claim)
    if retried := proof.may_be_flaky(run):
        run = _run(suite, commit, claim, again=True)
    if proof.passing_fault(run):
        suite.forget(commit, claim["args"])
    return run, retried


def _covers(names: Collection[str], files: Collection[str]) -> bool:
    """Whether one of the files is named, or lies in a folder that is."""
    named = tuple(f"{path}/" for name in names if (path := tree_path(name)))
    return any(f"{file}/".startswith(named) for file in files)


def _before(suite: Suite, submission: Row, claim: Json, after: SuiteRun, changes: Sequence[Change]) -> Json:
    def with_only(files: Sequence[str], *, again: bool = False) -> tuple[SuiteRun, proof.Shown]:
        run = _run(suite, suite.clone.overlay(submission.start, submission.commit, files), claim, again=again)
        return run, proof.shown_by(run, after)

    files = claim["files"]
    before, shown = with_only(files)
    if not shown.fault and (unnamed := _unnamed_tests(submission, claim, shown, changes)):
        # Leaving out the test's own file, or a fixture, would make any test "fail" before.
        files = [*files, *unnamed]
        fuller = with_only(files)
        before, shown = fuller if fuller[1].fault or shown.weak else (before, shown)
    if not shown.fault and claim["flaky"] and (second := with_only(files, again=True))[1].fault:
        before, shown = second
    if shown.fault:
        hint = "If the change itself lies in those files, declare the criterion unproven."
        return {"fault": f"{shown.fault}. handrail ran `{before.command}` there with only {some(files)} added. {hint}"}
    told = f"{code(after.command)}; before: {proof.counts(before)}; after: {proof.counts(after)}"
    return {"status": "proven", "before": proof.counts(before), "weak": shown.weak, "tests": shown.tests, "told": told}


def _unnamed_tests(submission: Row, claim: Json, shown: proof.Shown, changes: Sequence[Change]) -> list[str]:
    """Changed test files that the proof leaves out. Another proof's new file cannot be why an assertion failed."""
    named = [] if shown.weak or not shown.tests else [name for other in submission.proofs for name in other["files"]]
    return [
        change.path
        for change in changes
        if change.status != "deleted"
        and (paths.is_test(change.path) or proof.holds_tests(change.path, shown.tests))
        and not _covers([*claim["files"], *(named if change.status == "added" else ())], [change.path])
    ]


def standing(merged: Sequence[Row]) -> list[Json]:
    """The proofs that the delivery rests on, each with its `task`."""
    current: list[Json] = []
    for submission in merged:
        records = [record | {"task": submission.task} for record in submission.gates.get("proofs", ())]
        replaced = {record["criterion"] for record in records if record["replaces"]}
        current = [old for old in current if old["criterion"] not in replaced] + records
    return current


def broken(suite: Suite, commit: str, whole: SuiteRun, records: Sequence[Json]) -> list[str]:
    """Why proofs no longer hold on this commit. `whole` spares a run for tests that it shows passing."""
    passing, faults = set(whole.passed), []
    for record in records:
        if record["status"] == "unproven" or (record["passed"] and passing.issuperset(record["passed"])):
            continue
        run, _ = _passing(suite, commit, record)
        if not proof.still_holds(record["tests"], record["passed"], run):
            facts = f"`{run.command}` gave: {record['after']}. It now gives: {proof.counts(run)}"
            faults.append(f"{record['criterion']}: {facts}\n{fenced(run.output)}")
    return faults
