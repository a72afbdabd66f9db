"""A conversation's requests as pydantic-ai takes them."""

from collections.abc import Callable, Mapping, Sequence
from urllib.parse import quote

from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import InstructionPart, ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from handrail.models import parts, prices, stream
from handrail.models.choice import PROVIDERS, Choice, access, patience
from handrail.models.clients import connect
from handrail.models.failures import OutputLimit, Passing, declined, explain
from handrail.models.transcript import Transcript, clean
from handrail.rules.messages import Message, ToolSpec, Usage
from handrail.rules.stop import Stop

# Keep-alive comments hide a stall from the read time-out, so a whole reply is bounded as well.
PATIENCES_FOR_A_REPLY = 6


class Exchange:
    def __init__(self, choice: Choice, system: str, tools: Sequence[ToolSpec], headers: Mapping[str, str]) -> None:
        self.choice, self.access, self.patience = choice, access(choice), patience()
        self.client = connect(choice.name, self.access)
        self.transcript = Transcript(choice.name)
        self.system, self.tools = clean(system), tools
        self.mapped: list[ModelMessage] = []
        self.mapped_count = 0
        self.parameters = ModelRequestParameters(
            function_tools=[
                ToolDefinition(
                    name=t.name, description=t.description, parameters_json_schema=t.parameters, strict=False
                )
                for t in tools
            ],
            instruction_parts=[InstructionPart(self.system)] if system else [],
        )
        self.settings = ModelSettings(
            extra_headers={name: quote(clean(value)) for name, value in headers.items()},
            timeout=self.patience,
            cache=True,
        )
        if choice.effort:
            self.settings["thinking"] = choice.effort
        if choice.provider not in PROVIDERS:
            self.settings["max_retries"] = 0

    def attempt(
        self, stop: Stop, on_text: Callable[[str], None] | None, max_tokens: int, allow_tools: bool
    ) -> tuple[Message, Usage, bool]:
        """The reply to the transcript, its usage, and whether it was cut off."""
        max_tokens = min(max_tokens, self.client.output_limit or max_tokens)
        settings = self.settings | {"max_tokens": max_tokens}
        if self.tools and not allow_tools:
            settings["tool_choice"] = "none"
        response = stream.read(self._opener(settings), self.patience * PATIENCES_FOR_A_REPLY, stop, on_text)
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
        message = parts.to_message(response, self.choice.name, self.transcript.call_ids)
        return message, self._usage(response, message), response.finish_reason == "length"

    def _opener(self, settings: ModelSettings) -> stream.Opener:
        for message in self.transcript.messages[self.mapped_count :]:
            parts.append(self.mapped, message)
        self.mapped_count = len(self.transcript.messages)
        return lambda: model_request_stream(
            self.client.model,
            self.mapped,
            model_settings=settings,
            model_request_parameters=self.parameters,
            instrument=False,
        )

    def _usage(self, response: ModelResponse, reply: Message) -> Usage:
        told = response.usage
        read = told.input_tokens or _estimate(self.transcript.messages, f"{self.system}{self.tools}")
        written = told.output_tokens or _estimate([reply], response.thinking or "")
        cost = prices.cost(self.choice, read, written, told.cache_read_tokens, told.cache_write_tokens)
        return Usage(read, written, told.cache_read_tokens, cost)


def _finished(response: ModelResponse) -> bool:
    """pydantic-ai reports `stop` for a chat stream that merely ends, so the provider's own reason is the evidence."""
    if response.state != "complete":
        return False
    if response.finish_reason == "stop":
        return "finish_reason" in (response.provider_details or {}) or response.usage.output_tokens > 0
    return response.finish_reason is not None


def _estimate(messages: Sequence[Message], besides: str) -> int:
    """Three characters a token, which errs on the high side for code and prose alike."""
    size = sum(len(m.text) + sum(len(call.name) + len(call.arguments) for call in m.calls) for m in messages)
    return (size + len(besides)) // 3 + 4 * len(messages)
