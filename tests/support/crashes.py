"""A whole round that can be killed and carried on, and all that must hold afterwards."""

import contextlib
import os
import signal
import sys
import threading
from collections import Counter
from pathlib import Path

import sqlalchemy as sa

from handrail.store import tables
from support import replies, repos
from support.model import ScriptedModel, call, position, results, script
from support.product import wait_for

_COUNT = "mkdir -p __pycache__; echo x >> __pycache__/count; echo ran-$(wc -l < __pycache__/count)-times"
# How often these are logged depends on how threads interleave.
_VARYING = ("agent.status",)


def team():
    """Two tasks side by side, an ADR, and a command that counts its own runs."""
    steps = replies.team("hello", "bye")
    steps["architect"].append(call("open_adr_pr", title="One file each", body="Each function has a file."))
    steps["T1"].insert(0, call("run", command=_COUNT))
    return script(**steps)


class Site:
    """A home, a scripted model and the processes started there. A context manager."""

    def __init__(self, launcher, folder, answer, database_url=""):
        self.launcher, self.folder, self.children = launcher, folder, []
        self.model = ScriptedModel(answer)
        (folder / "tmp").mkdir(parents=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HANDRAIL_", "OTEL_"))}
        self.env = inherited | self.model.env | {"TMPDIR": str(folder / "tmp")}
        # A version manager's shim would take longer to start than the tests take to run.
        self.env["PATH"] = os.pathsep.join([str(Path(sys.executable).resolve().parent), os.environ["PATH"]])
        self.move_to("home", database_url)

    def __enter__(self):
        self.model.__enter__()
        return self

    def __exit__(self, *raised):
        for child in self.children:
            child.signal(signal.SIGKILL)
            child.wait()
        self.model.__exit__(*raised)

    def move_to(self, name, database_url=""):
        self.home = self.folder / name
        self.env |= {"HANDRAIL_HOME": str(self.home), "HANDRAIL_DATABASE_URL": database_url}
        url = database_url.replace("postgresql:", "postgresql+psycopg:") or f"sqlite:///{self.home}/handrail.db"
        self.engine = sa.create_engine(url, poolclass=sa.NullPool)

    def start(self, *words, **fault):
        self.children.append(self.launcher.start(words, self.folder, self.env, **fault))
        return self.children[-1]

    def run(self, *words, status=0):
        """What it said."""
        child = self.start(*words)
        assert child.wait() == status, f"{words[0]} ended with {child.wait(0.001)}: {child.said()}"
        return child.said()

    def fix(self, *words, **fault):
        app = self.folder / "app"
        app = app if app.exists() else replies.small_project(app)
        return self.start("fix", "Add hello()", "--repo", app, "--test", replies.TEST, *words, **fault)

    def rows(self, table, **match):
        if not self.env["HANDRAIL_DATABASE_URL"] and not (self.home / "handrail.db").exists():
            return []
        with self.engine.connect() as connection:
            if not sa.inspect(connection).has_table(table.name):
                return []
            return connection.execute(table.select().filter_by(**match).order_by(table.c.n)).all()

    def has_delivered(self):
        return bool(self.rows(tables.rounds, state="delivered")) and not self.rows(tables.jobs)

    def positions(self, agent="dev-main"):
        return [position(request) for request in self.model.asked(agent)]

    def assert_tidy(self):
        assert not self.rows(tables.jobs) and not self.rows(tables.workers), "a job or a worker is left"
        reserved = [agent.name for agent in self.rows(tables.agents) if agent.reserved_tokens or agent.reserved_usd]
        assert not reserved, f"reservations are left: {reserved}"
        patterns = "**/*.lock", "*/workers/*", "*/drafts/*", "**/guards/*", "**/.handrail-draft-*"
        left = [str(path.relative_to(self.folder)) for pattern in patterns for path in self.folder.glob(pattern)]
        assert not left, f"files are left: {left}"
        with contextlib.suppress(AssertionError):
            wait_for(lambda: not self._processes(), "the last process to end", 5)
        assert not self._processes(), f"processes are left: {self._processes()}"
        self.run("verify")

    def _processes(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                line = (process / "cmdline").read_text(errors="replace")
                if f"{self.folder}/" in f"{line} {(process / 'cwd').readlink()}/":
                    found.append(line[:200])
        return found


class Round(Site):
    """From the request, through the birth of the repository, to the approved merge."""

    def __init__(self, launcher, folder, database_url=""):
        super().__init__(launcher, folder, team(), database_url)
        self._recorded = []

    def next_command(self):
        """What a person would type now, or None once the round is over."""
        rounds = self.rows(tables.rounds)
        if not rounds:
            return "run", "Two greetings", "--repo", "new", "--yes"
        if self.children[-1].wait() == -signal.SIGKILL:
            return "resume", "--yes"
        if merge := self.rows(tables.actions, type="merge_protected", status="pending"):
            return "approve", merge[0].id
        assert rounds[0].state == "merged", f"the round has stalled: {self.children[-1].said()[-1500:]}"
        return None

    def play(self, kill_at=None, *, random_kills=0, chance=None):
        """Kills at that point of the whole round, or from outside at random instants. Returns the points passed."""
        points = []
        while words := self.next_command():
            assert len(self.children) < 80, f"the round does not end: {self.children[-1].said()[-1500:]}"
            child = self.start(*words, kill_at=kill_at and kill_at - len(points))
            if self.kills < random_kills:
                _kill_sometime(child, chance)
            assert child.wait(120) is not None, f"{words[0]} hangs: {child.said()[-1500:]}"
            points += child.points()
            if child.wait() == -signal.SIGKILL:
                self._recorded.append((len(self.model.requests), self._replies()))
            else:
                assert child.wait() == 0, f"{words[0]} ended with {child.wait()}: {child.said()[-1500:]}"
        return points

    @property
    def kills(self):
        return len(self._recorded)

    def outcome(self):
        """Checks what must hold of any round, and returns what must equal that of a round with no kill."""
        self.assert_tidy()
        for asked, recorded in self._recorded:
            for request in self.model.requests[asked:]:
                who = request["agent"], request["task"]
                assert position(request) >= recorded[who], f"a recorded reply of {who} was paid for again"
        assert "ran-2" not in str([results(request) for request in self.model.requests]), "a command ran twice"
        repository = self.folder / "new"
        assert not repos.git(repository, "status", "--porcelain"), "the working files differ from the merge"
        return {
            "tree": repos.git(repository, "rev-parse", "main^{tree}"),
            "commits": sorted(repos.git(repository, "log", "--all", "--format=%s").splitlines()),
            "replies": self._replies(),
            "calls": sum(agent.calls for agent in self.rows(tables.agents)),
            "events": Counter(event.type for event in self.rows(tables.events) if event.type not in _VARYING),
            "artifacts": Counter(artifact.kind for artifact in self.rows(tables.artifacts)),
            "actions": Counter((action.type, action.status) for action in self.rows(tables.actions)),
            "tasks": [(task.key, task.status, task.corrections) for task in self.rows(tables.tasks)],
            "worktrees": [path.name for path in self.home.glob("projects/*/work/*")],
        }

    def _replies(self):
        who = {agent.id: (agent.name, agent.task) for agent in self.rows(tables.agents)}
        return Counter(who[row.agent_id] for row in self.rows(tables.messages) if row.body["role"] == "assistant")


def _kill_sometime(child, chance):
    """The wait is mostly counted in points, so that the kills spread over the round on a machine of any speed."""
    count = chance.randrange(70)
    wait_for(lambda: child.wait(0.001) is not None or len(child.points()) >= count, "the round to move", 120)
    child.wait(chance.uniform(0.001, 0.05))
    child.signal(signal.SIGKILL)


class Developer:
    """A fix round's script: write the code, then report. The first request for the report waits for `release`."""

    def __init__(self, first_report=None):
        self.reached, self.release = threading.Event(), threading.Event()
        self._first_report = first_report
        self.answer = script(dev=[replies.build("hello"), self._report])

    def _report(self, _request):
        if self.reached.is_set():
            return replies.report("hello")
        self.reached.set()
        self.release.wait(60)
        return self._first_report or replies.report("hello")
