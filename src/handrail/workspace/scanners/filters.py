"""Files that the repository passes through a git filter. handrail runs none, so it stores them as they are."""

import re
from collections.abc import Iterator, Mapping

from handrail.rules.text import code, counted
from handrail.workspace.scanners.hit import Hit

_ENCRYPTS = re.compile(r"crypt|cipher|secret|vault|sops|strongbox|openssl|gpg|pgp|(?<![a-z])age", re.IGNORECASE)


def scan_filters(filters: Mapping[str, str], added: Mapping[str, set[int]]) -> Iterator[Hit]:
    """`filters` names the filter of each path that has one."""

    def lines(path: str) -> range:
        return range(min(added[path]), max(added[path]) + 1)

    harmless: dict[str, list[str]] = {}
    for path, name in sorted(filters.items()):
        if _ENCRYPTS.search(name):
            message = (
                f"The git filter {code(name)} encrypts this file, and handrail would store it as plain text. "
                "Leave the file to a person"
            )
            yield Hit("git", "unencrypted", path, lines(path), message, "grave", name)
        else:
            harmless.setdefault(name, []).append(path)
    for name, (first, *others) in harmless.items():
        more = f", like {counted(len(others), 'other file')}" if others else ""
        message = f"Stored without the git filter {code(name)}{more}. `git add --renormalize .` applies it."
        yield Hit("git", "unfiltered", first, lines(first), message, "note", name)
