"""The commands that keep a deployment running: a worker, backups, and the check of the logs."""

import logging
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from handrail import runtime
from handrail.cli import home
from handrail.cli.options import AsJson
from handrail.cli.output import note, show
from handrail.rules.errors import Refusal
from handrail.rules.text import counted

logger = logging.getLogger(__name__)


def worker() -> int:
    """Run the jobs of every round, with no page or API. It logs JSON lines to standard error."""
    from handrail import telemetry

    telemetry.log_as_json()
    with runtime.loading():
        from handrail import jobs
        from handrail.workspace import sandbox

    sandbox.kind()
    try:
        with jobs.Worker() as running:
            logger.info("The worker is ready", extra={"fields": {"worker": running.id}})
            while not running.failure:
                time.sleep(0.5)
    except KeyboardInterrupt:
        logger.info("The worker has stopped, and left its jobs to the next")
        return 0
    logger.error(running.failure.message)
    return 1


def backup(file: Annotated[Path, Argument(metavar="FILE")], as_json: AsJson = False) -> None:
    """Copy all state to one file. Rounds may run meanwhile."""
    from handrail import config
    from handrail.backup import save

    if home.is_new():
        raise Refusal("not_found", f"{config.home()} holds nothing to back up. Check HANDRAIL_HOME.")
    counts = _counts(save(file.absolute()).rows)
    show({"file": str(file.absolute()), **counts}, f"Saved {_in_words(counts)} to {file}.", as_json)


def restore(file: Annotated[Path, Argument(metavar="FILE")], as_json: AsJson = False) -> None:
    """Load a backup into an empty home, on SQLite or PostgreSQL."""
    from handrail import config
    from handrail.backup import restoring

    held = restoring.restore(file.absolute())
    counts = _counts(held.rows)
    show({"home": str(config.home()), **counts}, f"Restored {_in_words(counts)} into {config.home()}.", as_json)
    if (spare := config.home() / restoring.SPARE_CONFIG).exists():
        note(f"Your config.toml was kept. The saved one is {spare}.")
    if held.rows["jobs"]:
        note("Work was under way. To go on: handrail resume, or start `handrail serve`.")


def verify(as_json: AsJson = False) -> int:
    """Check that no event was changed or removed. Exits 1 if one was."""
    from handrail.store import chains

    verdict = chains.Verdict(0, 0, []) if home.is_new() else chains.verify()
    show({"ok": not verdict.breaks, **asdict(verdict)}, str(verdict), as_json)
    return 1 if verdict.breaks else 0


def _counts(rows: dict[str, int]) -> dict[str, int]:
    return {name: rows[name] for name in ("projects", "rounds", "events")}


def _in_words(counts: dict[str, int]) -> str:
    return ", ".join(counted(count, name.removesuffix("s")) for name, count in counts.items())
