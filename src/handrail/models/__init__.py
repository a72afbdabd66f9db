"""Calls to language models. The provider libraries load only when a model is first used."""

from handrail.models.choice import Choice, check, choose
from handrail.models.conversation import Completion, Conversation, trial, warm
from handrail.models.failures import ContextFull
from handrail.models.prices import context_window, most_cost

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
