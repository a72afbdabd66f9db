"""Trying the set-up and the tests on the base, before any developer is paid."""

import re
from pathlib import PurePosixPath

from handrail.delivery.suite import Suite
from handrail.rules import paths, proof
from handrail.rules.actors import SYSTEM
from handrail.rules.errors import SetupFailure
from handrail.rules.results import SuiteRun
from handrail.rules.stop import Stop
from handrail.rules.text import clip, some
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row
from handrail.team import branch, execution, repository, rounds
from handrail.workspace.detect import declared, detect

_NOT_CODE = {"", ".md", ".rst", ".txt", ".yml", ".yaml", ".json", ".toml", ".cfg", ".ini", ".png", ".jpg", ".svg"}
_MISSING = re.compile(r"""(?:No module named|Cannot find (?:module|package)) ['"]([@\w][\w./-]*)""")
_ABOUT_SETUP = re.compile(r"\b(import|depend|install|packaging|requirements|set-?up|modulenotfound)", re.IGNORECASE)
_NEXT = "Mend it and run `handrail resume`, which also takes --test and --setup."


def try_base(round_id: str, stop: Stop) -> None:
    round = branch.ensure(round_id, stop, refresh=True)
    files = repository.clone(round.project_id).files(round.base_commit)
    round = _with_test_command(round, files)
    told, failing = "not run, since there is no code yet", tuple[str, ...]()
    if any(PurePosixPath(path).suffix not in _NOT_CODE or paths.is_test(path) for path in files):
        with Suite(round, round_id, stop) as suite:
            run = suite.run(round.base_commit)
        if why := _fault(round, run, files):
            raise SetupFailure(f"{why} No developer was started. {_NEXT}\n{clip(run.output.strip(), 2000)}")
        told, failing = proof.counts(run), run.failed[:100]
    branch.ensure_name(round_id, stop)
    with transaction() as tx:
        tx.update(tables.rounds, round_id, tried=True)
        rounds.record(tx, SYSTEM, round, "base.tried", commit=round.base_commit, summary=told, failing=failing)


def _fault(round: Row, run: SuiteRun, files: list[str]) -> str | None:
    """Why the commands are to blame, if they are. What a task can mend is left to it."""
    if run.exit_code is None and not run.timed_out:
        return "The set-up fails on the base commit."
    # Before the first test exists, a runner may refuse a folder or a script that a task will add.
    if proof.cannot_start(run) and (run.exit_code in (None, 126, 127) or any(map(paths.is_test, files))):
        return f"`{run.command}` {proof.counts(run)} on the base commit."
    if not proof.nothing_loads(run) or _ABOUT_SETUP.search(round.request or ""):
        return None
    clone = repository.clone(round.project_id)
    packages = declared(files, lambda path: clone.read(round.base_commit, path))
    missing = sorted(name for name in set(_MISSING.findall(run.output)) if _should_be_there(name, packages, files))
    if missing:
        return f"No test loads on the base commit, because the set-up does not make {some(missing)} importable."
    return None


def _should_be_there(module: str, packages: set[str], files: list[str]) -> bool:
    """It is declared, or is the project's own. Any other may be misspelt, or the very thing to write."""
    name = module.lower().replace("_", "-")
    spellings = {name, f"py{name}", f"python-{name}", name.partition("/")[0]}
    own = tuple(f"/{module.replace('.', '/')}{end}" for end in (".py", "/__init__.py"))
    return any(package.replace("_", "-") in spellings for package in packages) or any(
        f"/{path}".endswith(own) for path in files
    )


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
