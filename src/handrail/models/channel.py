"""One conversation's socket to the provider process."""

import pickle
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from handrail.providers import process
from handrail.providers.protocol import GO, HEAD, PATIENCES_FOR_A_REPLY, Ask, Opening, Passing, Reply, frame
from handrail.rules.errors import Failure
from handrail.rules.messages import Message
from handrail.rules.stop import Stop

GRACE = 60
"""Seconds that the process has beyond its own time-outs, also for its imports."""
_LONGEST_HOLD = 1
"""Seconds for which a prepared request may wait, since its time-outs already run."""


class Channel:
    """It closes itself on any exception."""

    def __init__(self, opening: Opening, stop: Stop) -> None:
        self._socket, self._process = process.connect()
        self._socket.settimeout(min(opening.patience * PATIENCES_FOR_A_REPLY + GRACE, 1e6))
        self._incoming = self._socket.makefile("rb")
        self._history: list[Message] = []
        self._prepared: Ask | None = None
        self._prepared_at = 0.0
        self._request(opening, stop, None)

    def can_continue(self, history: Sequence[Message]) -> bool:
        if self._incoming.closed or (self._prepared and time.monotonic() > self._prepared_at + _LONGEST_HOLD):
            return False
        return list(history[: len(self._history)]) == self._history

    def prepare(self, history: Sequence[Message], max_tokens: int, stop: Stop) -> None:
        """Has the request built, unless it just was, but not sent."""
        news = history[len(self._history) :]
        if news or self._prepared is None or self._prepared.max_tokens != max_tokens:
            self._history += news
            self._prepared, self._prepared_at = Ask(news, max_tokens), time.monotonic()
            with self._watched(stop):
                self._send(self._prepared)

    def go(self, stop: Stop, on_text: Callable[[str], None] | None) -> Reply:
        self._prepared = None
        reply: Reply = self._request(GO, stop, on_text)
        return reply

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()

    def _request(self, item: object, stop: Stop, on_text: Callable[[str], None] | None) -> Any:
        with self._watched(stop):
            self._send(item)
            while isinstance(answer := self._receive(stop), str):
                stop.check()
                if on_text:
                    on_text(answer)
            if isinstance(answer, Failure):
                raise answer
        return answer

    def _send(self, item: object) -> None:
        with suppress(ConnectionError):  # the next read says why
            self._socket.sendall(frame(item))

    def _receive(self, stop: Stop) -> object:
        try:
            size = int.from_bytes(self._incoming.read(HEAD))
            return pickle.loads(self._incoming.read(size))
        except (ConnectionError, EOFError, pickle.UnpicklingError):
            stop.check()
            return Passing(f"handrail's provider process ended ({self._process.cause_of_death()})", attempts=3)

    @contextmanager
    def _watched(self, stop: Stop) -> Iterator[None]:
        try:
            with stop.calls(self._interrupt):
                yield
        except BaseException as error:
            self.close()
            if not isinstance(error, TimeoutError):
                raise
            self._process.kill()
            raise Passing("handrail's provider process fell silent", attempts=3) from None

    def _interrupt(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
