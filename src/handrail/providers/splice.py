"""Sends a long history while mapping and encoding each message only once.

pydantic-ai and the SDKs walk every message and tool on every call. So after the first call they are given only the new
messages, behind a placeholder, and the bytes that they made earlier are put back as the request leaves.
"""

from contextvars import ContextVar
from dataclasses import dataclass

from pydantic_core import from_json, to_json

HISTORY_FIELDS = ("messages", "input", "contents")
OPENING_FIELDS = ("system", "instructions", "systemInstruction", "tools", "tool_choice", "toolConfig")


@dataclass(frozen=True)
class Sent:
    """A request's system prompt, tools and history, as JSON without the brackets around them."""

    opening: bytes
    history: bytes


@dataclass
class Splice:
    before: Sent | None
    after: Sent | None = None
    """What the next request can build on, if anything."""

    def apply(self, body: bytes) -> bytes:
        fields = from_json(body)
        name = next(name for name in HISTORY_FIELDS if name in fields)
        items = fields.pop(name)
        opening = {field: fields.pop(field) for field in OPENING_FIELDS if field in fields}
        if self.before:
            sent = Sent(self.before.opening, b",".join((self.before.history, _inside(items[1:]))))
        else:
            sent = Sent(_inside(opening), _inside(items))
        # A cache mark on the last message has to move on with each request.
        self.after = None if b'"cache_control":' in to_json(items[-1]) else sent
        head = b",".join(filter(None, (_inside(fields), sent.opening, to_json(name))))
        return b"".join((b"{", head, b":[", sent.history, b"]}"))


CURRENT: ContextVar[Splice | None] = ContextVar("splice", default=None)


def _inside(container: object) -> bytes:
    return to_json(container)[1:-1]
