"""What runs of the tests show: whether a commit broke anything, and whether a criterion is proven."""

from dataclasses import dataclass

from handrail.rules.results import SuiteRun
from handrail.rules.text import some

_NOT_TESTS = ("(unfinished run)", "(loading the tests)", "(build)")
"""Failures of a whole run. They hide other results, so being old does not excuse them."""


def counts(run: SuiteRun) -> str:
    if run.timed_out or not run.started:
        return "timed out" if run.timed_out else "could not start"
    if run.runner is None:
        return f"exit status {run.exit_code}"
    if run.load_error and not run.passed:
        return "failed at import or compile time"
    numbers = {"passed": len(run.passed), "failed": len(run.failed), "skipped": len(run.skipped)}
    return ", ".join(f"{number} {word}" for word, number in numbers.items() if number) or "no test ran"


def is_green(run: SuiteRun) -> bool:
    return run.exit_code == 0 and not run.failed and (run.runner is None or bool(run.passed))


def cannot_start(run: SuiteRun) -> bool:
    return not run.started or run.timed_out


def excused(run: SuiteRun, before: SuiteRun) -> list[str]:
    return sorted(set(run.failed).intersection(before.failed).difference(_NOT_TESTS))


def new_failures(run: SuiteRun, before: SuiteRun) -> list[str]:
    return sorted(set(run.failed).difference(excused(run, before)))


def suite_fault(run: SuiteRun, before: SuiteRun) -> str | None:
    """Why a run that is not green blocks, if it does."""
    if cannot_start(run):
        return f"The tests {counts(run)}."
    if run.runner is None:
        return f"The test command failed with {counts(run)}."
    if fresh := new_failures(run, before):
        return f"These tests fail: {some(fresh)}."
    if not run.passed and not run.failed:
        return "No test executed."
    failed_alike = before.exit_code == run.exit_code and bool(before.passed) and not before.failed
    if not run.failed and not failed_alike:
        return f"No test failed, but the test command ended with exit status {run.exit_code}."
    return None


def may_be_flaky(run: SuiteRun) -> bool:
    return not cannot_start(run) and not run.load_error and (bool(run.failed) or run.runner is None)


def flaky(first: SuiteRun, second: SuiteRun, before: SuiteRun) -> list[str]:
    """The new failures of two runs of one commit, if each of them passed in the other run."""
    if first.runner is None:
        return ["(the whole run)"] if is_green(second) else []
    one, other = new_failures(first, before), new_failures(second, before)
    return sorted({*one, *other}) if set(one) <= set(second.passed) and set(other) <= set(first.passed) else []


def passing_fault(after: SuiteRun) -> str | None:
    if is_green(after) or (after.passed and not after.failed and not cannot_start(after)):
        return None
    return f"its tests must pass on your commit, and not be skipped, but: {counts(after)}"


@dataclass(frozen=True)
class Shown:
    fault: str | None = None
    weak: bool = False
    """It failed before only because it could not be loaded, so its assertions were never seen to fail."""


def shown_by(before: SuiteRun, after: SuiteRun) -> Shown:
    """For a proof whose run on the new commit passes."""
    if before.exit_code == 0 and not before.failed:
        return Shown(f"its tests prove nothing, since they do not fail on your starting commit ({counts(before)})")
    if after.runner is None:
        return Shown(weak=not before.started)
    if dodged := sorted(set(before.failed).intersection(after.skipped)):
        return Shown(f"{some(dodged)} failed before and is now skipped")
    if set(before.failed).intersection(after.passed) and not before.load_error:
        return Shown()
    if before.load_error or cannot_start(before) or before.runner is None or not (before.passed or before.failed):
        return Shown(f"{some(list(after.skipped))} is skipped" if after.skipped else None, weak=True)
    if before.failed and not set(after.passed).issubset(before.passed):
        return Shown(weak=True)
    return Shown(f"none of its tests goes from failing to passing (before: {counts(before)})")


def lost_tests(run: SuiteRun, before: SuiteRun) -> list[str]:
    """Tests that ran before, and are now skipped or gone."""
    ran = {*before.passed, *(() if before.load_error else before.failed)}.difference(_NOT_TESTS)
    return sorted(ran.difference(run.passed, run.failed)) if run.runner else []
