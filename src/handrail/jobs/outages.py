"""How long to bear with a database that is locked, full or gone."""

import logging
import time

import sqlalchemy as sa

from handrail.rules.errors import Failure
from handrail.store.db import cause_of

logger = logging.getLogger(__name__)

TROUBLE = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)
PATIENCE = 30.0
_QUIET = 300.0


class Outage:
    """The failures of one activity. Each has its own, since a heartbeat may succeed where a larger write cannot."""

    def __init__(self) -> None:
        self._first = self._last = -_QUIET

    def note(self, error: Exception) -> Failure | None:
        """The reason to give up, once patience has run out."""
        now = time.monotonic()
        if now - self._last >= _QUIET:
            self._first = now
            logger.warning("The database failed, and will be tried again: %s", cause_of(error))
        self._last = now
        if now - self._first < PATIENCE:
            return None
        return Failure("infra", f"The database keeps failing: {cause_of(error)}. Mend that, then resume.")

    def pause(self) -> float:
        """It doubles, since each new try of a job may pay for a model reply that cannot be stored."""
        return min(max(self._last - self._first, PATIENCE / 60), PATIENCE / 4)

    def end(self) -> None:
        self._last = -_QUIET
