"""Who does something, and the ranks that a person can hold in a project."""

from dataclasses import dataclass
from typing import Literal, get_args

Rank = Literal["viewer", "developer", "maintainer", "owner"]
RANKS: tuple[Rank, ...] = get_args(Rank)


@dataclass(frozen=True)
class Actor:
    kind: Literal["user", "agent", "system"]
    id: str


SYSTEM = Actor("system", "handrail")
PACE = Actor("system", "pace")
POLICY = Actor("system", "policy")
LIFECYCLE = Actor("system", "handoff-lifecycle")


def reaches(held: Rank, needed: Rank) -> bool:
    return RANKS.index(held) >= RANKS.index(needed)
