"""The command line. Modules here import what is heavy inside their commands, so that `--help` stays quick."""

import sys
from typing import NoReturn

_LEAD_TO_A_MODEL = {"run", "fix", "resume", "approve", "deny", "answer"}


def main() -> NoReturn:
    # The provider process takes longer to get ready than all the rest, so it starts before anything is imported.
    if _LEAD_TO_A_MODEL.intersection(sys.argv[1:2]):
        from handrail.providers import process

        process.start()
    from handrail.cli import app

    app.main()
