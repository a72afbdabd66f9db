"""The model `replay:demo`: recorded, model-played replies, so that a round can run with no key."""

import functools
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files

from handrail.rules.errors import Failure
from handrail.rules.messages import Call, Json, Message, ToolSpec, Usage
from handrail.rules.stop import Stop

NAME = "replay:demo"
_OFF_THE_RECORD = (
    "The demo's recording has no reply for this. Go on with a real model (`handrail resume --model MODEL`), "
    "or start `handrail demo` again and only approve."
)
_THINKING_TIME = 0.3
"""Long enough to see who works when."""


@functools.cache
def _recording() -> Json:
    recording: Json = json.loads((files("handrail.models") / "demo.json").read_bytes())
    return recording


def request() -> str:
    return str(_recording()["request"])


def reply(
    system: str, tools: Sequence[ToolSpec], headers: Mapping[str, str], history: Sequence[Message], stop: Stop
) -> tuple[Message, Usage]:
    """The recorded reply at this point of this agent's conversation. Tokens are estimated, and cost nothing."""
    agent, task = headers["X-Handrail-Agent"], headers.get("X-Handrail-Task")
    position = sum(message.role == "assistant" for message in history)
    replies: list[Json] = next(
        (
            recorded["replies"][position:]
            for recorded in _recording()["conversations"]
            if (recorded["agent"], recorded["task"]) == (agent, task) and recorded["opening_has"] in history[0].text
        ),
        [],
    )
    if not replies:
        raise Failure("model", _OFF_THE_RECORD)
    stop.sleep(_THINKING_TIME)
    calls = tuple(
        Call(f"call_{position}_{number}", call["name"], json.dumps(call["arguments"]))
        for number, call in enumerate(replies[0].get("calls", ()))
    )
    message = Message("assistant", replies[0].get("text", ""), calls)
    sent = [system, [(tool.name, tool.description, tool.parameters) for tool in tools], [m.to_json() for m in history]]
    return message, Usage(len(json.dumps(sent)) // 4, len(json.dumps(message.to_json())) // 4, cost_usd=0)
