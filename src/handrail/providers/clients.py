"""pydantic-ai's model objects, each built once. A provider's library is imported when it is first used."""

import functools
import re
from dataclasses import dataclass
from typing import Any

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider

from handrail import runtime
from handrail.providers.failures import quote
from handrail.providers.http import HttpClient
from handrail.providers.protocol import Access
from handrail.rules.errors import SetupFailure

# pydantic-ai knows Claude's limits.
OUTPUT_LIMITS = {r"gpt-3\.5|gpt-4(-|$)|gpt-4o-2024-05-13": 4096, r"gemini-(1\.5|2\.0)|deepseek-chat": 8192}


@dataclass
class Client:
    model: Model
    output_limit: int | None
    """Known from the model's name, or learnt from the provider's refusal of a higher one."""


@functools.cache
def connect(name: str, access: Access) -> Client:
    try:
        with runtime.loading():
            model = infer_model(name, lambda provider: _provider(provider, access)) if access.url else infer_model(name)
    except (UserError, ImportError, ValueError) as error:
        raise SetupFailure(
            f"Cannot use {name} ({quote(str(error), access)}). Mend that, or set another HANDRAIL_MODEL or --model."
        ) from error
    limit = next((limit for start, limit in OUTPUT_LIMITS.items() if re.match(start, model.model_name)), None)
    return Client(model, limit)


def _provider(name: str, access: Access) -> Provider[Any]:
    # The SDKs insist on a key even for a server that takes none.
    key, url, http = access.key or "none", access.url, HttpClient(access.url)
    if name == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AsyncAnthropic(api_key=key, base_url=url, http_client=http, max_retries=0)
        return AnthropicProvider(anthropic_client=anthropic)
    if name == "google":
        from google.genai.types import HttpRetryOptions
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleProvider(api_key=key, base_url=url, http_client=http, retry_options=HttpRetryOptions(attempts=1))
    from openai import AsyncOpenAI

    openai = AsyncOpenAI(api_key=key, base_url=url, http_client=http, max_retries=0)
    if name == "openrouter":
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        return OpenRouterProvider(openai_client=openai)
    if name == "ollama":
        from pydantic_ai.providers.ollama import OllamaProvider

        return OllamaProvider(openai_client=openai)
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIProvider(openai_client=openai)
