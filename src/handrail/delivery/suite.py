"""Running the project's tests on exact commits, in clean checkouts, and never twice for the same tree."""

import fcntl
import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Self

from handrail.agents import bench
from handrail.delivery.approvals import permit
from handrail.rules import paths, proof
from handrail.rules.messages import Json
from handrail.rules.results import SuiteRun
from handrail.rules.stop import Stop
from handrail.rules.text import fenced, some
from handrail.store.db import snapshot, transaction
from handrail.store.encoding import dumps
from handrail.store.tables import projects, suite_runs
from handrail.store.tx import Row
from handrail.team import execution, repository
from handrail.workspace.runners import run_suite, with_arguments


@dataclass(frozen=True)
class Judged:
    run: SuiteRun
    objection: str | None = None
    earlier: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)

    def to_json(self) -> Json:
        counts = proof.counts(self.run)
        told = f"{counts}; these failed before too: {some(self.earlier)}" if self.earlier else counts
        facts = {"counts": counts, "told": told, "earlier": self.earlier, "flaky": self.flaky}
        return {"command": self.run.command, "runner": self.run.runner, **facts}


class Suite:
    """A context manager. It borrows one of the round's gate checkouts when it first has to run something."""

    def __init__(self, round: Row, job: str, stop: Stop) -> None:
        with snapshot() as tx:
            self.command = execution.command(tx, round, "test_command") or ""
            setup = execution.command(tx, round, "setup_command")
            self._conditions = [self.command, setup, repr(bench.extras(tx.get(projects, round.project_id)))]
        self.clone, self.stop = repository.clone(round.project_id), stop
        self._round, self._job = round, job
        self._held = ExitStack()
        self._bench: bench.Bench | None = None
        self._at: tuple[str, str | None] | None = None
        """The commit in the checkout, and how its set-up failed."""
        self._after_setup: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def run(self, commit: str, args: Sequence[str] = (), *, again: bool = False) -> SuiteRun:
        """A green result serves the whole project. Any other serves this round, so a resumed job repeats nothing."""
        key = self._key(commit, args, again)
        if known := self._recall(key):
            return known
        at, failed_setup = self.prepared(commit, anew=again)
        line = with_arguments(self.command, args)
        if failed_setup:
            run = SuiteRun(line, exit_code=None, started=False, output=failed_setup)
        else:
            at.allow(line)
            run = run_suite(at.sandbox, self.command, args, stop=self.stop, timeout=bench.LONG_COMMAND)
        with transaction() as tx:
            scope = None if proof.is_green(run) else self._round.id
            tx.add(suite_runs, project_id=self._round.project_id, round_id=scope, key=key, run=run.to_json())
        return run

    def known(self, commit: str) -> SuiteRun | None:
        return self._recall(self._key(commit, (), again=False))

    def forget(self, commit: str, args: Sequence[str] = ()) -> None:
        """A run that objects is not reused: its cause may lie outside the tree, and be mended by the next try."""
        keys = tuple(self._key(commit, args, again) for again in (False, True))
        with transaction() as tx:
            tx.delete(suite_runs, round_id=self._round.id, key=keys)

    def judge(self, commit: str, start: str) -> Judged:
        """Failures that `start` already had do not count, nor do those that a second run does not repeat."""
        run, flaky = self.run(commit), []
        if proof.is_green(run) and run.runner:
            return Judged(run)
        before = self.run(start) if run.failed or run.passed else self.known(start)
        fault = proof.suite_fault(run, before)
        if fault and proof.may_be_flaky(run):
            second = self.run(commit, again=True)
            if flaky := proof.flaky(run, second, before):
                run, fault = second, None
        if fault:
            self.forget(commit)
        objection = fault and f"{fault} handrail ran `{run.command}` in a clean checkout:\n{fenced(run.output)}"
        return Judged(run, objection, proof.excused(run, before), flaky)

    def prepared(self, commit: str, *, anew: bool = False) -> tuple[bench.Bench, str | None]:
        """A clean checkout of the commit, set up, and how the set-up failed if it did."""
        is_there = self._at is not None and self._at[0] == commit and not anew
        if is_there and self._bench and self._at and self._bench.checkout.strays() <= self._after_setup:
            return self._bench, self._at[1]
        if self._bench is None:
            self._bench = bench.Bench(
                self._round, self._borrow(), commit, self.stop, partial(permit, self._round, self._job)
            )
            self._held.callback(self._bench.close)
        marker = _marker(self._bench.checkout.path)
        last = marker.read_text()
        marker.write_text("")
        same_packages = bool(last) and not any(paths.is_manifest(c.path) for c in self.clone.changes(last, commit))
        self._bench.move_to(commit, keep_packages=same_packages)
        self._at = commit, self._bench.set_up()
        self._after_setup = self._bench.checkout.strays() if self._bench.has_setup else set()
        marker.write_text("" if self._at[1] else commit)
        return self._bench, self._at[1]

    def make_checkout(self, commit: str) -> None:
        """Ahead of the first gate, which in a large repository would else wait seconds for it."""
        self.clone.checkout(self._borrow(), commit)

    def _borrow(self) -> Path:
        for number in count(1):
            path = bench.place(self._round.project_id, f"gate-{self._round.id}-{number}")
            path.parent.mkdir(parents=True, exist_ok=True)
            with ExitStack() as attempt:
                try:
                    fcntl.flock(attempt.enter_context(_marker(path).open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                self._held.push(attempt.pop_all())
                return path
        raise AssertionError("the numbers never run out")

    def _key(self, commit: str, args: Sequence[str], again: bool) -> str:
        facts = [self._round.project_id, self.clone.tree(commit), self._conditions, list(args), again]
        return hashlib.sha256(dumps(facts).encode()).hexdigest()

    def _recall(self, key: str) -> SuiteRun | None:
        with snapshot() as tx:
            usable = [row for row in tx.find(suite_runs, key=key) if row.round_id in (None, self._round.id)]
        return SuiteRun.from_json(usable[-1].run) if usable else None


def _marker(checkout: Path) -> Path:
    """Locked by the borrower. It names the commit whose packages the checkout holds."""
    return checkout.with_name(f"{checkout.name}.commit")


def remove_checkouts(round: Row) -> None:
    for marker in bench.place(round.project_id, "").glob(f"gate-{round.id}-*.commit"):
        bench.remove(round.project_id, marker.with_suffix(""))
        marker.unlink(missing_ok=True)
