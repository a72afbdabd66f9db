"""How one thread tells another to give up what it is waiting for."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Stopped(Exception):
    """Raised by a wait that a `Stop` cut short."""


class Stop:
    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._hooks: list[Callable[[], object]] = []

    def set(self) -> None:
        with self._lock:
            self._event.set()
            hooks, self._hooks = self._hooks, []
        for hook in hooks:
            hook()

    def is_set(self) -> bool:
        return self._event.is_set()

    def check(self) -> None:
        if self.is_set():
            raise Stopped

    def sleep(self, seconds: float) -> None:
        if self._event.wait(seconds):
            raise Stopped

    @contextmanager
    def calls(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """While the block runs, `set` calls `interrupt` on the stopping thread."""
        with self._lock:
            self.check()
            self._hooks.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                if interrupt in self._hooks:
                    self._hooks.remove(interrupt)
