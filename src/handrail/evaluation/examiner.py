"""The only holder of a task's hidden tests and solution: a clone that no round knows of."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from handrail import config
from handrail.agents.bench import LONG_COMMAND
from handrail.evaluation.tasks import Task
from handrail.rules import proof
from handrail.rules.errors import SetupFailure
from handrail.rules.results import SuiteRun
from handrail.rules.stop import Stop
from handrail.rules.text import clip, some
from handrail.workspace import git, sandbox
from handrail.workspace.detect import detect
from handrail.workspace.runners import run_suite

BASE = "main"


class Examiner:
    def __init__(self, task: Task, folder: Path) -> None:
        self.task, self._folder = task, folder
        self._clone = git.Clone(folder / "clone")
        self._extras = config.load().projects.get(task.name, config.SandboxConfig())
        root = self._clone.empty_root()
        self._start = self._with_files(root, task.start) if task.start else root
        self._hidden = self._with_files(root, task.hidden)

    def flaw(self) -> str | None:
        """Why this task cannot measure anything on this machine."""
        if not proof.is_green(self._reference):
            return f"The hidden tests do not pass with the solution: {_told(self._reference)}"
        if proof.is_green(self._run(self._start, self.task.setup)):
            return "The hidden tests already pass at the start."
        return None

    def create_repository(self, path: Path) -> None:
        """A repository that holds the task's start, and nothing else of it."""
        git.create_repository(path, BASE)
        source = git.Source(str(path))
        root = self._clone.fetch(source, BASE)
        assert root, "a repository is born with a commit"
        start = self._clone.commit(self._clone.tree(self._start), [root], "Add the project")
        self._clone.land(source, start, BASE, expect=root)

    def fault(self, repository: Path, branch: str, setup: str | None) -> str | None:
        """What the hidden tests find wrong with that branch."""
        commit = self._clone.fetch(git.Source(str(repository)), branch)
        if commit is None:
            return f"The repository has no branch {branch}."
        run = self._run(commit, setup)
        if not proof.is_green(run):
            return f"The hidden tests fail: {_told(run)}"
        # Code can skip a test, or end the process with status 0 before it runs.
        if missing := sorted(set(self._reference.passed).difference(run.passed)):
            return f"Hidden tests that pass with the solution did not run: {some(missing)}"
        return None

    def require_unreadable(self, *others: Path) -> None:
        """A sandbox can read the system's folders and the toolchains, and config.toml may open more."""
        folders = (self.task.hidden, self.task.solution, self._clone.path, *filter(Path.is_dir, others))
        (empty := self._folder / "empty").mkdir(exist_ok=True)
        with self._sandbox(empty) as box:
            for folder in folders:
                if box.run(f"ls {shlex.quote(str(folder))} | grep -q .", timeout=60, stop=Stop()).exit_code == 0:
                    raise SetupFailure(
                        f"Agents could read {folder}. Move it out of the system's folders, "
                        "and out of the paths that config.toml opens."
                    )

    @cached_property
    def _reference(self) -> SuiteRun:
        return self._run(self._with_files(self._start, self.task.solution), self.task.setup)

    def _with_files(self, parent: str, folder: Path) -> str:
        with self._checkout(parent) as checkout:
            shutil.copytree(
                folder, checkout.path, symlinks=True, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True
            )
            return checkout.snapshot(parent, f"Add {folder.name}")

    def _run(self, commit: str, setup: str | None) -> SuiteRun:
        # Git lays the hidden files over the commit's, so a link in a delivery cannot lead a write elsewhere.
        commit = self._clone.overlay(commit, self._hidden, self._clone.files(self._hidden))
        if setup is None:
            setup = detect(self._clone.files(commit), lambda path: self._clone.read(commit, path)).setup
        with self._checkout(commit) as checkout, self._sandbox(checkout.path) as box:
            prepared = box.run(setup, timeout=LONG_COMMAND, stop=Stop()) if setup else None
            run = run_suite(box, self.task.hidden_test, stop=Stop(), timeout=LONG_COMMAND)
        if prepared and prepared.exit_code != 0:
            return replace(run, output=f"The set-up `{setup}` failed:\n{clip(prepared.output, 600)}\n{run.output}")
        return run

    @contextmanager
    def _checkout(self, commit: str) -> Iterator[git.Checkout]:
        checkout = self._clone.checkout(self._folder / "work", commit)
        try:
            yield checkout
        finally:
            checkout.remove()

    def _sandbox(self, root: Path) -> sandbox.Sandbox:
        (cache := self._folder / "cache").mkdir(exist_ok=True)
        return sandbox.Sandbox(root, cache=cache, extra=self._extras)


@contextmanager
def examining(task: Task) -> Iterator[Examiner]:
    if sandbox.kind() == "none":
        raise SetupFailure("An evaluation needs a sandbox, to keep its tests hidden. `handrail doctor` says how.")
    with TemporaryDirectory(prefix="handrail-exam-") as folder:
        yield Examiner(task, Path(folder).resolve())


def _told(run: SuiteRun) -> str:
    names = f" ({some(list(run.failed), 5)})" if run.failed else ""
    return f"{proof.counts(run)}{names}.\n{clip(run.output, 1500)}".strip()
