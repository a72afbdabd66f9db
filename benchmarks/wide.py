"""Times the commands, routes and pages that show a round, on a small project and on a very large one.

    uv run python benchmarks/wide.py

Each project gets one real round with a scripted model. The large one has 50,000 files and a 5 MB diff; its one task
is then copied to make 200, and its log is filled up to 100,000 events.
"""

import os
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx

from handrail.store import db, log, tables
from handrail.team import users

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.model import call, script
from support.product import product
from support.replies import TEST, build, report, small_project

SIZES = {"small": (10, 1, 100, 100), "large": (50_000, 200, 100_000, 650_000)}
"""Files, tasks, events and added lines."""
COMMANDS = ("--help", "status", "inbox", "report", "diff", "log", "verify")
ROUTES = ("", "/tasks", "/stories", "/usage", "/report", "/diff")
PAGES = ("/", "/projects/{project}", "/sessions/{session}", "/rounds/{round}", "/rounds/{round}/tasks/T1")


def median_ms(act):
    def once():
        began = time.perf_counter()
        act()
        return 1000 * (time.perf_counter() - began)

    return statistics.median(once() for _ in range(3))


def inflate(round_id, task_count, event_count):
    """Returns the session that holds the events."""
    actor = users.administrator()
    with db.transaction() as tx:
        for table, key in ((tables.tasks, "key"), (tables.submissions, "task"), (tables.agents, "task")):
            for row in tx.find(table, round_id=round_id):
                copy = {name: getattr(row, name) for name in table.c.keys() if name not in ("n", "id")}  # noqa: SIM118
                for number in range(2, task_count + 1):
                    tx.add(table, **copy | {key: f"T{number}"})
        session = tx.last(tables.sessions, round_id=round_id)
        for _ in range(event_count - session.seq):
            log.append(tx, session.id, actor, "user.message", agent="dev-main", text="Some words. " * 10)
    db.close()
    return session.id


def measure(files, task_count, event_count, lines):
    steps = [call("run", command=f"seq {lines} > numbers.txt"), build("hello"), report("hello")]
    with tempfile.TemporaryDirectory() as folder, product(Path(folder), script(dev=steps)) as app:
        repo = small_project(app.folder / "app", {f"data/{n // 200}/{n}.txt": f"{n}\n" for n in range(files)})
        began = time.perf_counter()
        round = app.json("fix", "Add hello", "--repo", repo, "--test", TEST, "--yes")
        assert round["status"] == "delivered", round
        times = {"handrail fix": 1000 * (time.perf_counter() - began)}
        os.environ["HANDRAIL_HOME"] = str(app.home)
        ids = {"round": round["id"], "project": round["project_id"]}
        ids["session"] = inflate(round["id"], task_count, event_count)
        for command in COMMANDS:
            times[f"handrail {command}"] = median_ms(lambda command=command: app.cli(command).check_returncode())
        app.serve()
        browser = httpx.Client(base_url=app.url, cookies={"handrail_session": users.sign_in(app.token)}, timeout=120)
        parts = [f"/parts/rounds/{{round}}/{part}" for part in ("report", "diff")]
        for path in [*(f"/api/rounds/{{round}}{route}" for route in ROUTES), *PAGES, *parts]:
            times[f"GET {path}"] = median_ms(partial(fetch, browser, path.format(**ids)))
        db.close()
    return times


def fetch(browser, path):
    browser.get(path).raise_for_status()


if __name__ == "__main__":
    small, large = (measure(*size) for size in SIZES.values())
    print(f"{'ms':44}{'small':>8}{'large':>8}")
    for name in small:
        print(f"{name:44}{small[name]:8.0f}{large[name]:8.0f}")
