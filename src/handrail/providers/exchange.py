"""A conversation's requests, and what each one's outcome means."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from urllib.parse import quote

from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    InstructionPart,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from handrail.providers import parts
from handrail.providers.clients import connect
from handrail.providers.failures import OutputLimit, declined, explain
from handrail.providers.http import CLEARED
from handrail.providers.protocol import PATIENCES_FOR_A_REPLY, Ask, Opening, Passing, Reply
from handrail.providers.splice import CURRENT, Sent, Splice
from handrail.providers.transcript import CARRY_ON, Transcript, clean
from handrail.rules.errors import Failure
from handrail.rules.messages import Message

Send = Callable[[str | Reply], None]


class Exchange:
    def __init__(self, opening: Opening) -> None:
        self._choice, self._access, self._patience = opening.choice, opening.access, opening.patience
        self._client = connect(self._choice.name, self._access)
        self.transcript = Transcript(self._choice.name)
        self._system, self._tools = clean(opening.system), opening.tools
        self._sent: Sent | None = None
        self._sent_count = 0
        self._reasoned = False
        self._settings = ModelSettings(
            extra_headers={name: quote(clean(value)) for name, value in opening.headers.items()},
            timeout=self._patience,
            cache=True,
        )
        if self._choice.effort:
            self._settings["thinking"] = self._choice.effort
        if not self._access.url:
            self._settings["max_retries"] = 0

    async def answer(self, ask: Ask, cleared: asyncio.Event, send: Send) -> None:
        """Sends the text as it arrives and then the reply, or raises `Failure`. No request leaves until `cleared`."""
        CLEARED.set(cleared)
        if not self._access.url:  # its library has an HTTP client of its own
            await cleared.wait()
        max_tokens = min(ask.max_tokens, self._client.output_limit or ask.max_tokens)
        while True:
            try:
                return await self._attempt(max_tokens, send)
            except OutputLimit as refusal:
                if not 0 < refusal.limit < max_tokens:
                    # A plain one, since handrail would import pydantic-ai to unpickle an `OutputLimit`.
                    raise Failure("infra", refusal.message) from None
                max_tokens = self._client.output_limit = refusal.limit

    async def _attempt(self, max_tokens: int, send: Send) -> None:
        settings = self._settings | {"max_tokens": max_tokens}
        new = self.transcript.messages[self._sent_count :]
        splice = Splice(self._sent if self._stands_alone(new) else None)
        CURRENT.set(splice)
        request = self._request(splice, new, settings)
        try:
            async with asyncio.timeout(self._patience * PATIENCES_FOR_A_REPLY), request as stream:
                response = await _read(stream, send)
        except Exception as error:
            raise explain(error, self._choice, self._access) from error
        if response.finish_reason == "content_filter":
            raise declined(self._choice)
        if not _finished(response):
            raise Passing(f"The reply of {self._choice.name} broke off")
        self._sent, self._sent_count = splice.after, len(self.transcript.messages)
        self._reasoned = self._reasoned or any(message.opaque for message in new)
        send(self._reply(response))

    def _stands_alone(self, new: Sequence[Message]) -> bool:
        """Whether these map to the same bytes without the messages before them.

        Some servers want a reasoning field on every reply once one has it, which only the whole history shows.
        """
        replies = [message for message in new if message.role == "assistant"]
        alike = all(bool(reply.opaque) == self._reasoned for reply in replies)
        return bool(new) and new[0].role == "assistant" and alike

    def _request(
        self, splice: Splice, new: Sequence[Message], settings: ModelSettings
    ) -> AbstractAsyncContextManager[StreamedResponse]:
        model = self._client.model
        if splice.before:
            messages, parameters = parts.to_history([CARRY_ON, *new]), ModelRequestParameters()
        else:
            messages, parameters = parts.to_history(self.transcript.messages), self._parameters()
        if model.profile.get("tool_call_id_length"):
            messages = model.prepare_messages(messages, parameters)
        return model_request_stream(
            model, messages, model_settings=settings, model_request_parameters=parameters, instrument=False
        )

    def _parameters(self) -> ModelRequestParameters:
        tools = [
            ToolDefinition(name=t.name, description=t.description, parameters_json_schema=t.parameters, strict=False)
            for t in self._tools
        ]
        instructions = [InstructionPart(self._system)] if self._system else []
        return ModelRequestParameters(function_tools=tools, instruction_parts=instructions)

    def _reply(self, response: ModelResponse) -> Reply:
        message, told = parts.to_message(response, self._choice.name, self.transcript.call_ids), response.usage
        read = told.input_tokens or _estimate(self.transcript.messages, f"{self._system}{self._tools}")
        written = told.output_tokens or _estimate([message], response.thinking or "")
        cut_off = response.finish_reason == "length"
        return Reply(message, cut_off, read, written, told.cache_read_tokens, told.cache_write_tokens)


async def _read(stream: StreamedResponse, send: Send) -> ModelResponse:
    async for event in stream:
        match event:
            case PartStartEvent(part=TextPart(content=text)) if text:
                send(text)
            case PartDeltaEvent(delta=TextPartDelta(content_delta=text)) if text:
                send(text)
    return stream.get()


def _finished(response: ModelResponse) -> bool:
    """pydantic-ai reports `stop` for a chat stream that merely ends, so the provider's own reason is the evidence."""
    if response.state != "complete":
        return False
    if response.finish_reason == "error":
        return parts.is_malformed_call(response)
    if "finish_reason" in (response.provider_details or {}):
        return True
    return response.finish_reason is not None and response.usage.output_tokens > 0


def _estimate(messages: Sequence[Message], besides: str) -> int:
    """Three characters a token, which errs on the high side for code and English alike."""
    size = sum(len(m.text) + sum(len(call.name) + len(call.arguments) for call in m.calls) for m in messages)
    return (size + len(besides)) // 3 + 4 * len(messages)
