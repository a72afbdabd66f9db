"""The command line. Modules here import what is heavy inside their commands, so that `--help` stays quick."""

import sys
from contextlib import suppress
from typing import NoReturn

_IN_EVERY_ROUND = {"run", "fix", "resume", "approve", "deny", "answer"}
"""Any other command starts the provider process when it first needs it."""


def main() -> NoReturn:
    # The provider process takes longer to get ready than all the rest, so it starts before anything is imported.
    if _IN_EVERY_ROUND.intersection(sys.argv[1:2]):
        from handrail.providers import process

        with suppress(OSError):  # the first call tries again, and reports it
            process.start()
    from handrail.cli import app

    app.main()
