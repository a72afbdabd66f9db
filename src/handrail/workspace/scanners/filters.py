"""Files that the repository passes through a git filter. handrail runs none, so it stores them as they are."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping

from handrail.rules.text import code, counted
from handrail.workspace.scanners.hit import Hit

_HIDES = re.compile(r"crypt|cipher|secret|vault|sops|strongbox|openssl|gpg|pgp|(?<![a-z])(age|enc)(?![a-z])", re.I)


def scan_filters(
    files: Mapping[str, bytes], added: Mapping[str, set[int]], filters: Collection[tuple[str, str]]
) -> Iterator[Hit]:
    def lines(path: str) -> range:
        return range(min(added[path]), max(added[path]) + 1)

    harmless: dict[str, list[str]] = {}
    for path, name in sorted(filters):
        if _HIDES.search(name):
            message = f"The git filter {code(name)} guards this file, and handrail cannot run it. Leave it to a person"
            # A waiver must not cover what is written there later.
            yield Hit(
                "git", "unencrypted", path, lines(path), message, "grave", hashlib.sha256(files[path]).hexdigest()
            )
        else:
            harmless.setdefault(name, []).append(path)
    for name, (first, *others) in harmless.items():
        more = f", like {counted(len(others), 'other file')}" if others else ""
        message = f"Written without running the git filter {code(name)}{more}. `git add --renormalize .` runs it."
        yield Hit("git", "unfiltered", first, lines(first), message, "note", name)
