"""Runs a scanner on copies of the files, away from the repository's settings and the user's environment."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from handrail.rules.errors import Failure

_TIMEOUT = 300


@cache
def installed(name: str) -> str:
    """The program that the package `name` installed, wherever the installer put it."""
    try:
        files = metadata.files(name) or []
    except metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.name == name:
            return str(file.locate())
    raise Failure("infra", f"The scanner {name} is missing. Install handrail again, then resume.")


def run_on_copies(command: Sequence[str], copies: Mapping[str, str], *, statuses: Sequence[int] = (0,)) -> Any:
    """The JSON that `command` prints in a folder that holds only `copies`."""
    try:
        with tempfile.TemporaryDirectory(prefix="handrail-scan-") as folder:
            for name, text in copies.items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())
            done = subprocess.run(
                command,
                cwd=folder,
                env={"HOME": folder},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT,
            )
        if done.returncode in statuses:
            return json.loads(done.stdout)
        cause = f"exit status {done.returncode}: {done.stderr.decode(errors='replace').strip()[-500:]}"
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        cause = str(error)
    raise Failure("infra", f"The scanner {Path(command[0]).name} could not run ({cause}). Mend that, then resume.")
