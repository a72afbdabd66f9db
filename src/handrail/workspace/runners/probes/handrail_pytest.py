"""A pytest plugin that reports each result, and keeps pytest going after a failure. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest
from handrail_events import Events, is_free  # type: ignore[import-not-found]


def attach(_pytest: Any) -> None:
    if is_free() and "HANDRAIL_PYTEST" in os.environ:
        os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), __name__]))
        os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace(os.environ["HANDRAIL_PYTEST"], "")


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, Any, None]:
    if not is_free():
        yield
        return
    others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name not in ("", __name__)]
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)
    events = Events("pytest")
    early_config.add_cleanup(events.close)
    early_config.pluginmanager.register(Recorder(events))
    loading = yield
    if loading.excinfo:
        events.result(str(getattr(loading.excinfo[1], "path", "conftest.py")), "unloadable", str(loading.excinfo[1]))
        events.add(end=True)


class Recorder:
    def __init__(self, events: Events) -> None:
        self.events = events
        self.root = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        self.root = f"{config.rootdir}/"
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            outcome = "unloadable" if report.failed else "skipped"
            self.events.result(self.root + (report.nodeid or "."), outcome, report.longreprtext)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.events.result(self.root + nodeid, "running")

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = self.root + report.nodeid
        if report.failed:
            self.events.result(name, "failed", report.longreprtext)
        elif hasattr(report, "context"):
            # A subtest that does not fail leaves the result to its test.
            return
        elif report.skipped or hasattr(report, "wasxfail"):
            self.events.result(name, "skipped")
        elif report.passed and report.when == "call":
            self.events.result(name, "passed")

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        self.events.result("(unfinished run)", "failed", str(excinfo.value))
