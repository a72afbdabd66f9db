"""What the wire formats share."""

import json
import uuid


class Invalid(Exception):
    """A request that the real provider answers with 400."""


def require(condition, why):
    if not condition:
        raise Invalid(why)


def fresh(prefix):
    return prefix + uuid.uuid4().hex[:20]


def event(data, name=None):
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


def halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def written(call):
    return call["raw"] if "raw" in call else json.dumps(call.get("arguments", {}))


def is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def signature(thought):
    """A stand-in can check a signature without remembering it, as a provider does."""
    return (thought.encode() * 3).hex() * 2
