"""Trying the set-up and the tests on the base, before any developer is paid."""

from pathlib import PurePosixPath

from handrail.delivery.suite import Suite
from handrail.rules import paths, proof
from handrail.rules.actors import SYSTEM
from handrail.rules.errors import SetupFailure
from handrail.rules.stop import Stop
from handrail.rules.text import clip
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row
from handrail.team import branch, execution, repository, rounds
from handrail.workspace.detect import detect

_NOT_CODE = {"", ".md", ".rst", ".txt", ".yml", ".yaml", ".json", ".toml", ".cfg", ".ini", ".png", ".jpg", ".svg"}
_NEXT = "Mend it and run `handrail resume`, which also takes --test and --setup."


def try_base(round_id: str, stop: Stop) -> None:
    round = branch.ensure(round_id, stop, refresh=True)
    files = repository.clone(round.project_id).files(round.base_commit)
    round = _with_test_command(round, files)
    told = "not run, since there is no code yet"
    if any(PurePosixPath(path).suffix not in _NOT_CODE or paths.is_test(path) for path in files):
        with Suite(round, round_id, stop) as suite:
            run = suite.run(round.base_commit)
        if proof.cannot_start(run):
            why = f"`{run.command}` {proof.counts(run)} on the base commit, so no developer was started."
            raise SetupFailure(f"{why} {_NEXT}\n{clip(run.output.strip(), 2000)}")
        told = proof.counts(run)
    branch.ensure_name(round_id, stop)
    with transaction() as tx:
        tx.update(tables.rounds, round_id, tried=True)
        rounds.record(tx, SYSTEM, round, "base.tried", commit=round.base_commit, summary=told)


def _with_test_command(round: Row, files: list[str]) -> Row:
    """A detected command is pinned from the base, so that no task can choose how it is judged."""
    with snapshot() as tx:
        if execution.command(tx, round, "test_command"):
            return round
    clone = repository.clone(round.project_id)
    detected = detect(files, lambda path: clone.read(round.base_commit, path)).test
    if detected is None:
        raise SetupFailure("No test command could be detected. Name one with `handrail resume --test COMMAND`.")
    with transaction() as tx:
        tx.update(tables.rounds, round.id, test_command=detected)
        return tx.get(tables.rounds, round.id)
