"""What a failed call means: try again, shrink the history, mend a setting, or give up."""

import re

from pydantic_ai import exceptions as kinds

from handrail.providers.protocol import Access, Choice, ContextFull, Passing
from handrail.rules.errors import Failure, SetupFailure

# Gateways and local servers word these in their own way, and often send no error code.
TOO_LONG = re.compile(
    r"context[ _-](length|window|size|limit)|(prompt|input) (is )?too long|input token count.*exceeds"
    r"|maximum (prompt|input) length|too many (input )?tokens",
    re.IGNORECASE,
)
NO_CREDIT = re.compile(r"credit balance|insufficient[ _](quota|credits|balance|funds)", re.IGNORECASE)
BAD_KEY = re.compile(r"api[ _]key[ _](not valid|invalid|expired)", re.IGNORECASE)
BAD_MODEL = re.compile(
    r"not a valid model|(invalid|unknown) model|model_not_found|model \S+ (does not exist|not found)"
    r"|not support tool",
    re.IGNORECASE,
)
# OpenRouter says 403 for these as well as for a key that lacks a permission.
BLOCKED = re.compile(r"flagged_input|Request blocked")
GEMINI_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
OUTPUT_LIMIT = re.compile(r"supports at most (\d+) completion tokens|max_tokens: \d+ > (\d+)|max_tokens is \[1, (\d+)]")


class OutputLimit(Failure):
    """The model writes at most `limit` tokens a call, and was asked for more."""

    def __init__(self, message: str, limit: int) -> None:
        super().__init__("infra", message)
        self.limit = limit


def explain(error: Exception, choice: Choice, access: Access) -> Failure:
    status = error.status_code if isinstance(error, kinds.ModelHTTPError) else 0
    body = error.body if isinstance(error, kinds.ModelAPIError) else None
    # Of an error inside OpenRouter's stream pydantic-ai keeps only the message. The SDK's error has its type.
    whole = f"{error} {body} {getattr(error.__cause__, 'body', '')}"
    wait = error.retry_after if isinstance(error, kinds.ModelAPIError) else None
    words = _words(body) or str(error) or type(error).__name__
    words = quote(f"HTTP {status}: {words}" if status else words, access)
    name, setting = choice.name, "HANDRAIL_MODEL, --model or the model in config.toml"

    if "openrouter_in_flight_budget" in whole:
        return Passing(f"Other calls hold the credit for {name} ({words})", attempts=20, busy=True, retry_after=wait)
    if status == 403 and BLOCKED.search(whole):
        return Failure(
            "model", f"A filter before {name} blocked the request ({words}). Reword it, or change {setting}."
        )
    if status == 402 or isinstance(error, kinds.ModelQuotaExceededError) or NO_CREDIT.search(whole):
        return SetupFailure(f"The account for {name} has no credit ({words}). Add some, or set {access.key_variable}.")
    if status in (401, 403) or isinstance(error, kinds.ModelAuthenticationError) or BAD_KEY.search(whole):
        return SetupFailure(f"{name} refused the key ({words}). Check {access.key_variable}.")
    if status == 404 or isinstance(error, kinds.ModelNotFoundError) or BAD_MODEL.search(whole):
        return SetupFailure(f"{name} is not available ({words}). Check {setting}, and {access.url_variable}.")
    if found := OUTPUT_LIMIT.search(whole):
        return OutputLimit(f"{name} refused the output limit ({words}).", int(next(filter(None, found.groups()))))
    limited = status == 429 or isinstance(error, kinds.ModelRateLimitError)
    # OpenAI says 429 for one request that is above the allowance for a whole minute, which no wait mends.
    too_large = status == 413 or "Request too large" in whole
    if (
        too_large
        or isinstance(error, kinds.ModelContextWindowExceededError)
        or (not limited and TOO_LONG.search(whole))
    ):
        return ContextFull(f"The conversation does not fit in {name} ({words}). Choose a model with a larger window.")
    if isinstance(error, kinds.ContentFilterError):
        return declined(choice)
    refused = 300 <= status < 500 and status not in (408, 409, 425, 429)
    if refused or isinstance(error, kinds.ModelRequestRejectedError | kinds.UserError):
        return Failure("infra", f"{name} refused the request ({words}). Run `handrail doctor`, or change {setting}.")
    if isinstance(error, kinds.ModelTimeoutError | kinds.ModelRequestTimeout | TimeoutError) and not status:
        return Passing(f"{name} stalled, and HANDRAIL_MODEL_TIMEOUT ran out", attempts=3)
    if isinstance(error, kinds.ModelConnectionError):
        return Passing(f"The connection to {name} failed ({words.rstrip('.')}; see {access.url_variable})")
    if wait is None and (found := GEMINI_DELAY.search(whole)):
        wait = float(found[1])
    if wait is not None:
        return Passing(f"{name} is busy ({words})", attempts=20, busy=True, retry_after=wait)
    return Passing(f"{name} failed ({words})", busy=limited or isinstance(error, kinds.ModelUnavailableError))


def declined(choice: Choice) -> Failure:
    return Failure("model", f"{choice.name} declined to answer. Reword the request, or choose another model.")


def quote(text: str, access: Access) -> str:
    """A provider's words as one short printable line. Some echo the key that they refuse."""
    if len(access.key) >= 8:
        text = text.replace(access.key, "[key]")
    text = re.sub(r"(?<=://)[^/\s]+@", "", text)
    return "".join(filter(str.isprintable, " ".join(text.split())[:400]))


def _words(body: object) -> str:
    if isinstance(body, dict):
        return _words(body.get("error")) or _words(body.get("message"))
    return body if isinstance(body, str) else ""
