"""What a run of the tests and a scan of a commit found."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

Severity = Literal["secret", "grave", "note"]


@dataclass(frozen=True)
class SuiteRun:
    """One run of the test command. Test ids are equal across checkouts and runs.

    `runner` is None when no runner was recognised, and then the exit status decides. A command can also exit
    non-zero with nothing in `failed`: no test was found, or a step beside the tests failed.
    """

    command: str
    exit_code: int | None
    runner: str | None = None
    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    load_error: bool = False
    started: bool = True
    timed_out: bool = False
    output: str = ""

    def to_json(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in data.items()
        }
        return cls(**fields)


@dataclass(frozen=True)
class Finding:
    """One scanner's remark on one line. `id` survives new commits and moved lines, so that it can be waived."""

    id: str
    scanner: str
    rule: str
    path: str
    line: int
    message: str
    severity: Severity

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**data)
