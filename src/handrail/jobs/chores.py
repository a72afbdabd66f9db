"""What a worker does now and then, apart from its heartbeat so that a slow disk cannot make it look dead."""

import logging
import threading
from collections.abc import Callable

from handrail.store.db import snapshot, transaction
from handrail.store.tables import rounds
from handrail.team import wakeups

logger = logging.getLogger(__name__)

_MINUTE = 60.0


def start(closing: threading.Event, tidy_queue: Callable[[], None] | None) -> None:
    """Only a worker on the shared queue has one to tidy, and only such a worker looks after other rounds."""
    _repeat(_clean_up, _MINUTE, 60 * _MINUTE, closing)
    if tidy_queue:
        _repeat(tidy_queue, _MINUTE, _MINUTE, closing)
        _repeat(_look_at_pull_requests, _MINUTE, _MINUTE, closing)


def _repeat(chore: Callable[[], object], first: float, period: float, closing: threading.Event) -> None:
    def run() -> None:
        pause = first
        while not closing.wait(pause):
            pause = period
            try:
                chore()
            except Exception:
                logger.exception("A chore failed, and will be tried again")

    threading.Thread(target=run, name=chore.__name__, daemon=True).start()


def _clean_up() -> None:
    from handrail.delivery import cleanup

    cleanup.sweep()


def _look_at_pull_requests() -> None:
    with snapshot() as tx:
        published = tx.rows(rounds.select().where(rounds.c.state == "delivered", rounds.c.pull_number.is_not(None)))
    for round in published:
        with transaction() as tx:
            wakeups.nudge(tx, tx.get(rounds, round.id).project_id, round.id)
