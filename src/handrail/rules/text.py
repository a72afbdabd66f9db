"""Small rules for text that people and models wrote."""

import re
import unicodedata

from handrail.rules.errors import Refusal

MAX_MESSAGE_BYTES = 1024 * 1024
MAX_RESULT = 30_000


def checked(field: str, text: str) -> str:
    """A request or message as it is stored."""
    if len(text.encode(errors="replace")) > MAX_MESSAGE_BYTES:
        raise Refusal("too_large", f"The {field} is over the limit of 1 MB.")
    if not text.strip():
        raise Refusal("invalid", f"The {field} is empty.")
    return re.sub(r"\r\n?", "\n", text).strip()


def clip(text: str, limit: int) -> str:
    """At most `limit` characters: the head and the tail."""
    if len(text) <= limit:
        return text
    note = f"\n[... the middle of {len(text):,} characters is left out ...]\n"
    half = max(0, limit - len(note)) // 2
    return text[:half] + note + text[len(text) - half :]


def headline(text: str, limit: int = 72) -> str:
    line = " ".join(text.lstrip("# \t\n")[: 4 * limit].partition("\n")[0].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def slug(title: str) -> str:
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", plain)[:6])[:48].rstrip("-") or "change"


def some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code(text: str) -> str:
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", text))])
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{' '.join(text.splitlines())}{pad}{ticks}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
