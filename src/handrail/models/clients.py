"""pydantic-ai's model objects, each built once."""

import functools
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from handrail.models.choice import PROVIDERS, Access
from handrail.models.failures import quote
from handrail.models.loading import LOADING
from handrail.models.retries import Pause
from handrail.rules.errors import SetupFailure

if TYPE_CHECKING:
    from pydantic_ai.models import Model
    from pydantic_ai.providers import Provider

# pydantic-ai knows Claude's limits.
OUTPUT_LIMITS = {r"gpt-3\.5|gpt-4(-|$)|gpt-4o-2024-05-13": 4096, r"gemini-(1\.5|2\.0)|deepseek-chat": 8192}


@dataclass
class Client:
    model: "Model"
    pause: Pause
    output_limit: int | None
    """Known from the model's name, or learnt from the provider's refusal of a higher one."""


def connect(name: str, access: Access) -> Client:
    with LOADING:
        return _connect(name, access)


@functools.cache
def _connect(name: str, access: Access) -> Client:
    from pydantic_ai.exceptions import UserError
    from pydantic_ai.models import infer_model

    provider = name.partition(":")[0]
    try:
        model = infer_model(name, lambda _: _provider(provider, access)) if provider in PROVIDERS else infer_model(name)
    except (UserError, ImportError, ValueError) as error:
        raise SetupFailure(
            f"Cannot use {name} ({quote(str(error), access)}). Mend that, or set HANDRAIL_MODEL or --model "
            f"to a model of {', '.join(PROVIDERS)}."
        ) from error
    limit = next((limit for start, limit in OUTPUT_LIMITS.items() if re.match(start, model.model_name)), None)
    return Client(model, _pause(access.url or provider), limit)


@functools.cache
def _pause(_provider: str) -> Pause:
    return Pause()


def _provider(name: str, access: Access) -> "Provider[Any]":
    from handrail.models.http import HttpClient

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
