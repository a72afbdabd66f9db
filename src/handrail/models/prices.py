"""What a model costs and how much it holds: `config.toml` first, then the table that genai-prices ships."""

import functools
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from handrail import config
from handrail.models import replay
from handrail.providers.protocol import Choice, Reply
from handrail.rules.messages import Usage

if TYPE_CHECKING:
    from decimal import Decimal

    from genai_prices.types import ModelInfo, TieredPrices

CACHE_WRITE_SURCHARGE = 1.25
# The library's modules import each other in a cycle, so a second thread could see half of one.
_loading = threading.Lock()


@dataclass(frozen=True)
class Rates:
    """USD for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


def most_cost(choice: Choice, input_tokens: int, output_tokens: int) -> float | None:
    """What a call costs if every input token is billed at the dearest rate. None for a model with no known price."""
    if (rates := _rates(choice, input_tokens)) is None:
        return None
    return (input_tokens * max(rates.input, rates.cache_read, rates.cache_write) + output_tokens * rates.output) / 1e6


def usage(choice: Choice, reply: Reply) -> Usage:
    cost = None
    if rates := _rates(choice, reply.input_tokens):
        fresh = max(0, reply.input_tokens - reply.cache_read - reply.cache_written)
        cached = reply.cache_read * rates.cache_read + reply.cache_written * rates.cache_write
        cost = (fresh * rates.input + cached + reply.output_tokens * rates.output) / 1e6
    return Usage(reply.input_tokens, reply.output_tokens, reply.cache_read, cost)


def context_window(choice: Choice) -> int | None:
    listing = _listing(choice.provider, choice.model)
    return listing.context_window if listing else None


def _rates(choice: Choice, input_tokens: int) -> Rates | None:
    if choice.name == replay.NAME:
        return Rates(0, 0, 0, 0)
    prices = config.load().prices
    if own := prices.get(choice.name) or prices.get(choice.model):
        read = own.input if own.cached_input is None else own.cached_input
        return Rates(own.input, own.output, read, own.input * CACHE_WRITE_SURCHARGE)
    if (listing := _listing(choice.provider, choice.model)) is None:
        return None
    listed = listing.get_prices(datetime.now(UTC))
    if listed.input_mtok is None or listed.output_mtok is None:
        return None
    read_price, write_price = listed.cache_read_mtok, listed.cache_write_mtok
    return Rates(
        _tier(listed.input_mtok, input_tokens),
        _tier(listed.output_mtok, input_tokens),
        _tier(listed.input_mtok if read_price is None else read_price, input_tokens),
        _tier(listed.input_mtok if write_price is None else write_price, input_tokens),
    )


def _tier(price: "Decimal | TieredPrices", input_tokens: int) -> float:
    from genai_prices.types import TieredPrices

    if not isinstance(price, TieredPrices):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if input_tokens > tier.start), price.base))


@functools.cache
def _listing(provider: str, model: str) -> "ModelInfo | None":
    with _loading:
        from genai_prices.data_snapshot import get_snapshot

        snapshot = get_snapshot()
    try:
        return snapshot.find_provider_model(model, None, provider.removeprefix("gateway/"), None)[1]
    except LookupError:
        return None
