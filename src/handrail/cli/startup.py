"""Getting from the prompt to the first model request quickly."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from handrail.rules.errors import Failure


@contextmanager
def loading() -> Iterator[None]:
    """What imports create lives for good, so the collector need not look at it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def warm(agent: str, model: str | None) -> None:
    """Loads the provider's library while git, the sandbox's probe and the tests run."""
    from handrail import models

    def load() -> None:
        # The agent that needs the model meets the same failure, and puts it in the inbox.
        with loading(), suppress(Failure):
            models.warm(models.choose(agent, model))

    threading.Thread(target=load, name="warm", daemon=True).start()
