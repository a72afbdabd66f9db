"""Turns any stored history into one that every provider accepts, reading each message once."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic_core import from_json, to_json

from handrail.rules.messages import Call, Message

PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
UNSENDABLE = re.compile("[\0\ud800-\udfff]")
CARRY_ON = Message("user", "Continue.")


def clean(text: str) -> str:
    """Without NULs and lone surrogates, which providers and databases refuse."""
    return text if text.isascii() and "\0" not in text else UNSENDABLE.sub("\ufffd", text)


class Transcript:
    """`messages` only grows, and a history gives the same ones whether it is read at once or step by step."""

    def __init__(self, model: str) -> None:
        self.messages: list[Message] = []
        self.call_ids: set[str] = set()
        self._model = model
        self._open: list[tuple[str, Call]] = []
        """Calls that await a result, each with the id under which it is stored."""
        self._held: list[Message] = []
        """User messages that came between a call and its result."""

    def extend(self, news: Sequence[Message]) -> None:
        for message in news:
            if message.role == "assistant":
                self._reply(message)
            elif message.role == "tool":
                self._result(message)
            else:
                self._say(message.text)
        self._hand_over()

    def _say(self, text: str) -> None:
        (self._held if self._open else self.messages).append(Message("user", _filled(text, "(empty)")))

    def _reply(self, message: Message) -> None:
        self._hand_over()
        self._open = [(call.id, self._portable(call)) for call in message.calls]
        text = _filled(message.text, "" if message.calls else "(no reply)")
        # A signature means something only to the model that made it.
        opaque = message.opaque if message.opaque and message.opaque.get("model") == self._model else None
        self.messages.append(Message("assistant", text, tuple(call for _, call in self._open), opaque=opaque))

    def _result(self, message: Message) -> None:
        waiting = next((pair for pair in self._open if pair[0] == (message.call_id or "")), None)
        if waiting is None:
            self._say(f"The result of an earlier call:\n{message.text}")
            return
        self._open.remove(waiting)
        self.messages.append(Message("tool", _filled(message.text, "(no output)"), call_id=waiting[1].id))
        if not self._open:
            self.messages += self._held
            self._held = []

    def _hand_over(self) -> None:
        """Makes it the model's turn: every call has a result, and the last word is not its own."""
        for stored_id, _ in list(self._open):
            self._result(Message("tool", "No result was recorded.", call_id=stored_id))
        if not self.messages or self.messages[-1].role == "assistant":
            self.messages.append(CARRY_ON)

    def _portable(self, call: Call) -> Call:
        sent = call.id
        if not PORTABLE_ID.fullmatch(sent) or sent in self.call_ids:
            sent = "call_" + hashlib.sha256(f"{len(self.call_ids)} {sent!a}".encode()).hexdigest()[:24]
        self.call_ids.update((sent, call.id))
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
        return replace(call, id=sent, name=name, arguments=_json_object(clean(call.arguments)))


def _filled(text: str, otherwise: str) -> str:
    return otherwise if not text or text.isspace() else clean(text)


def _json_object(arguments: str) -> str:
    try:
        valid = isinstance(from_json(arguments, allow_inf_nan=False), dict)
    except ValueError:
        valid = False
    return arguments if valid else to_json({"invalid_json": arguments[:500]}).decode()
