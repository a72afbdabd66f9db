"""What every reader makes of a runner's results."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

# From weakest to strongest: of two results for one test, the stronger stands.
Outcome = Literal["running", "passed", "skipped", "unloadable", "failed"]
OUTCOMES = get_args(Outcome)


@dataclass(frozen=True)
class Case:
    id: str
    outcome: Outcome
    message: str = ""


@dataclass
class Report:
    runner: str
    cases: list[Case] = field(default_factory=list)
    # The runner's console text, where a probe kept it from the command's own output.
    console: str = ""


def settled(cases: Iterable[Case]) -> list[Case]:
    """One result for each test. A test that began and has no result failed."""
    strongest: dict[str, Case] = {}
    for case in cases:
        if OUTCOMES.index(case.outcome) > OUTCOMES.index(strongest.setdefault(case.id, case).outcome):
            strongest[case.id] = case
    return [
        Case(case.id, "failed", case.message or "The run ended in the middle of this test.")
        if case.outcome == "running"
        else case
        for case in strongest.values()
    ]


def numbered(cases: Iterable[Case]) -> list[Case]:
    """Keeps apart tests that share a name."""
    seen: Counter[str] = Counter()
    distinct = []
    for case in cases:
        seen[case.id] += 1
        distinct.append(case if seen[case.id] == 1 else replace(case, id=f"{case.id} #{seen[case.id]}"))
    return distinct


def json_lines(text: str) -> Iterator[dict[str, Any] | str]:
    """Each line as an object, or as it stands if it is none: a killed runner leaves half a line."""
    for line in text.split("\n"):
        try:
            yield json.loads(line) if line.startswith("{") else line
        except (ValueError, RecursionError):
            yield line
