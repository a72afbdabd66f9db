"""The door through which an agent asks its model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from handrail.models import prices, replay, retries
from handrail.models.channel import Channel
from handrail.models.choice import access, patience
from handrail.providers.protocol import Choice, Opening, Passing
from handrail.rules.budget import MAX_OUTPUT_TOKENS
from handrail.rules.messages import Message, ToolSpec, Usage
from handrail.rules.stop import Stop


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
        self._setting = (system, tuple(tools), dict(headers))
        self._channel: Channel | None = None

    @cached_property
    def _opening(self) -> Opening:
        return Opening(self.choice, access(self.choice), patience(), *self._setting)

    def expect(self, history: Sequence[Message], stop: Stop) -> None:
        """A hint that `complete` comes next, with this history or a longer one. Nothing reaches the provider."""
        if self._channel and self._channel.can_continue(history):
            with suppress(Passing):
                self._channel.prepare(history, MAX_OUTPUT_TOKENS, stop)

    def complete(
        self,
        history: Sequence[Message],
        *,
        stop: Stop,
        on_text: Callable[[str], None] | None = None,
        on_retry: Callable[[str], None] | None = None,
        max_tokens: int = MAX_OUTPUT_TOKENS,
    ) -> Completion:
        """Raises `Stopped`, `ContextFull`, `SetupFailure` or `Failure`.

        Both callbacks run on the calling thread. After `on_retry`, the text starts again from its beginning.
        """
        stop.check()
        if self.choice.name == replay.NAME:
            return Completion(*replay.reply(*self._setting, history, stop), cut_off=False)
        opening = self._opening

        def attempt() -> Completion:
            if self._channel is None or not self._channel.can_continue(history):
                self.close()
                self._channel = Channel(opening, stop)
            self._channel.prepare(history, max_tokens, stop)
            reply = self._channel.go(stop, on_text)
            return Completion(reply.message, prices.usage(self.choice, reply), reply.cut_off)

        return retries.persist(attempt, retries.pause_of(opening.access.url or self.choice.provider), stop, on_retry)

    def close(self) -> None:
        if self._channel:
            self._channel.close()
