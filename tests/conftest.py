import os
import signal

import pytest

from handrail.store import db

# The tests start the product many times, and without cached bytecode each start takes seconds longer.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's background job ignores SIGINT, and the product would inherit that in the tests of Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A bare machine may lack a browser or a server. CI installs them all, so there a skip is a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres():
    """One server for all the tests of this process. `postgres.new_database()` gives a URL."""
    from support import postgres

    if postgres.programs() is None:
        pytest.skip("PostgreSQL is not installed")
    with postgres.running() as server:
        yield server


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_database(request):
    """Runs a test on both databases. Each call gives a value for HANDRAIL_DATABASE_URL, which is empty for SQLite."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else lambda: ""


@pytest.fixture
def any_home(new_database, tmp_path, monkeypatch):
    """An empty home for this process, once on each database."""
    monkeypatch.setenv("HANDRAIL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HANDRAIL_DATABASE_URL", new_database())
    yield tmp_path / "home"
    db.close()


@pytest.fixture
def shop(tmp_path):
    """A fresh home and a scripted model: `shop.fix(repo, dev=[...])` runs a whole round in this process."""
    from support.cli import workplace
    from support.inprocess import Shop
    from support.model import script

    with workplace(tmp_path, script()) as model:
        yield Shop(tmp_path, model)


@pytest.fixture(scope="session")
def launcher():
    """Starts the command line as a real process, without the cost of its imports."""
    from support.launcher import Launcher

    with Launcher() as running:
        yield running


@pytest.fixture
def crew(shop):
    """A project with no repository yet, whose operations the test calls itself."""
    from support.crew import Crew

    return Crew(shop.model)
