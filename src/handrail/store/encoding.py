"""How values are spelled in the database, the same on SQLite and PostgreSQL."""

import json
import secrets
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def new_id(prefix: str) -> str:
    return f"{prefix}_{''.join(_ALPHABET[byte % 32] for byte in secrets.token_bytes(10))}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and nothing can store half of a surrogate pair."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def dumps(value: Any) -> str:
    return storable(_ENCODER.encode(value))


class Text(sa.TypeDecorator[str]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and storable(value)
