"""What runs of the tests show: whether a commit broke anything, and whether a criterion is proven."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from handrail.rules.results import SuiteRun
from handrail.rules.text import some

_NOT_TESTS = ("(unfinished run)", "(loading the tests)", "(build)")
"""Failures of a whole run. They hide other results, so being old does not excuse them."""
_UNSEEN = "no test is seen to run any more. Keep the runner, or have the new one write JUnit XML"


def counts(run: SuiteRun) -> str:
    if cannot_start(run):
        return "timed out" if run.timed_out else "could not start"
    if run.runner is None:
        return f"exit status {run.exit_code}"
    if nothing_loads(run):
        return "failed at import or compile time"
    numbers = {"passed": len(run.passed), "failed": len(run.failed), "skipped": len(run.skipped)}
    told = ", ".join(f"{number} {word}" for word, number in numbers.items() if number) or "no test ran"
    return f"{told}, exit status {run.exit_code}" if run.exit_code and run.passed and not run.failed else told


def is_green(run: SuiteRun) -> bool:
    return run.exit_code == 0 and not run.failed and (run.runner is None or bool(run.passed))


def cannot_start(run: SuiteRun) -> bool:
    return not run.started or run.timed_out


def nothing_loads(run: SuiteRun) -> bool:
    return run.load_error and not run.passed


def excused(run: SuiteRun, before: SuiteRun | None) -> list[str]:
    return sorted(set(run.failed).intersection(before.failed if before else ()).difference(_NOT_TESTS))


def new_failures(run: SuiteRun, before: SuiteRun | None) -> list[str]:
    return sorted(set(run.failed).difference(excused(run, before)))


def suite_fault(run: SuiteRun, before: SuiteRun | None, flaky: Collection[str] = ()) -> str | None:
    """Why a run of the whole suite blocks, if it does."""
    if cannot_start(run):
        return f"The tests {counts(run)}."
    if run.runner is None:
        if run.exit_code:
            return f"The test command failed with {counts(run)}."
        return f"The test command succeeds, but {_UNSEEN}." if before and (before.passed or before.failed) else None
    if fresh := [name for name in new_failures(run, before) if name not in flaky]:
        return f"These tests fail: {some(fresh)}."
    if nothing_loads(run) or not (run.passed or run.failed):
        return "No test executed."
    failed_alike = before and before.exit_code == run.exit_code and before.passed and not before.failed
    if run.exit_code and not run.failed and not failed_alike:
        return f"No test failed, but the test command ended with exit status {run.exit_code}."
    return None


def may_be_flaky(run: SuiteRun) -> bool:
    if cannot_start(run) or run.load_error:
        return False
    return bool(run.failed) or (run.runner is None and run.exit_code != 0)


def flaky(first: SuiteRun, second: SuiteRun, before: SuiteRun | None) -> list[str]:
    """The new failures of two runs of one commit, if each passed in the other run and nothing else blocks."""
    one, other = new_failures(first, before), new_failures(second, before)
    if not (set(one) <= set(second.passed) and set(other) <= set(first.passed)) or suite_fault(second, before, other):
        return []
    return ["(the whole run)"] if first.runner is None else sorted({*one, *other})


def for_files(run: SuiteRun, is_named: Callable[[str], bool], present: Collection[str]) -> SuiteRun:
    """Without the failures of other files, which run too where a command lists its own, as in `tape test/*.js`.

    If no test lies in a named file, those are data or the ids name no file, and every failure counts.
    """
    files = {name.partition("::")[0] for name in (*run.passed, *run.failed, *run.skipped)}.intersection(present)
    others = {file for file in files if not is_named(file)}
    if others == files:
        return run
    return replace(run, failed=tuple(name for name in run.failed if name.partition("::")[0] not in others))


def passing_fault(after: SuiteRun) -> str | None:
    # A few tests alone may miss a coverage threshold, which only the exit status shows.
    if not cannot_start(after) and (is_green(after) or (after.passed and not after.failed)):
        return None
    return f"every test that its args select must pass on your commit, and not be skipped, but: {counts(after)}"


@dataclass(frozen=True)
class Shown:
    fault: str | None = None
    tests: Sequence[str] = ()
    """Those that go from failing to passing."""
    weak: bool = False
    """They failed before only because they could not be loaded, so their assertions were never seen to fail."""


def shown_by(before: SuiteRun, after: SuiteRun) -> Shown:
    """For a proof whose run on the new commit passes."""
    is_silent = before.runner is None or cannot_start(before)
    if not before.failed and (before.exit_code == 0 or not is_silent):
        return Shown(f"its tests prove nothing, since they do not fail on your starting commit ({counts(before)})")
    if after.runner is None:
        return Shown(_UNSEEN) if before.passed or before.failed else Shown(weak=not before.started)
    if dodged := sorted(set(before.failed).intersection(after.skipped)):
        return Shown(f"{some(dodged)} failed before and is now skipped")
    gained = sorted(set(after.passed).difference(before.passed, before.skipped))
    if not gained:
        return Shown(f"none of its tests goes from failing to passing (before: {counts(before)})")
    if not before.load_error and set(before.failed).intersection(gained):
        return Shown(tests=gained)
    # No test is known to have failed, so one that is skipped may be the one that matters.
    if skipped := sorted(set(after.skipped).difference(before.skipped)):
        return Shown(f"{some(skipped)} is skipped. Make it run, or select the other tests by name")
    return Shown(tests=gained, weak=True)


def still_holds(tests: Collection[str], passed: Collection[str], run: SuiteRun) -> bool:
    """Whether a proof of `tests`, whose run had `passed`, holds in a later run. A test may have been renamed."""
    if passing_fault(run) or not set(tests).isdisjoint(run.skipped):
        return False
    return set(tests).issubset(run.passed) or len(run.passed) >= len(passed)


def lost_tests(run: SuiteRun, before: SuiteRun) -> list[str]:
    """Tests that ran before, and are now skipped or gone."""
    ran = {*before.passed, *(() if before.load_error else before.failed)}.difference(_NOT_TESTS)
    return sorted(ran.difference(run.passed, run.failed)) if run.runner else []


def born_skipped(run: SuiteRun, before: SuiteRun) -> list[str]:
    return sorted(set(run.skipped).difference(before.passed, before.failed, before.skipped))


def holds_tests(path: str, tests: Collection[str]) -> bool:
    """Whether the id of one of the tests names that file."""
    starts = f"{path}::", f"{path.removesuffix('.py').replace('/', '.')}."
    return any(name.startswith(starts) for name in tests)
