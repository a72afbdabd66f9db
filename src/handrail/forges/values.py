"""What the forges have in common, as plain values."""

from dataclasses import dataclass
from typing import Literal

State = Literal["open", "merged", "closed"]


@dataclass(frozen=True)
class IssueRef:
    repository: str
    """The clone URL, without credentials."""
    number: int
    url: str


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: State
    head: str


@dataclass(frozen=True)
class Feedback:
    id: str
    text: str


@dataclass(frozen=True)
class Comment:
    id: str
    author: str
    body: str
    verb: str = "commented"
    path: str | None = None
    line: int | None = None
    account: int | None = None
    """The author's number, on a forge that looks members up by it."""


@dataclass(frozen=True)
class FailedCheck:
    id: str
    name: str
    details: tuple[str | None, ...]
