"""Checking the set-up."""

import os
import shutil
from collections.abc import Callable, Iterator
from typing import Literal

from handrail.cli.options import AsJson
from handrail.cli.output import one_line, show, write
from handrail.rules.errors import Failure, Refusal

Findings = Iterator[tuple[Literal["ok", "note", "fail"], str]]


def doctor(as_json: AsJson = False) -> int:
    """Check the set-up. Makes one small request to each model."""
    checks: dict[str, Callable[[], Findings]] = {
        "git": _git,
        "home": _home,
        "database": _database,
        "config": _config,
        "sandbox": _sandbox,
        "scanners": _scanners,
        "model": _models,
        "forges": _forges,
    }
    found = []
    for name, check in checks.items():
        for status, detail in _caught(check):
            found.append({"name": name, "status": status, "detail": one_line(detail)})
            if not as_json:
                write(f"{status:<5} {name:<9} {one_line(detail)}")
    ready = all(each["status"] != "fail" for each in found)
    show({"ok": ready, "checks": found}, "\nReady." if ready else "\nMend what failed, then run this again.", as_json)
    return 0 if ready else 2


def _caught(check: Callable[[], Findings]) -> Findings:
    try:
        yield from check()
    except (Failure, Refusal, OSError) as error:
        yield "fail", str(error)


def _git() -> Findings:
    from handrail.workspace import git

    yield "ok", git.check_version()


def _home() -> Findings:
    from handrail import config

    home = config.home()
    nearest = next(path for path in (home, *home.parents) if os.access(path, os.F_OK))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        yield "ok", f"{home}, {shutil.disk_usage(nearest).free / 1e9:.1f} GB free"
    else:
        yield "fail", f"Cannot write to {home}. Set HANDRAIL_HOME."


def _database() -> Findings:
    from handrail.store.db import database

    opened = database()
    place = opened.url.database if opened.is_sqlite else f"{opened.url.host or 'this machine'}/{opened.url.database}"
    yield "ok", f"{'SQLite' if opened.is_sqlite else 'PostgreSQL'} at {place}"


def _config() -> Findings:
    from handrail import config

    config.load()
    path = config.home() / "config.toml"
    yield "ok", str(path) if path.exists() else f"Defaults, since there is no {path}"


def _sandbox() -> Findings:
    from handrail.workspace import sandbox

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
    from importlib.metadata import version

    from handrail.workspace.scanners.programs import installed

    for program in ("ruff", "zizmor"):
        if not os.access(installed(program), os.X_OK):
            raise Failure("infra", f"The scanner {program} cannot run. Install handrail again.")
    yield "ok", ", ".join(f"{name} {version(name)}" for name in ("detect-secrets", "ruff", "zizmor"))
    if not shutil.which("actionlint"):
        yield "note", "actionlint is not on PATH. With it, SecOps also checks the syntax of GitHub workflows."


def _models() -> Findings:
    from handrail import config, models
    from handrail.rules.roster import ROSTER

    agents = [*(name for name in ROSTER if name != "secops"), *config.load().agents]
    for choice in dict.fromkeys(map(models.choose, agents)):
        models.check(choice)
        fault = models.trial(choice)
        yield ("fail", fault) if fault else ("ok", f"{choice.name} answered with a tool call")
        if not fault and models.most_cost(choice, 1, 1) is None:
            yield "note", f"{choice.name} has no known price, so its budget counts tokens. config.toml can set one."


def _forges() -> Findings:
    from handrail import forges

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
