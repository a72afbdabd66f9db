"""A conversation's requests, and what each one's outcome means."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from urllib.parse import quote

from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import InstructionPart, ModelResponse
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from handrail.models import parts, prices, stream
from handrail.models.choice import PROVIDERS, Choice, access, patience
from handrail.models.clients import connect
from handrail.models.failures import OutputLimit, Passing, declined, explain
from handrail.models.splice import CURRENT, Sent, Splice
from handrail.models.transcript import CARRY_ON, Transcript, clean
from handrail.rules.messages import Message, ToolSpec, Usage
from handrail.rules.stop import Stop

# Keep-alive comments hide a stall from the read time-out, so a whole reply is bounded as well.
PATIENCES_FOR_A_REPLY = 6


class Exchange:
    def __init__(self, choice: Choice, system: str, tools: Sequence[ToolSpec], headers: Mapping[str, str]) -> None:
        self.choice, self.access, self.patience = choice, access(choice), patience()
        self.client = connect(choice.name, self.access)
        self.transcript = Transcript(choice.name)
        self._system, self._tools = clean(system), tools
        self._sent: Sent | None = None
        self._sent_count = 0
        self._reasoned = False
        self._settings = ModelSettings(
            extra_headers={name: quote(clean(value)) for name, value in headers.items()},
            timeout=self.patience,
            cache=True,
        )
        if choice.effort:
            self._settings["thinking"] = choice.effort
        if choice.provider not in PROVIDERS:
            self._settings["max_retries"] = 0

    def attempt(
        self, stop: Stop, on_text: Callable[[str], None] | None, max_tokens: int, allow_tools: bool
    ) -> tuple[Message, Usage, bool]:
        """The reply to the transcript, its usage, and whether it was cut off."""
        max_tokens = min(max_tokens, self.client.output_limit or max_tokens)
        settings = self._settings | {"max_tokens": max_tokens}
        if self._tools and not allow_tools:
            settings["tool_choice"] = "none"
        new = self.transcript.messages[self._sent_count :]
        splice = Splice(self._sent if allow_tools and self._stands_alone(new) else None)
        opener = self._opener(splice, new, settings)
        response = stream.read(opener, self.patience * PATIENCES_FOR_A_REPLY, stop, on_text)
        if isinstance(response, Exception):
            failure = explain(response, self.choice, self.access)
            if isinstance(failure, OutputLimit) and 0 < failure.limit < max_tokens:
                self.client.output_limit = failure.limit
                return self.attempt(stop, on_text, max_tokens, allow_tools)
            raise failure
        if response.finish_reason == "content_filter":
            raise declined(self.choice)
        if not _finished(response):
            raise Passing(f"The reply of {self.choice.name} broke off")
        if allow_tools:
            self._sent, self._sent_count = splice.after, len(self.transcript.messages)
            self._reasoned = self._reasoned or any(message.opaque for message in new)
        message = parts.to_message(response, self.choice.name, self.transcript.call_ids)
        return message, self._usage(response, message), response.finish_reason == "length"

    def _stands_alone(self, new: Sequence[Message]) -> bool:
        """Whether these map to the same bytes without the messages before them.

        Some servers want a reasoning field on every reply once one has it, which only the whole history shows.
        """
        replies = [message for message in new if message.role == "assistant"]
        alike = all(bool(reply.opaque) == self._reasoned for reply in replies)
        return bool(new) and new[0].role == "assistant" and alike

    def _opener(self, splice: Splice, new: Sequence[Message], settings: ModelSettings) -> stream.Opener:
        model = self.client.model
        if splice.before:
            messages, parameters = parts.to_history([CARRY_ON, *new]), ModelRequestParameters()
        else:
            messages, parameters = parts.to_history(self.transcript.messages), self._opening()
        if model.profile.get("tool_call_id_length"):
            messages = model.prepare_messages(messages, parameters)

        @asynccontextmanager
        async def opened() -> AsyncIterator[StreamedResponse]:
            CURRENT.set(splice)
            async with model_request_stream(
                model, messages, model_settings=settings, model_request_parameters=parameters, instrument=False
            ) as response:
                yield response

        return opened

    def _opening(self) -> ModelRequestParameters:
        tools = [
            ToolDefinition(name=t.name, description=t.description, parameters_json_schema=t.parameters, strict=False)
            for t in self._tools
        ]
        instructions = [InstructionPart(self._system)] if self._system else []
        return ModelRequestParameters(function_tools=tools, instruction_parts=instructions)

    def _usage(self, response: ModelResponse, reply: Message) -> Usage:
        told = response.usage
        read = told.input_tokens or _estimate(self.transcript.messages, f"{self._system}{self._tools}")
        written = told.output_tokens or _estimate([reply], response.thinking or "")
        cost = prices.cost(self.choice, read, written, told.cache_read_tokens, told.cache_write_tokens)
        return Usage(read, written, told.cache_read_tokens, cost)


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
