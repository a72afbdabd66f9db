"""Checking the set-up."""

import os
import shutil
from collections.abc import Iterator
from importlib.metadata import version
from typing import Literal, NamedTuple

from handrail import config, forges, models
from handrail.rules.actors import Actor
from handrail.rules.errors import Failure, Refusal
from handrail.rules.roster import ROSTER
from handrail.store import chains
from handrail.store.db import database, snapshot
from handrail.team import access
from handrail.workspace import git, sandbox
from handrail.workspace.scanners.programs import installed

Status = Literal["ok", "note", "fail"]
Findings = Iterator[tuple[Status, str]]


class Check(NamedTuple):
    name: str
    status: Status
    detail: str


def setup() -> Iterator[Check]:
    """Takes no actor, since the database that knows them may be what is broken."""
    checks = {
        "git": _git,
        "home": _home,
        "database": _database,
        "config": _config,
        "sandbox": _sandbox,
        "scanners": _scanners,
        "model": _models,
        "forges": _forges,
    }
    for name, check in checks.items():
        yield from (Check(name, *finding) for finding in _caught(check()))


def of_server(actor: Actor) -> list[Check]:
    """The set-up, and the chains of events."""
    with snapshot() as tx:
        access.require_administrator(tx, actor)
    verdict = chains.verify()
    return [*setup(), Check("events", "fail" if verdict.breaks else "ok", str(verdict))]


def _caught(findings: Findings) -> Findings:
    try:
        yield from findings
    except (Failure, Refusal, OSError) as error:
        yield "fail", str(error)


def _git() -> Findings:
    yield "ok", git.check_version()


def _home() -> Findings:
    home = config.home()
    nearest = next(path for path in (home, *home.parents) if os.access(path, os.F_OK))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        yield "ok", f"{home}, {shutil.disk_usage(nearest).free / 1e9:.1f} GB free"
    else:
        yield "fail", f"Cannot write to {home}. Set HANDRAIL_HOME."


def _database() -> Findings:
    opened = database()
    place = opened.url.database if opened.is_sqlite else f"{opened.url.host or 'this machine'}/{opened.url.database}"
    yield "ok", f"{'SQLite' if opened.is_sqlite else 'PostgreSQL'} at {place}"


def _config() -> Findings:
    config.load()
    path = config.home() / "config.toml"
    yield "ok", str(path) if path.exists() else f"Defaults, since there is no {path}"


def _sandbox() -> Findings:
    chosen = sandbox.kind()
    if chosen == "none":
        yield (
            "note",
            "None is in use, so every command asks for approval. Install bubblewrap, or unset HANDRAIL_SANDBOX.",
        )
    else:
        yield "ok", f"{chosen} is in use, and blocked a read, a write and a connection"
    for name, fault in sandbox.survey().items():
        if name != chosen:
            yield "note", f"{name} does not work here: {fault}" if fault else f"{name} works too"
    lack = "" if chosen == "bubblewrap" else ", so tests that start a local server may fail here"
    yield "note", f"Only bubblewrap gives tests a private loopback{lack}."


def _scanners() -> Findings:
    for program in ("ruff", "zizmor"):
        if not os.access(installed(program), os.X_OK):
            raise Failure("infra", f"The scanner {program} cannot run. Install handrail again.")
    yield "ok", ", ".join(f"{name} {version(name)}" for name in ("detect-secrets", "ruff", "zizmor"))
    if not shutil.which("actionlint"):
        yield "note", "actionlint is not on PATH. With it, SecOps also checks the syntax of GitHub workflows."


def _models() -> Findings:
    agents = [*(name for name in ROSTER if name != "secops"), *config.load().agents]
    for choice in dict.fromkeys(map(models.choose, agents)):
        models.check(choice)
        fault = models.trial(choice)
        yield ("fail", fault) if fault else ("ok", f"{choice.name} answered with a tool call")
        if not fault and models.most_cost(choice, 1, 1) is None:
            yield "note", f"{choice.name} has no known price, so its budget counts tokens. config.toml can set one."


def _forges() -> Findings:
    # Any address makes it read the *_URL variables, and refuse one that is malformed.
    forges.find("https://github.com/owner/name")
    sites = {"GITHUB": "https://github.com", "GITLAB": "https://gitlab.com", "GITEA": None}
    tokens = [name for name in sites if os.environ.get(f"{name}_TOKEN", "").strip()]
    for name in tokens:
        if site := os.environ.get(f"{name}_URL", "").strip() or sites[name]:
            yield "ok", f"{name}_TOKEN is set, and goes only to {site}. Its rights are checked when a round starts."
        else:
            yield "fail", f"{name}_TOKEN is set, but goes nowhere. Set {name}_URL."
    if not tokens:
        yield "note", "No token is set. Pull requests need GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN."
