"""An agent's transcript, in a form that no provider or library owns."""

from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str
    """The text that the model wrote, which need not be valid JSON."""


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[Call, ...] = ()
    call_id: str | None = None
    """The call that a `tool` message answers."""
    opaque: Json | None = None
    """Provider fields (reasoning blocks, signatures) as they came. Only `providers` reads them."""

    def to_json(self) -> Json:
        calls = [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in self.calls]
        fields = {"role": self.role, "text": self.text, "calls": calls, "call_id": self.call_id, "opaque": self.opaque}
        return {name: value for name, value in fields.items() if value}

    @classmethod
    def from_json(cls, stored: Json) -> "Message":
        fields: Json = stored | {"calls": tuple(Call(**call) for call in stored.get("calls", ()))}
        return cls(**fields)


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json
    """A JSON Schema."""


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int
    """All of them, cached ones included."""
    output_tokens: int
    cached_tokens: int = 0
    cost_usd: float | None = None
    """None when the model has no known price."""
