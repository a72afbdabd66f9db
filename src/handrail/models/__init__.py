"""Calls to language models: which one, at what price, and how often to try. `providers` makes the requests."""

from handrail.models.choice import choose
from handrail.models.conversation import Completion, Conversation
from handrail.models.prices import context_window, most_cost
from handrail.models.readiness import check, trial, warm
from handrail.providers.protocol import Choice, ContextFull

__all__ = [
    "Choice",
    "Completion",
    "ContextFull",
    "Conversation",
    "check",
    "choose",
    "context_window",
    "most_cost",
    "trial",
    "warm",
]
