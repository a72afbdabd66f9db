"""The worker: it finds the jobs that wait, sees each one started, and takes over from the dead.

A worker that follows one round (the command line's) takes only that round's jobs, and while it lives other
workers leave those to it: they run with the keys and toolchains of the terminal that asked.
It shares nothing, so it starts its jobs itself. Every other worker's jobs pass through the shared queue.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Self

from handrail import runtime, telemetry
from handrail.jobs import chores
from handrail.jobs.outages import TROUBLE, Outage
from handrail.jobs.presence import Presence
from handrail.jobs.runs import Runs, current, park
from handrail.rules.errors import Failure, own_fault
from handrail.store import queue
from handrail.store.db import database, snapshot, transaction, use_spare_connections
from handrail.store.encoding import new_id
from handrail.store.tables import jobs, workers
from handrail.store.tx import Row, Tx

if TYPE_CHECKING:
    from handrail.jobs.shared_queue import SharedQueue

logger = logging.getLogger(__name__)

_TICK = 0.2
_HEARTBEAT = 2.0
_BATCH = 100
_OVERDUE = 5.0
_DRAIN = 3.0
_FAREWELL = 1.0


class Worker:
    """A context manager; one for each process. Leaving it stops its jobs and leaves them to the next worker."""

    def __init__(self, round_id: str | None = None) -> None:
        self.id, self.round_id = new_id(database().name), round_id
        self.failure: Failure | None = None
        """Why it cannot go on, once the database has stayed out of reach."""
        self._presence = Presence(self.id, round_id)
        self._runs = Runs(self.id, self._serves, self._fail)
        self._shared: SharedQueue | None = None
        self._unclaimed_since: dict[str, float] = {}
        self._least_busy = True
        self._poked, self._closing = threading.Event(), threading.Event()
        self._keeper = threading.Thread(target=self._keep_house, name="housekeeping", daemon=True)

    def __enter__(self) -> Self:
        telemetry.start_tracing()
        runtime.allow_many_files()
        with ExitStack() as undo:
            if self.round_id is None:
                from handrail.jobs.shared_queue import SharedQueue

                self._shared = undo.enter_context(SharedQueue(self.id, self._runs.start))
            undo.enter_context(self._presence)
            self._undo = undo.pop_all()
        queue.dispatcher = self
        self._keeper.start()
        chores.start(self._closing, self._shared.forget_old if self._shared else None)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self.poke()
        self._runs.drain(_DRAIN)
        queue.dispatcher = None
        # A locked or lost database must not hold up the exit. The next worker finishes what is left.
        farewell = threading.Thread(target=self._leave, name="leaving", daemon=True)
        farewell.start()
        farewell.join(_FAREWELL)
        self._undo.close()
        telemetry.flush()

    def dispatch(self, tx: Tx, job: Row) -> None:
        if not self._serves(tx, job):
            return
        workflow = new_id("wfl")
        tx.update(jobs, job.id, workflow=workflow, worker=self.id)
        if self._shared is None:
            tx.on_commit.append(partial(self._runs.start, job.id, workflow))
            return
        self._shared.put(tx, job.id, workflow)
        if self._least_busy:
            tx.on_commit.append(self._shared.take_now)

    def poke(self) -> None:
        self._poked.set()

    def _serves(self, tx: Tx, job: Row) -> bool:
        if self._closing.is_set() or self.failure:
            return False
        return job.round_id == self.round_id if self.round_id else tx.last(workers, round_id=job.round_id) is None

    def _fail(self, failure: Failure) -> None:
        self.failure = self.failure or failure

    def _keep_house(self) -> None:
        use_spare_connections()
        watching, beating = Outage(), Outage()
        next_beat = time.monotonic() + _HEARTBEAT
        self._attempt(self._watch, watching)
        while not self._closing.is_set() and not self.failure:
            self._poked.wait(_TICK)
            self._poked.clear()
            if time.monotonic() >= next_beat:
                self._attempt(self._presence.beat, beating)
                next_beat = time.monotonic() + _HEARTBEAT
            self._attempt(self._watch, watching)

    def _attempt(self, duty: Callable[[], None], outage: Outage) -> None:
        try:
            duty()
            outage.end()
        except (*TROUBLE, OSError) as error:
            self._presence.excuse_silence()
            if failure := outage.note(error):
                self._fail(failure)
        except Exception as error:
            logger.exception("The worker failed")
            self._fail(own_fault(error))

    def _watch(self) -> None:
        """Stops revoked jobs, takes over from dead workers, and dispatches the jobs that wait for a worker."""
        claims = self._runs.claims()
        with snapshot() as tx:
            present = tx.find(workers)
            listed = tx.find(jobs, round_id=self.round_id) if self.round_id else tx.find(jobs)
            parked = [job for job in listed if job.workflow is None and self._serves(tx, job)]
        self._runs.stop(claims - {job.claim for job in listed})
        load = Counter(job.worker for job in listed if job.claim)
        self._least_busy = all(load[self.id] <= load[other.id] for other in present if other.round_id is None)
        unknown = {job.worker for job in listed if job.worker} - {worker.id for worker in present}
        for worker_id in (unknown | self._presence.dead_among(present)) - {self.id}:
            logger.info("Taking over from worker %s", worker_id)
            database().disconnect(worker_id.rpartition("_")[0])
            self._release(worker_id)
            self.poke()
        # Thousands may be parked after a restore, and the heartbeat cannot wait for them all.
        if len(parked) > _BATCH:
            self.poke()
        for job in parked[:_BATCH]:
            with transaction() as tx:
                if waiting := current(tx, job.id, None):
                    self.dispatch(tx, waiting)
        self._start_overdue([job for job in listed if job.worker == self.id and not job.claim])

    def _start_overdue(self, unclaimed: list[Row]) -> None:
        """A job gets lost on its way if whoever took it from the queue dies, or if the queue cannot write."""
        now = time.monotonic()
        self._unclaimed_since = {job.workflow: self._unclaimed_since.get(job.workflow, now) for job in unclaimed}
        for job in unclaimed:
            if now - self._unclaimed_since[job.workflow] > _OVERDUE:
                self._runs.start(job.id, job.workflow)

    def _release(self, worker_id: str) -> None:
        with transaction() as tx:
            for project_id in sorted({job.project_id for job in tx.find(jobs, worker=worker_id)}):
                tx.lock(project_id)
            park(tx, worker=worker_id)
            tx.delete(workers, id=worker_id)
        self._presence.forget(worker_id)

    def _leave(self) -> None:
        self._keeper.join()
        self._attempt(partial(self._release, self.id), Outage())
