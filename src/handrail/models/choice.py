"""Which model an agent gets, and which variables reach its provider."""

import math
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from handrail import config
from handrail.providers.protocol import Access, Choice
from handrail.rules.errors import SetupFailure


@dataclass(frozen=True)
class Provider:
    keys: tuple[str, ...]
    url_variable: str
    url: str
    default: str | None = None


_OPENAI = Provider(("OPENAI_API_KEY",), "OPENAI_BASE_URL", "https://api.openai.com/v1", "openai:gpt-6.2-sol")
PROVIDERS = {
    "anthropic": Provider(
        ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "anthropic:claude-sonnet-5-6"
    ),
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "openai-responses": _OPENAI,
    "google": Provider(
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com/",
        "google:gemini-3.8-flash",
    ),
    "openrouter": Provider(
        ("OPENROUTER_API_KEY",),
        "OPENROUTER_BASE_URL",
        "https://openrouter.ai/api/v1",
        "openrouter:anthropic/claude-sonnet-5.6",
    ),
    "ollama": Provider(("OLLAMA_API_KEY",), "OLLAMA_BASE_URL", "http://localhost:11434/v1"),
}


def choose(agent: str, override: str | None = None) -> Choice:
    """The most specific setting wins, for the model and for the effort separately."""
    settings = config.load()
    family = agent if agent == "dev-lead" else agent.partition("-")[0]
    keys = (agent, family) if family in ("dev", "qa", "infra") else (agent,)
    own = [settings.agents[key] for key in keys if key in settings.agents]
    names = (override, *(entry.model for entry in own), _variable("HANDRAIL_MODEL"), settings.model)
    effort = next((entry.effort for entry in own if entry.effort), None)
    return Choice(next(filter(None, names), None) or _default(), effort)


def access(choice: Choice) -> Access:
    if not (choice.provider and choice.model and choice.name.isprintable()) or " " in choice.name:
        raise SetupFailure(
            f"{choice.name!r} is not a model name. Write provider:model, such as {PROVIDERS['anthropic'].default}, "
            "where it is set: in the page, --model, HANDRAIL_MODEL or config.toml."
        )
    provider = PROVIDERS.get(choice.provider)
    if provider is None:
        prefix = choice.provider.upper().replace("-", "_")
        named = f"{prefix}_API_KEY"
        key_variable = named if _variable(named) else f"the credentials for {choice.provider}"
        return Access(key_variable, "the provider's address", key=_variable(named))
    key_variable = next(filter(_variable, provider.keys), provider.keys[0])
    key, url = _variable(key_variable), _variable(provider.url_variable)
    # A server of one's own that speaks OpenAI's format often takes no key.
    if not (key or choice.provider == "ollama" or (provider is _OPENAI and url)):
        raise SetupFailure(f"{choice.name} needs a key. Set {' or '.join(provider.keys)}, or another HANDRAIL_MODEL.")
    if not (key.isascii() and key.isprintable()):
        raise SetupFailure(f"{key_variable} holds characters that no key has. Set it again.")
    if url and not _is_http(url):
        raise SetupFailure(f"{provider.url_variable} is not an HTTP address. Set it to one like {provider.url}.")
    return Access(key_variable, provider.url_variable, url or provider.url, key)


def patience() -> float:
    """Seconds of silence after which a stream counts as stalled. Reasoning and local models are silent for minutes."""
    try:
        seconds = float(_variable("HANDRAIL_MODEL_TIMEOUT") or 300)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise SetupFailure("HANDRAIL_MODEL_TIMEOUT must be a number of seconds above zero.")
    return seconds


def _default() -> str:
    for provider in PROVIDERS.values():
        if provider.default and any(map(_variable, provider.keys)):
            return provider.default
    keys = dict.fromkeys(provider.keys[-1] for provider in PROVIDERS.values() if provider.default)
    raise SetupFailure(f"No model is set. Set HANDRAIL_MODEL to provider:model, or set one of {', '.join(keys)}.")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return url.isprintable() and parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
