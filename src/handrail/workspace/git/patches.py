"""Reading a patch that has no context lines."""

import os
import re

_FILE = re.compile(rb"^diff --git ", re.MULTILINE)
_NEW_NAME = re.compile(rb"^\+\+\+ (.*?)\t?$", re.MULTILINE)
_HUNK = re.compile(rb"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def added_lines(patch: bytes) -> dict[str, set[int]]:
    added = {}
    for section in _FILE.split(patch):
        hunks = [(int(start), int(count or 1)) for start, count in _HUNK.findall(section)]
        lines = {line for start, count in hunks for line in range(start, start + count)}
        if lines and (name := _NEW_NAME.search(section)):
            added[_unquoted(name[1]).removeprefix("b/")] = lines
    return added


def _unquoted(name: bytes) -> str:
    if name.startswith(b'"'):
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return os.fsdecode(name)
