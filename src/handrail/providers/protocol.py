"""What passes between handrail and its provider process. Each conversation has a socket of its own.

    Opening  ->  None
    Ask, GO  ->  pieces of text, then a Reply    (any number of times)

A request is built on `Ask` and leaves on `GO`, so the building overlaps with the commit that reserves its cost.
A second `Ask` before `GO` adds to the history and replaces the first.
A `Failure` may come in place of any answer, and ends the conversation. Closing the socket cancels what is under way.
"""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from handrail.rules.errors import Failure
from handrail.rules.messages import Message, ToolSpec

if TYPE_CHECKING:
    from handrail.config import Effort

# Keep-alive comments hide a stall from the read time-out, so a whole reply is bounded as well.
PATIENCES_FOR_A_REPLY = 6
GO = "go"
HEAD = 4
"""The bytes that give a frame's length."""


def frame(item: object) -> bytes:
    data = pickle.dumps(item)
    return len(data).to_bytes(HEAD) + data


@dataclass(frozen=True)
class Choice:
    name: str
    """`provider:model`, as pydantic-ai spells it."""
    effort: "Effort | None" = None

    @property
    def provider(self) -> str:
        return self.name.partition(":")[0]

    @property
    def model(self) -> str:
        return self.name.partition(":")[2]


@dataclass(frozen=True)
class Access:
    """How a provider is reached. One that handrail does not list reads its own variables, so has no URL here."""

    key_variable: str
    url_variable: str
    url: str = ""
    key: str = field(default="", repr=False)


@dataclass(frozen=True)
class Opening:
    choice: Choice
    access: Access
    patience: float
    system: str
    tools: Sequence[ToolSpec]
    headers: Mapping[str, str]


@dataclass(frozen=True)
class Ask:
    news: Sequence[Message]
    """What the history has gained since the last `Ask`."""
    max_tokens: int


@dataclass(frozen=True)
class Reply:
    message: Message
    cut_off: bool
    input_tokens: int
    """All of them, those read from the cache and written to it included."""
    output_tokens: int
    cache_read: int
    cache_written: int


class ContextFull(Failure):
    def __init__(self, message: str) -> None:
        super().__init__("model", message)


class Passing(Failure):
    """A fault that another attempt may not meet. A `busy` provider pauses every caller, not only this one."""

    def __init__(
        self, message: str, *, attempts: int = 8, busy: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__("infra", message)
        self.attempts = attempts
        self.busy, self.retry_after = busy, retry_after
