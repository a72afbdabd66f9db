"""Telling a model that works from one that goes round in circles."""

import re
from collections import Counter
from collections.abc import Collection

WARN_AT = 3
STOP_AT = 4
# Test runners print how long they took, which would make every run look new.
_DURATION = re.compile(r"(?<=\bin )[\d.]+ ?m?s\b|(?<=duration_ms):? [\d.]+|(?<=[(\t])[\d.]+ ?m?s\b")


class Repetition:
    """Counts how often a step has recurred since anything new last happened, so that A, B, A, B is a loop too."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._counts: Counter[int] = Counter()

    def count(self, step: str, result: str = "") -> int:
        mark = hash((step, _DURATION.sub("", result)))
        if mark not in self._seen:
            self._seen.add(mark)
            self._counts.clear()
        self._counts[mark] += 1
        return self._counts[mark]

    def is_time_to_warn(self, times: int) -> bool:
        """Once for a loop, however many steps it has."""
        return times == WARN_AT and sum(count >= WARN_AT for count in self._counts.values()) == 1


def is_call_in_text(text: str, tools: Collection[str]) -> bool:
    names = re.findall(r"""["'](?:name|tool|function)["']\s*:\s*["'](\w+)["']|<function=(\w+)""", text)
    has_arguments = re.search(r"""["'](?:arguments|parameters|input|args)["']\s*:|<parameter=""", text)
    return bool(has_arguments) and any((quoted or tagged) in tools for quoted, tagged in names)
