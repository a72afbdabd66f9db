"""The door through which an agent asks its model."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from handrail.models import replay
from handrail.models.choice import Choice, check
from handrail.models.loading import LOADING
from handrail.models.prices import context_window
from handrail.models.retries import persist
from handrail.rules.errors import Failure
from handrail.rules.messages import Message, ToolSpec, Usage
from handrail.rules.stop import Stop

if TYPE_CHECKING:
    from handrail.models.exchange import Exchange


@dataclass(frozen=True)
class Completion:
    message: Message
    usage: Usage
    cut_off: bool
    """The reply reached the output limit, so its last call or sentence may be incomplete."""


class Conversation:
    """One agent's line to its model, for one thread at a time. It is fastest when the history only grows."""

    def __init__(self, choice: Choice, system: str, tools: Sequence[ToolSpec], headers: Mapping[str, str]) -> None:
        self.choice = choice
        self._opening = (system, tuple(tools), dict(headers))
        self._exchange: Exchange | None = None

    def complete(
        self,
        history: Sequence[Message],
        *,
        stop: Stop,
        on_text: Callable[[str], None] | None = None,
        on_retry: Callable[[str], None] | None = None,
        max_tokens: int = 16000,
        allow_tools: bool = True,
    ) -> Completion:
        """Raises `Stopped`, `ContextFull`, `SetupFailure` or `Failure`.

        Both callbacks run on the calling thread. After `on_retry`, the text starts again from its beginning.
        """
        stop.check()
        if self.choice.name == replay.NAME:
            return Completion(*replay.reply(*self._opening, history, stop), cut_off=False)
        if self._exchange is None or not self._exchange.transcript.leads_to(history):
            self._exchange = _open(self.choice, *self._opening)
        exchange = self._exchange
        exchange.transcript.follow(history)

        def attempt() -> Completion:
            return Completion(*exchange.attempt(stop, on_text, max_tokens, allow_tools))

        return persist(attempt, exchange.client.pause, stop, on_retry)


def warm(choice: Choice) -> None:
    """Loads the provider's library and the prices ahead of the first call."""
    if choice.name != replay.NAME:
        _open(choice, "", (), {})
        context_window(choice)


def trial(choice: Choice) -> str | None:
    """Asks the model for one tool call, and says what is wrong, if anything."""
    schema = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
    tools = [ToolSpec("echo", "Repeats a word.", schema)]
    headers = {"X-Handrail-Agent": "doctor", "X-Handrail-Session": "doctor"}
    stop, faults = Stop(), list[str]()

    def give_up(fault: str) -> None:
        faults.append(fault)
        if len(faults) > 1:
            raise Failure("infra", fault.rpartition(" Trying again")[0])

    try:
        reply = Conversation(choice, "You act by calling tools.", tools, headers).complete(
            [Message("user", 'Call echo with the word "ready".')], stop=stop, on_retry=give_up, max_tokens=4000
        )
    except Failure as failure:
        return failure.message
    if not any(call.name == "echo" and _has_word(call.arguments) for call in reply.message.calls):
        return f"{choice.name} answered, but made no valid tool call. Set HANDRAIL_MODEL to a model that calls tools."
    return None


def _has_word(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments)["word"], str)
    except (ValueError, TypeError, KeyError):
        return False


def _open(choice: Choice, system: str, tools: Sequence[ToolSpec], headers: Mapping[str, str]) -> "Exchange":
    check(choice)
    with LOADING:
        from handrail.models.exchange import Exchange

    return Exchange(choice, system, tools, headers)
