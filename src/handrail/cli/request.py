"""Text as the command line takes it: the words themselves, `@FILE`, or `-` for standard input."""

import sys
from pathlib import Path
from typing import BinaryIO

from handrail.rules.errors import Refusal
from handrail.rules.text import MAX_MESSAGE_BYTES, checked


def read(field: str, given: str) -> str:
    if given == "-":
        return _decode(field, sys.stdin.buffer, "Standard input")
    if not given.startswith("@"):
        return checked(field, given)
    name = given[1:]
    try:
        with Path(name).expanduser().open("rb") as file:
            return _decode(field, file, name)
    except (OSError, RuntimeError) as error:
        why = error.strerror if isinstance(error, OSError) else "No such user"
        hint = "Name a file after @, or pipe text that starts with @ to -."
        raise Refusal("invalid", f"Cannot read the {field} from {name[:200]!r}: {why}. {hint}") from error


def _decode(field: str, file: BinaryIO, name: str) -> str:
    content = file.read(MAX_MESSAGE_BYTES + 1)
    if len(content) > MAX_MESSAGE_BYTES:
        raise Refusal("too_large", f"The {field} is over the limit of 1 MB.")
    try:
        return checked(field, content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Refusal("invalid", f"{name} is not UTF-8 text (see byte {error.start}). Save it as UTF-8.") from error
