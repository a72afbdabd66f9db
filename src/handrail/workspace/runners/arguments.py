"""Puts a proof's arguments into the test command."""

import re
import shlex
from collections.abc import Sequence

_NPM_SCRIPT = re.compile(r"(?:^|[\s/(])npm\s(?:[^;&|\n]*\s)?(?:t|test|run|run-script)(?:\s[^;&|\n]*)?$")


def with_arguments(command: str, args: Sequence[str] = ()) -> str:
    """The arguments are quoted, and replace `{args}` or are appended."""
    if "{args}" not in command:
        command = command.strip().removesuffix(";") + " {args}"
    # Quotes around the placeholder would undo the arguments' own quoting.
    line, *rest = re.split(r"""'\{args\}'|"\{args\}"|\{args\}""", command)
    for text in rest:
        line += shlex.join(_passed_on(line, list(args))) + text
    return line.strip()


def _passed_on(line: str, args: list[str]) -> list[str]:
    """npm keeps options for itself unless exactly one `--` comes before them."""
    npm = _NPM_SCRIPT.search(line)
    if not npm or not args:
        return args
    own = args[1:] if args[0] == "--" else args
    return own if "--" in npm[0].split() else ["--", *own]
