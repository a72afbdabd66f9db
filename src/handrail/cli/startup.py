"""Getting from the prompt to the first model request quickly."""

import threading
from contextlib import suppress

from handrail.rules.errors import Failure


def warm(agent: str, model: str | None) -> None:
    """Has the provider's library loaded while git, the sandbox's probe and the tests run."""
    from handrail import models

    def load() -> None:
        # The agent that needs the model meets the same failure, and puts it in the inbox.
        with suppress(Failure):
            models.warm(models.choose(agent, model))

    threading.Thread(target=load, name="warm", daemon=True).start()
