"""What came of an attempt, and the sums over many."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from handrail.evaluation.tasks import KINDS, Kind
from handrail.rules.messages import Json

Outcome = Literal["solved", "wrongly_delivered", "not_delivered", "error"]
"""An `error` says nothing about the model: the task is unsound, or a provider or this machine failed."""
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


@dataclass(frozen=True)
class Attempt:
    task: str
    kind: Kind
    outcome: Outcome
    reason: str | None = None
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0


def totals(attempts: Sequence[Attempt]) -> dict[Kind, Json]:
    by_kind = {kind: [attempt for attempt in attempts if attempt.kind == kind] for kind in KINDS}
    return {kind: _sum(own) for kind, own in by_kind.items() if own}


def _sum(attempts: Sequence[Attempt]) -> Json:
    costs = [attempt.cost_usd for attempt in attempts]
    counters = ("calls", "input_tokens", "output_tokens", "cached_tokens")
    return {
        "attempts": len(attempts),
        **{outcome: sum(attempt.outcome == outcome for attempt in attempts) for outcome in OUTCOMES},
        **{name: sum(getattr(attempt, name) for attempt in attempts) for name in counters},
        "cost_usd": None if None in costs else round(sum(filter(None, costs)), 8),
        "seconds": round(sum(attempt.seconds for attempt in attempts), 1),
    }
