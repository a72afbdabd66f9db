"""What a reviewer should look at in a commit, beyond what a gate can decide."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase

from handrail.delivery import hooks
from handrail.delivery.suite import Judged, Suite
from handrail.rules import paths, proof
from handrail.rules.messages import Json
from handrail.rules.text import code, some
from handrail.store.tx import Row
from handrail.workspace.git import Change, Clone


def points(suite: Suite, submission: Row, changes: Sequence[Change], tests: Judged, own_paths: list[str]) -> list[str]:
    existing_tests = [change for change in changes if change.status != "added" and paths.is_test(change.path)]
    before = suite.run(submission.start) if existing_tests else suite.known(submission.start)
    rewritten = _with_removed_lines(suite.clone, submission, [c.path for c in existing_tests if c.status == "changed"])
    lists = {
        "Deleted test files": [change.path for change in existing_tests if change.status == "deleted"],
        "Existing tests changed": rewritten,
        "Existing test files added to": [
            c.path for c in existing_tests if c.status == "changed" and c.path not in rewritten
        ],
        "Tests that ran before, and are now skipped or gone": proof.lost_tests(tests.run, before) if before else [],
        "New tests that are skipped": proof.born_skipped(tests.run, before) if before else [],
        "Test runner settings changed": _runner_settings(suite.clone, submission, changes),
        "CI files changed": [change.path for change in changes if paths.is_ci(change.path)],
        "Hook settings changed": [change.path for change in changes if change.path == hooks.CONFIG],
        "Changes outside the task's module": [c.path for c in changes if own_paths and not _inside(c.path, own_paths)],
        "Flaky: failed once, then passed": tests.flaky,
    }
    found = [f"{label}: {some([code(name) for name in names])}." for label, names in lists.items() if names]
    if not changes:
        found.append("The commit changes nothing.")
    if tests.run.runner is None:
        found.append("The test runner is unknown, so only its exit status was read: skipped tests would go unseen.")
    return found


def about_proofs(records: Sequence[Json], changes: Sequence[Change]) -> list[str]:
    def marked(field: str) -> str:
        return some(sorted({record["criterion"] for record in records if record.get(field)}))

    found = [f"{record['criterion']}: {record['told']}" for record in records if record["status"] != "proven"]
    named = {posixpath.normpath(name) for record in records for name in record["files"]}
    sources = [code(change.path) for change in changes if change.path in named and not paths.is_test(change.path)]
    remarks = {
        "The earlier proof of {} no longer holds, and this task replaces it.": marked("replaces"),
        "The tests of {} are flaky.": marked("flaky"),
        "The tests of {} failed before only at import or compile time: check their assertions.": marked("weak"),
        "A proof's files include some that do not look like tests: {}.": some(sources),
    }
    return found + [remark.format(names) for remark, names in remarks.items() if names]


def _with_removed_lines(clone: Clone, submission: Row, changed: list[str]) -> list[str]:
    removed = clone.added_lines(submission.commit, submission.start) if changed else {}
    return [path for path in changed if removed.get(path)]


def _runner_settings(clone: Clone, submission: Row, changes: Sequence[Change]) -> list[str]:
    names = [change.path for change in changes]
    old, new = (clone.read_many(commit, names) for commit in (submission.start, submission.commit))
    return [name for name in names if paths.changes_runner_settings(name, old.get(name, b""), new.get(name, b""))]


def _inside(path: str, patterns: Sequence[str]) -> bool:
    normal = (posixpath.normpath(pattern) for pattern in patterns)
    return any(p == "." or fnmatchcase(path, p) or path == p or path.startswith(f"{p}/") for p in normal)
