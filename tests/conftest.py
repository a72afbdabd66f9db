import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A bare machine may lack a browser or a server. CI installs them all, so there a skip is a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report
