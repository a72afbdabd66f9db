"""Results go to standard output and all else to standard error. Text from people and models is made inert here."""

import json
import re
import sys
from typing import TextIO

# Control characters, the marks that reorder text, and what is left of bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """With each character that a terminal would obey spelled out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(text.split())


def write(text: str) -> None:
    _print(text, sys.stdout)


def note(text: str) -> None:
    _print(text, sys.stderr)


def complain(text: str) -> None:
    note(f"handrail: {one_line(text)}")


def show(value: object, text: str, as_json: bool) -> None:
    """A command's result: `value` for programs, or `text` for people."""
    write(json.dumps(value) if as_json else text)


def write_exactly(text: str) -> None:
    """For a file or a pipe, where a changed byte would spoil a patch."""
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    sys.stdout.buffer.flush()


def _print(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    # Unbuffered, `print` writes the line end apart, which fails if the reader has left with what it wanted.
    stream.write(f"{plain(text)}\n".encode(encoding, "replace").decode(encoding))
    stream.flush()
