"""Getting from the prompt to the first model request quickly."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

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


def load_worker() -> None:
    """Called before a command writes: until its own worker is up, a server's worker would take the new jobs."""
    with loading():
        import_module("handrail.jobs")


def load_worker_and_sandbox() -> None:
    """The probe is a subprocess, so it costs nothing beside the imports. Raises if the chosen sandbox cannot work."""
    from concurrent.futures import ThreadPoolExecutor

    from handrail.workspace import sandbox

    with ThreadPoolExecutor(1) as pool:
        probe = pool.submit(sandbox.kind)
        load_worker()
        probe.result()


def warm(agent: str, model: str | None) -> None:
    """Loads the provider's library while git and the tests run."""
    from handrail import models

    def load() -> None:
        # The agent that needs the model meets the same failure, and puts it in the inbox.
        with loading(), suppress(Failure):
            models.warm(models.choose(agent, model))

    threading.Thread(target=load, name="warm", daemon=True).start()
