"""The one retry layer. The providers' own are switched off."""

import functools
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from handrail.providers.protocol import Passing
from handrail.rules.errors import Failure
from handrail.rules.stop import Stop

T = TypeVar("T")

FIRST_DELAY = 0.25
LONGEST_WAIT = 900


class Pause:
    """The moment before which nobody calls a provider."""

    def __init__(self) -> None:
        self._until = 0.0
        self._lock = threading.Lock()

    def extend(self, seconds: float) -> None:
        with self._lock:
            self._until = max(self._until, time.monotonic() + seconds)

    def wait(self, stop: Stop) -> None:
        while (left := self._until - time.monotonic()) > 0:
            stop.sleep(left)


@functools.cache
def pause_of(_provider: str) -> Pause:
    return Pause()


def persist(attempt: Callable[[], T], pause: Pause, stop: Stop, on_retry: Callable[[str], None] | None) -> T:
    failed, waited = 0, 0.0
    while True:
        pause.wait(stop)
        try:
            return attempt()
        except Passing as fault:
            failed += 1
            # A rate limit is counted by the minute, so a busy provider is given longer than a broken one.
            backoff = min(60, FIRST_DELAY * (2 if fault.busy else 1) * 2 ** (failed - 1)) * random.uniform(0.75, 1)
            delay = backoff if fault.retry_after is None else max(fault.retry_after, FIRST_DELAY)
            waited += delay
            if waited > LONGEST_WAIT:
                raise Failure("infra", f"{fault}. It asks for a wait of {delay:.0f} s. Resume then.") from None
            if fault.busy:
                pause.extend(delay)
            if failed >= fault.attempts:
                raise Failure("infra", f"{fault}, {failed} times in a row. Resume when it is back.") from None
            if on_retry:
                on_retry(f"{fault}. Trying again in {delay:.1f} s.")
            stop.sleep(delay)
