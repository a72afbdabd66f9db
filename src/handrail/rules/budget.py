"""Whether a model call fits a round's budget."""

from dataclasses import dataclass

DEFAULT_USD = 20.0
DEFAULT_UNPRICED_TOKENS = 10_000_000
MAX_OUTPUT_TOKENS = 16_000


@dataclass(frozen=True)
class Amount:
    usd: float = 0
    tokens: int = 0
    unpriced_tokens: int = 0

    @classmethod
    def of(cls, tokens: int, usd: float | None) -> "Amount":
        return cls(usd or 0, tokens, tokens if usd is None else 0)

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.usd + other.usd, self.tokens + other.tokens, self.unpriced_tokens + other.unpriced_tokens)


@dataclass(frozen=True)
class Budget:
    usd: float
    tokens: int | None
    """None limits only the tokens that have no known price."""

    @property
    def token_limit(self) -> int:
        return DEFAULT_UNPRICED_TOKENS if self.tokens is None else self.tokens

    def holds(self, amount: Amount) -> bool:
        return self.raised_for(amount) == self

    def raised_for(self, amount: Amount) -> "Budget":
        """Each limit that `amount` would pass is doubled, or set to twice `amount` if that is not enough."""
        counted = amount.unpriced_tokens if self.tokens is None else amount.tokens
        usd, tokens = self.usd, self.tokens
        if amount.usd > usd:
            usd = 2 * usd if 2 * usd >= amount.usd else round(2 * amount.usd + 0.005, 2)
        if counted > self.token_limit:
            tokens = 2 * self.token_limit if 2 * self.token_limit >= amount.tokens else 2 * amount.tokens
        return Budget(usd, tokens)
