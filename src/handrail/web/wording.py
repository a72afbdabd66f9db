"""Numbers, statuses and reasons as the page words them."""

from handrail.rules.actors import Rank, reaches
from handrail.rules.errors import Origin
from handrail.rules.plans import SETTLED
from handrail.rules.text import counted

LANES = {
    "Queued": ("queued",),
    "Working": ("working",),
    "In review": ("in_review",),
    "Blocked": ("blocked",),
    "Done": SETTLED,
}

ORIGINS: dict[Origin, tuple[str, str]] = {
    "infra": ("Something outside failed", "Mend the cause above, or wait for it to pass. Then try again."),
    "model": ("The model could not go on", "Tell the agent how to go on, or resume with another model."),
    "policy": ("A rule stopped it", "Take the decision that waits, or change the rule in the settings."),
    "code": ("The code failed", "Mend the cause above. Then try again."),
}
"""What each origin means, and the next step."""


def lack(held: Rank, needed: Rank) -> str | None:
    """Why a control is inert for this role, if it is."""
    return None if reaches(held, needed) else f"Needs the {needed} role; yours is {held}."


def words(name: str) -> str:
    return name.replace("_", " ")


def usd(amount: float | None) -> str:
    if amount is None:
        return "cost unknown"
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def tokens(number: int) -> str:
    for size, suffix in ((10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:.1f}{suffix} tokens"
    return counted(number, "token")


def duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.{int(seconds < 10)}f} s"
