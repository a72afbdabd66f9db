"""Trying each task as an unattended round, away from the user's own home."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from handrail import config, jobs, models
from handrail.evaluation.examiner import Examiner, examining
from handrail.evaluation.scores import Attempt
from handrail.evaluation.tasks import Kind, Task
from handrail.rules.errors import Refusal, SetupFailure
from handrail.rules.messages import Json
from handrail.rules.roster import DEVELOPER
from handrail.store import db
from handrail.store.tables import rounds
from handrail.team import execution, questions, starting, users, views

_POLL = 0.05


def attempt_all(tasks: Sequence[Task], options: starting.Options, keep: Path | None = None) -> Iterator[Attempt]:
    """One at a time, since each takes over this process's home. A refused key or model raises `SetupFailure`."""
    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise Refusal("invalid", f"{keep} is not an empty folder. Name a new one for --keep.")
    # Loaded ahead, the provider's library counts toward no attempt's time.
    models.warm(models.choose(DEVELOPER, options.model))
    for task in tasks:
        with examining(task) as examiner:
            flaw = examiner.flaw()
            for kind in task.kinds:
                if flaw:
                    yield Attempt(task.name, kind, "error", flaw)
                    continue
                kept = keep and keep / f"{task.name}-{kind}"
                with nullcontext(kept) if kept else TemporaryDirectory(prefix="handrail-eval-") as folder:
                    attempt, refused = _attempt(examiner, kind, options, Path(folder).resolve())
                yield attempt
                if refused:
                    raise SetupFailure(str(attempt.reason))


def _attempt(examiner: Examiner, kind: Kind, options: starting.Options, folder: Path) -> tuple[Attempt, bool]:
    """Also says whether the provider refused in a way that every later attempt would meet."""
    task, own_home = examiner.task, config.home()
    repository = folder / "repository" / task.name
    if task.start:
        examiner.create_repository(repository)
    options = replace(options, kind="fix" if kind == "fix" else "build", unattended=True)
    options = replace(options, test_command=task.test, setup_command=task.setup)
    with _home(folder / "home"):
        examiner.require_unreadable(own_home)
        began = time.monotonic()
        ended = _run_round(repository, task.request, options)
        spent = ended["usage"] | {"seconds": round(time.monotonic() - began, 1)}
        with db.snapshot() as tx:
            setup = execution.command(tx, tx.get(rounds, ended["id"]), "setup_command")
    if ended["status"] == "delivered":
        fault = examiner.fault(repository, ended["branch"], setup)
        return Attempt(task.name, kind, "wrongly_delivered" if fault else "solved", fault, **spent), False
    for item in ended["waiting"]:
        if item["type"] in questions.HALTS and item["origin"] != "model":
            refused = item["type"] == "setup" and item["agent"] is not None
            return Attempt(task.name, kind, "error", item["text"], **spent), refused
    return Attempt(task.name, kind, "not_delivered", _why_not(ended), **spent), False


def _run_round(repository: Path, request: str, options: starting.Options) -> Json:
    actor = users.administrator()
    round = starting.start_at(actor, str(repository), request, options)
    with jobs.Worker(round.id) as worker:
        while not worker.failure and views.is_busy(round.id):
            time.sleep(_POLL)
        if worker.failure:
            raise worker.failure
    return views.round(actor, round.id)


def _why_not(round: Json) -> str:
    if round["status"] == "over_budget":
        return "The budget ran out."
    blocked = [f"{task['key']}: {task['reason']}" for task in round["tasks"] if task["status"] == "blocked"]
    return "\n".join(blocked or [item["summary"] for item in round["waiting"]]) or str(round["reason"])


@contextmanager
def _home(folder: Path) -> Iterator[None]:
    """An empty home on SQLite, with a copy of the user's config.toml."""
    folder.mkdir(mode=0o700, parents=True)
    if (settings := config.home() / "config.toml").exists():
        shutil.copy(settings, folder)
    before = {name: os.environ.pop(name, None) for name in ("HANDRAIL_HOME", "HANDRAIL_DATABASE_URL")}
    os.environ["HANDRAIL_HOME"] = str(folder)
    try:
        yield
    finally:
        db.close()
        del os.environ["HANDRAIL_HOME"]
        os.environ.update({name: value for name, value in before.items() if value is not None})
