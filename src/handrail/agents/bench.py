"""A checkout with its sandbox and its set-up: where an agent or a gate runs commands."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

from handrail import config
from handrail.agents import leftovers
from handrail.rules import paths
from handrail.rules.messages import Json
from handrail.rules.stop import Stop
from handrail.rules.text import clip
from handrail.store.db import snapshot
from handrail.store.tables import projects
from handrail.store.tx import Row
from handrail.team import execution, repository
from handrail.workspace import git, sandbox
from handrail.workspace.detect import Commands, detect

LONG_COMMAND = 1800
_TASK = "task-"


def place(project_id: str, name: str) -> Path:
    return repository.folder(project_id) / "work" / name


def task_place(project_id: str, task_id: str) -> Path:
    return place(project_id, _TASK + task_id)


def view_place(agent: Row) -> Path:
    return place(agent.project_id, f"view-{agent.id}")


def remove(project_id: str, path: Path) -> None:
    _stamp_file(path).unlink(missing_ok=True)
    leftovers.record_of(path).unlink(missing_ok=True)
    git.Checkout(repository.clone(project_id), path).remove()


def extras(project: Row) -> config.SandboxConfig:
    for key, found in config.load().projects.items():
        as_path = os.path.realpath(os.path.expanduser(key.replace("\0", "")))  # noqa: PTH111 - pathlib raises
        if key in (project.name, project.id, project.location) or as_path == project.location:
            return found
    return config.SandboxConfig()


class Bench:
    def __init__(self, round: Row, path: Path, commit: str, stop: Stop, permit: Callable[[Json], None]) -> None:
        """`permit` returns once a command that needs approval has it."""
        with snapshot() as tx:
            project = tx.get(projects, round.project_id)
            self._setup_command = execution.command(tx, round, "setup_command")
        self.clone = repository.clone(project.id)
        self.checkout = self.clone.checkout(path, commit)
        self._commit, self._stop, self._permit = commit, stop, permit
        self._cache, self._extras = repository.folder(project.id) / "cache", extras(project)
        self.has_setup = False
        """Whether the last `set_up` found a command to run."""
        self._sandbox: sandbox.Sandbox | None = None
        self._files: list[str] | None = None
        self._nested_manifests: list[str] = []
        stamp = _stamp_file(path)
        self._stamp = stamp.read_text() if stamp.exists() else None

    @property
    def sandbox(self) -> sandbox.Sandbox:
        if self._sandbox is None:
            self._cache.mkdir(exist_ok=True)
            readable = [self.clone.path]
            self._sandbox = sandbox.Sandbox(
                self.checkout.path, cache=self._cache, readable=readable, extra=self._extras
            )
        return self._sandbox

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()
        self._sandbox = None

    def move_to(self, commit: str, *, keep_packages: bool) -> None:
        """Exactly that commit's files, with no process or build product left from before."""
        self.close()
        _stamp_file(self.checkout.path).unlink(missing_ok=True)
        self._commit, self._files, self._stamp = commit, None, None
        # In a large repository, listing the files for the set-up takes half as long as writing them.
        with ThreadPoolExecutor(1) as pool:
            listed = pool.submit(self._tracked)
            self.checkout.reset(commit, keep=git.checkout.KEPT if keep_packages else ())
        listed.result()

    def allow(self, command: str, *, network: bool = False) -> None:
        if network or sandbox.kind() == "none":
            self._permit({"command": command, "network": network, "commit": self._commit})

    def set_up(self) -> str | None:
        """Runs the set-up if this checkout has not had it since a manifest last changed. Returns its failure."""
        if self._stamp == self._manifest_stamp():
            return None
        commands = Commands(setup=self._setup_command) if self._setup_command is not None else self._detected()
        self.has_setup = bool(commands.setup)
        failure = self._run_setup(commands) if commands.setup else None
        self._stamp = self._manifest_stamp()
        if not failure and not self._installed_in_home():
            _stamp_file(self.checkout.path).write_text(self._stamp)
        return failure

    def _detected(self) -> Commands:
        box = self.sandbox  # it starts while the names are looked through
        present = [*self._tracked(), *self._top_manifests()]
        return detect(present, lambda name: box.read_bytes(box.root / name))

    def _run_setup(self, commands: Commands) -> str | None:
        self.allow(commands.script)
        is_kept = self.checkout.path.name.startswith(_TASK)
        with leftovers.noted(self.clone, self.checkout, self._commit) if is_kept else nullcontext():
            done = self.sandbox.run(commands.script, timeout=LONG_COMMAND, stop=self._stop)
        if done.exit_code == 0:
            return None
        how = "timed out" if done.timed_out else f"failed with exit status {done.exit_code}"
        return f"The set-up `{commands.setup}` {how}:\n{clip(done.output.strip(), 3000)}"

    def _installed_in_home(self) -> bool:
        """As pip does with no virtual environment. That folder ends with the sandbox, so the next one sets up again."""
        return self._sandbox is not None and any(self._sandbox.home.glob(".local/lib/*/site-packages/*.dist-info"))

    def _tracked(self) -> list[str]:
        if self._files is None:
            self._files = self.clone.files(self._commit)
            self._nested_manifests = [path for path in self._files if "/" in path and paths.is_manifest(path)]
        return self._files

    def _top_manifests(self) -> list[str]:
        return sorted(filter(paths.is_manifest, os.listdir(self.checkout.path)))  # noqa: PTH208 - runs at every step

    def _manifest_stamp(self) -> str:
        self._tracked()
        names = self._top_manifests() + self._nested_manifests
        return ascii([self._setup_command, *((name, _changed_at(self.checkout.path / name)) for name in names)])


def _changed_at(path: Path) -> int | None:
    try:
        return path.lstat().st_mtime_ns
    except (FileNotFoundError, NotADirectoryError):
        return None


def _stamp_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.setup")
