"""The Proof gate: each criterion's tests fail on the starting commit and pass on the new one."""

from collections.abc import Sequence

from handrail.delivery.suite import Suite
from handrail.rules import paths, proof
from handrail.rules.messages import Json
from handrail.rules.results import SuiteRun
from handrail.rules.text import fenced, some
from handrail.store.tx import Row
from handrail.workspace.git import Change
from handrail.workspace.git.history import tree_path


def check(suite: Suite, submission: Row, changes: Sequence[Change], settled: set[str]) -> list[Json]:
    """One record for each proof, with `fault` if it does not hold. Those of `settled` criteria only have to pass."""
    present = suite.clone.files(submission.commit)
    changed_tests = [change.path for change in changes if change.status != "deleted" and paths.is_test(change.path)]
    records = [_after(suite, submission.commit, claim, present) for claim in submission.proofs]
    # All runs on the new commit come first, so that the checkout moves as little as possible.
    for record, after in records:
        if after and record["criterion"] in settled:
            record |= {"status": "moved", "told": f"another task's criterion is now shown by `{after.command}`"}
        elif after:
            record |= _before(suite, submission, record, after, changed_tests)
    return [record for record, _ in records]


def _after(suite: Suite, commit: str, claim: Json, present: Sequence[str]) -> tuple[Json, SuiteRun | None]:
    if claim["unproven"].strip():
        return claim | {"status": "unproven", "told": f"unproven, because: {claim['unproven']}"}, None
    if absent := [name for name in claim["files"] if not _exists(tree_path(name), present)]:
        return claim | {"fault": f"the commit has no {some(absent)}. Give paths from the root, and none ignored"}, None
    after = suite.run(commit, claim["args"])
    if proof.passing_fault(after) and proof.may_be_flaky(after):
        after = suite.run(commit, claim["args"], again=True)
    if fault := proof.passing_fault(after):
        return claim | {"fault": f"{fault}. handrail ran `{after.command}`:\n{fenced(after.output)}"}, None
    return claim | {"command": after.command, "after": proof.counts(after), "passed": after.passed}, after


def _exists(path: str | None, present: Sequence[str]) -> bool:
    return path is not None and (path in present or any(name.startswith(f"{path}/") for name in present))


def _before(suite: Suite, submission: Row, claim: Json, after: SuiteRun, changed_tests: list[str]) -> Json:
    def with_only(files: Sequence[str]) -> SuiteRun:
        return suite.run(suite.clone.overlay(submission.start, submission.commit, files), claim["args"])

    before = with_only(claim["files"])
    shown = proof.shown_by(before, after)
    unnamed = [path for path in changed_tests if not any(_exists(tree_path(name), [path]) for name in claim["files"])]
    if not shown.fault and unnamed and (shown.weak or after.runner is None):
        # Leaving a test's own file out of `files` would make any test "fail" before.
        before = with_only([*claim["files"], *unnamed])
        shown = proof.shown_by(before, after)
    if shown.fault:
        return {"fault": f"{shown.fault}. handrail ran `{before.command}` there with only {some(claim['files'])} added"}
    tests = sorted(set(after.passed).difference(before.passed))
    told = f"`{after.command}`; before: {proof.counts(before)}; after: {proof.counts(after)}"
    return {"status": "proven", "before": proof.counts(before), "weak": shown.weak, "tests": tests, "told": told}


def standing(merged: Sequence[Row]) -> list[Json]:
    """The proofs that the delivery rests on. A later task may have moved one to other tests."""
    current: dict[tuple[str, str], list[Json]] = {}
    for submission in merged:
        for record in submission.gates.get("proofs", ()):
            name = record["criterion"]
            if record["status"] != "moved":
                current.setdefault((name, submission.task), []).append(record)
                continue
            moved = {field: record[field] for field in ("args", "files", "command", "after", "passed")}
            for key in [key for key in current if key[0] == name]:
                current[key] = [old | moved if old["status"] == "proven" else old for old in current[key]]
    return [record for records in current.values() for record in records]


def broken(suite: Suite, commit: str, whole: SuiteRun, records: Sequence[Json]) -> list[str]:
    """Why proofs no longer hold on this commit. `whole` spares a run for tests that it shows passing."""
    passing, faults = set(whole.passed), []
    for record in records:
        if record["status"] != "proven" or (record["passed"] and passing.issuperset(record["passed"])):
            continue
        run = suite.run(commit, record["args"])
        skipped = set(record["tests"]).intersection(run.skipped)
        if proof.passing_fault(run) or skipped:
            faults.append(
                f"{record['criterion']}: `{run.command}` now gives: {proof.counts(run)}\n{fenced(run.output)}"
            )
    return faults
