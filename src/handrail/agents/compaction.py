"""Shortening a history that no longer fits the model's window. The opening message, with the task, always stays."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from handrail.models import ContextFull
from handrail.rules.errors import Failure
from handrail.rules.messages import Message
from handrail.rules.text import clip

_SMALLEST = 400
_NOTES = "Your earlier steps no longer fit. These notes replace them:\n"
_MESSAGES = "Messages that you got during those steps, oldest first:\n"
_TOO_SMALL = (
    "The model's context window cannot hold this agent's instructions and its task. "
    "Resume with --model and a model with a larger window, or make the request shorter."
)


def size(message: Message) -> int:
    return len(message.text) + sum(len(call.arguments) for call in message.calls)


def shorten(history: Sequence[Message], summarise: Callable[[str], str]) -> list[Message]:
    """What replaces all but the opening: about a third as long, so that repeating this ends."""
    rest = history[1:]
    room = sum(map(size, rest)) // 3
    if room < _SMALLEST:
        raise Failure("model", _TOO_SMALL)
    newest = max((index for index, message in enumerate(rest) if message.role == "assistant"), default=0)
    older, tail = rest[:newest], rest[newest:]
    share = room // 2 // len(tail)
    if size(tail[0]) <= room // 4 and share >= _SMALLEST // 4:
        # Reasoning blocks are bound to the messages before them, which are about to change.
        kept = [replace(message, text=clip(message.text, share), opaque=None) for message in tail]
    else:
        # Arguments cannot be cut and stay valid JSON, so the step is retold as text.
        kept = [Message("user", _NOTES + _retold(tail, room // 2))]
    if not older:
        return kept
    said = _messages(older, room // 4)
    left = room // 2 - sum(map(size, said))
    notes = _summary(history[0], older, room, summarise).strip() or _retold(older, left)
    return [Message("user", _NOTES + clip(notes, left)), *said, *kept]


def _messages(older: Sequence[Message], limit: int) -> list[Message]:
    """A person's words are kept as they are, since a model's notes may drop or bend them."""
    texts = [m.text.removeprefix(_MESSAGES) for m in older if m.role == "user" and not m.text.startswith(_NOTES)]
    return [Message("user", _MESSAGES + clip("\n\n".join(dict.fromkeys(texts)), limit))] if texts else []


def _summary(opening: Message, older: Sequence[Message], room: int, summarise: Callable[[str], str]) -> str:
    limit = 2 * room
    while limit >= _SMALLEST:
        try:
            return summarise(f"# The assignment\n{clip(opening.text, limit // 4)}\n\n# Steps\n{_retold(older, limit)}")
        except ContextFull:
            limit //= 2
    raise Failure("model", _TOO_SMALL)


def _retold(messages: Sequence[Message], limit: int) -> str:
    share = max(_SMALLEST // 2, limit // len(messages))
    return clip("\n".join(_told(message, share) for message in messages), limit)


def _told(message: Message, share: int) -> str:
    calls = "".join(f"\n{call.name} {call.arguments}" for call in message.calls)
    # What the person wrote, and earlier notes, are worth more than any command's output.
    return f"[{message.role}] {clip(message.text + calls, 20 * share if message.role == 'user' else share)}"
