"""Our messages as pydantic-ai's, and its replies as ours."""

import uuid
from collections.abc import Collection, Iterable
from itertools import groupby

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_core import to_json, to_jsonable_python

from handrail.providers.transcript import clean
from handrail.rules.messages import Call, Json, Message

MARKS = ("id", "signature", "provider_name", "provider_details")
ORIGIN = ("model_name", "provider_name", "canonical_system")


def to_message(response: ModelResponse, model: str, used_ids: Collection[str]) -> Message:
    """`opaque` keeps the order of the parts and the provider's marks on them, but no second copy of text or calls."""
    text, layout = "", list[Json]()
    calls: list[Call] = []
    for part in response.parts:
        marks = {name: to_jsonable_python(value) for name in MARKS if (value := getattr(part, name, None))}
        if isinstance(part, ThinkingPart):
            layout.append({"thinking": clean(part.content), **marks})
        elif isinstance(part, TextPart):
            layout.append({"text": [len(text), len(text) + len(part.content)], **marks})
            text += clean(part.content)
        elif isinstance(part, ToolCallPart):
            layout.append({"call": len(calls), **marks})
            call_id = clean(part.tool_call_id)
            if not call_id or call_id in used_ids or any(call.id == call_id for call in calls):
                call_id = _fresh_id()
            arguments = part.args if isinstance(part.args, str) else to_json(part.args or {}).decode()
            calls.append(Call(call_id, clean(part.tool_name), clean(arguments) or "{}"))
    if is_malformed_call(response):
        # Gemini withholds a call that it cannot parse. With no call in its place, the reply would pass for a finish.
        calls.append(Call(_fresh_id(), "malformed_function_call", "{}"))
    plain = all(entry.keys() <= {"text", "call", "provider_name"} for entry in layout)
    origin = {name: getattr(response, name) for name in ORIGIN}
    # Anthropic reports here that it dropped stale thinking, which later requests have to ask for again.
    if dropped := (response.provider_details or {}).get("input_transformations"):
        origin["provider_details"] = {"input_transformations": to_jsonable_python(dropped)}
    opaque = None if plain else {"model": model, "origin": origin, "parts": layout}
    return Message("assistant", text, tuple(calls), opaque=opaque)


def is_malformed_call(response: ModelResponse) -> bool:
    return (response.provider_details or {}).get("finish_reason") == "MALFORMED_FUNCTION_CALL"


def to_history(messages: Iterable[Message]) -> list[ModelMessage]:
    """Maps a `Transcript`. The results of one reply share a request, as Anthropic and Gemini demand."""
    history: list[ModelMessage] = []
    names: dict[str, str] = {}
    for replies, run in groupby(messages, lambda message: message.role == "assistant"):
        if replies:
            [reply] = run
            history.append(_response(reply))
            names = {call.id: call.name for call in reply.calls}
        else:
            parts = [
                ToolReturnPart(names[m.call_id], m.text, m.call_id) if m.call_id else UserPromptPart(m.text)
                for m in run
            ]
            history.append(ModelRequest(parts))
    return history


def _fresh_id() -> str:
    return f"call_{uuid.uuid4().hex[:24]}"


def _response(message: Message) -> ModelResponse:
    layout: list[Json] = message.opaque["parts"] if message.opaque else []
    written = max((entry["text"][1] for entry in layout if "text" in entry), default=0)
    fits = len(message.text) in (0, written) and sum("call" in entry for entry in layout) == len(message.calls)
    if message.opaque and fits:
        kept = [part for entry in layout if not _is_blank(part := _part(entry, message))]
        return ModelResponse(kept, **message.opaque["origin"])
    parts: list[ModelResponsePart] = [TextPart(message.text)] if message.text else []
    return ModelResponse(parts + [ToolCallPart(call.name, call.arguments, call.id) for call in message.calls])


def _is_blank(part: ModelResponsePart) -> bool:
    """Anthropic writes blank text blocks, and refuses them when they come back."""
    return isinstance(part, TextPart) and not part.content.strip() and not part.provider_details


def _part(entry: Json, message: Message) -> ModelResponsePart:
    marks = {name: entry[name] for name in MARKS if name in entry}
    if "thinking" in entry:
        return ThinkingPart(entry["thinking"], **marks)
    if "text" in entry:
        return TextPart(message.text[slice(*entry["text"])], **marks)
    call = message.calls[entry["call"]]
    return ToolCallPart(call.name, call.arguments, call.id, **marks)
