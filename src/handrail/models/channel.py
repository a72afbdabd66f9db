"""One conversation's socket to the provider process."""

import pickle
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from handrail.providers import process
from handrail.providers.protocol import GO, HEAD, Ask, Opening, Passing, Reply, frame
from handrail.rules.errors import Failure
from handrail.rules.messages import Message
from handrail.rules.stop import Stop


class Channel:
    """It closes itself on any exception."""

    def __init__(self, opening: Opening, stop: Stop) -> None:
        self._socket = process.connect()
        self._incoming = self._socket.makefile("rb")
        self._history: list[Message] = []
        self._prepared: int | None = None
        """The output limit of the request that is built and waits."""
        self._request(opening, stop, None)

    def can_continue(self, history: Sequence[Message]) -> bool:
        return not self._incoming.closed and list(history[: len(self._history)]) == self._history

    def prepare(self, history: Sequence[Message], max_tokens: int) -> None:
        """Has the request built, unless it just was, but not sent."""
        news = history[len(self._history) :]
        if news or self._prepared != max_tokens:
            self._history += news
            self._prepared = max_tokens
            self._send(Ask(news, max_tokens))

    def go(self, stop: Stop, on_text: Callable[[str], None] | None) -> Reply:
        self._prepared = None
        reply: Reply = self._request(GO, stop, on_text)
        return reply

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()

    def _request(self, item: object, stop: Stop, on_text: Callable[[str], None] | None) -> Any:
        try:
            with stop.calls(self._interrupt):
                self._send(item)
                while isinstance(answer := self._receive(stop), str):
                    if on_text:
                        on_text(answer)
            if isinstance(answer, Failure):
                raise answer
        except BaseException:
            self.close()
            raise
        return answer

    def _send(self, item: object) -> None:
        with suppress(ConnectionError):  # the next read says why
            self._socket.sendall(frame(item))

    def _receive(self, stop: Stop) -> object:
        try:
            size = int.from_bytes(self._incoming.read(HEAD))
            item = pickle.loads(self._incoming.read(size))
        except (ConnectionError, EOFError, pickle.UnpicklingError):
            item = Passing("handrail's provider process ended", attempts=3)
        stop.check()
        return item

    def _interrupt(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
