"""One conversation's socket to the provider process."""

import pickle
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from handrail.providers import process
from handrail.providers.protocol import HEAD, Ask, Opening, Passing, Reply, frame
from handrail.rules.errors import Failure
from handrail.rules.messages import Message
from handrail.rules.stop import Stop


class Channel:
    """It closes itself on any exception."""

    def __init__(self, opening: Opening, stop: Stop) -> None:
        self._socket = process.connect()
        self._incoming = self._socket.makefile("rb")
        self._history: list[Message] = []
        self._request(opening, stop, None)

    def can_continue(self, history: Sequence[Message]) -> bool:
        return not self._incoming.closed and list(history[: len(self._history)]) == self._history

    def ask(
        self,
        history: Sequence[Message],
        max_tokens: int,
        allow_tools: bool,
        stop: Stop,
        on_text: Callable[[str], None] | None,
    ) -> Reply:
        news = history[len(self._history) :]
        self._history += news
        reply: Reply = self._request(Ask(news, max_tokens, allow_tools), stop, on_text)
        return reply

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()

    def _request(self, item: Opening | Ask, stop: Stop, on_text: Callable[[str], None] | None) -> Any:
        try:
            with stop.calls(self._interrupt):
                # If the other side has gone, the read says so.
                with suppress(ConnectionError):
                    self._socket.sendall(frame(item))
                while isinstance(answer := self._receive(stop), str):
                    if on_text:
                        on_text(answer)
            if isinstance(answer, Failure):
                raise answer
        except BaseException:
            self.close()
            raise
        return answer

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
