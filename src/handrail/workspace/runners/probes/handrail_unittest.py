"""Reports each result of unittest's text runner, which Django's runner also uses."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from handrail_events import Events, is_free  # type: ignore[import-not-found]

OUTCOMES = {
    "startTest": "running",
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
}
# Holds the report of the outermost run, and how deep in runs the process is.
current: list[Events] = []
runners: list[Any] = []


def attach(unittest: Any) -> None:
    unittest.TestProgram.__init__ = reported(unittest.TestProgram.__init__)
    unittest.TextTestRunner.run = reported(observed(unittest.TextTestRunner.run))


def reported(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **options: Any) -> Any:
        if not is_free():
            return function(*args, **options)
        events = Events("unittest")
        current.append(events)
        try:
            return function(*args, **options)
        except Exception as error:
            # The loader turns only an ImportError into a result, when it is given a module's name.
            if "Start directory is not importable" not in str(error):
                events.result("(loading the tests)", "unloadable", repr(error))
            raise
        except KeyboardInterrupt:
            events.result("(unfinished run)", "failed", "The run was interrupted.")
            raise
        finally:
            current.pop().close()

    return wrapper


def observed(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def wrapper(runner: Any, *args: Any, **options: Any) -> Any:
        if runners or not current:
            return run(runner, *args, **options)
        make_result = runner.resultclass
        runner.resultclass = lambda *args, **options: listening(make_result(*args, **options), current[0])
        runner.failfast = False
        runners.append(runner)
        try:
            return run(runner, *args, **options)
        finally:
            runners.pop().resultclass = make_result

    return wrapper


def listening(result: Any, events: Events) -> Any:
    def relay(method: str, original: Callable[..., Any], test: Any, *details: Any) -> None:
        failures, errors = len(result.failures), len(result.errors)
        original(test, *details)
        # A subtest that does not fail leaves the result to its test.
        if method == "addSubTest" and details[1] is None:
            return
        message = "".join(text for _, text in result.failures[failures:] + result.errors[errors:])
        name, outcome = test.id(), OUTCOMES[method]
        if hasattr(test, "test_case") and name.startswith(test.test_case.id()):
            name = test.test_case.id()
        if name.startswith("unittest.loader."):
            name, outcome = name.split(".", 3)[3], outcome.replace("failed", "unloadable")
        events.result(name, outcome, message)

    for method in OUTCOMES:
        setattr(result, method, functools.partial(relay, method, getattr(result, method)))
    return result
