"""Shortening a history that no longer fits the model's window. The opening message, with the task, always stays."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from handrail.models import ContextFull
from handrail.rules.errors import Failure
from handrail.rules.messages import Message
from handrail.rules.text import clip

_SMALLEST = 400
_TOO_SMALL = (
    "The model's context window cannot hold this agent's instructions and its task. "
    "Resume with --model and a model with a larger window, or make the request shorter."
)


def size(message: Message) -> int:
    return len(message.text) + sum(len(call.arguments) for call in message.calls)


def shorten(history: Sequence[Message], summarise: Callable[[str], str]) -> list[Message]:
    """What replaces all but the opening: at most about a third as long, so that repeating this ends."""
    rest = history[1:]
    room = sum(map(size, rest)) // 3
    if room < _SMALLEST:
        raise Failure("model", _TOO_SMALL)
    newest = max((index for index, message in enumerate(rest) if message.role == "assistant"), default=None)
    split = newest if newest is not None and size(rest[newest]) <= room // 4 else len(rest)
    older, tail = rest[:split], rest[split:]
    # Reasoning blocks are bound to the messages before them, which are about to change.
    kept = [replace(message, text=clip(message.text, room // 2 // len(tail)), opaque=None) for message in tail]
    if not older:
        return kept
    notes = clip(_summary(history[0], older, room, summarise), room // 2)
    return [Message("user", f"Your earlier steps no longer fit. These notes replace them:\n{notes}"), *kept]


def _summary(opening: Message, older: Sequence[Message], room: int, summarise: Callable[[str], str]) -> str:
    limit = 2 * room
    while limit >= _SMALLEST:
        share = max(_SMALLEST // 2, limit // len(older))
        steps = "\n".join(_told(message, share) for message in older)
        try:
            return summarise(f"# The assignment\n{clip(opening.text, limit // 4)}\n\n# Steps\n{clip(steps, limit)}")
        except ContextFull:
            limit //= 2
    raise Failure("model", _TOO_SMALL)


def _told(message: Message, share: int) -> str:
    calls = "".join(f"\n{call.name} {call.arguments}" for call in message.calls)
    # What the person wrote, and earlier notes, are worth more than any command's output.
    return f"[{message.role}] {clip(message.text + calls, 20 * share if message.role == 'user' else share)}"
