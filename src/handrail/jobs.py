"""The worker. DBOS hands it jobs, and each job advances one thing until that thing is blocked.

A worker that follows one round (the command line's) takes only that round's jobs, and while it lives other
workers leave those to it: they run with the keys and toolchains of the terminal that asked.
"""

import fcntl
import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSConfig, EnqueueOptions

from handrail import config
from handrail.rules.errors import Failure, Refusal
from handrail.rules.stop import Stop, Stopped
from handrail.store import queue
from handrail.store.db import database, guarded, snapshot, transaction
from handrail.store.encoding import new_id
from handrail.store.tables import jobs, rounds, workers
from handrail.store.tx import Row, Tx
from handrail.team import endings, wakeups

logger = logging.getLogger(__name__)

_NAME = "handrail"
# Jobs hold no state of their own, so those queued by one version of handrail suit any other.
_VERSION = "1"
_TICK = 0.2
_HEARTBEAT = 2.0
_SILENT_FOR = 10.0
_LOOK_AT_DELIVERIES = 60.0
_DATABASE_PATIENCE = 30.0
_DRAIN = 3.0


def _advancer(key: str) -> Callable[[str, Stop], None]:
    from handrail.agents import loop
    from handrail.delivery import gates, merge_queue, progress

    advancers = {"agt": loop.advance, "sub": gates.advance, "mrq": merge_queue.advance, "rnd": progress.advance}
    return advancers[key.partition("_")[0]]


@DBOS.workflow(name="advance", max_recovery_attempts=None)
def _advance(key: str, workflow: str) -> None:
    _work(key, workflow)


@DBOS.step()
def _work(key: str, workflow: str) -> None:
    if isinstance(queue.dispatcher, Worker):
        queue.dispatcher.work(key, workflow)


class Worker:
    """A context manager; one for each process. Leaving it stops its jobs and leaves them to the next worker."""

    def __init__(self, round_id: str | None = None) -> None:
        self.id, self.round_id = new_id("wrk"), round_id
        self.failure: Failure | None = None
        """Why it cannot go on, once the database has stayed out of reach."""
        self._running: dict[str, tuple[Row, Stop]] = {}
        self._beats: dict[str, tuple[int, float]] = {}
        self._ticked, self._closing = threading.Event(), threading.Event()
        self._failing_since: float | None = None
        self._keeper = threading.Thread(target=self._keep_house, name="housekeeping", daemon=True)

    def __enter__(self) -> Self:
        url = database().url.render_as_string(hide_password=False)
        self._alive = _hold(_lock_file(self.id))
        self._beat()
        settings: DBOSConfig = {
            "name": _NAME,
            "system_database_url": url,
            "application_version": _VERSION,
            "executor_id": self.id,
            "use_listen_notify": False,
            "log_level": "CRITICAL",
        }
        self._client = DBOSClient(system_database_engine=database().engine, application_name=_NAME, lazy=True)
        DBOS(config=settings)
        DBOS.listen_queues([_NAME])
        queue.dispatcher = self
        DBOS.launch()
        DBOS.register_queue(_NAME, polling_interval_sec=0.5)
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self.poke()
        deadline = time.monotonic() + _DRAIN
        while self._running and time.monotonic() < deadline:
            for _job, stop in list(self._running.values()):
                stop.set()
            time.sleep(0.01)
        self._keeper.join(max(0.1, deadline - time.monotonic()))
        queue.dispatcher = None
        # If this fails the lock file is gone all the same, which tells the next worker to finish it.
        with suppress(sa.exc.DBAPIError):
            if not self.failure:
                self._release(self.id)
        threading.Thread(target=DBOS.destroy, daemon=True).start()
        _lock_file(self.id).unlink(missing_ok=True)
        self._alive.close()

    def dispatch(self, tx: Tx, job: Row) -> None:
        if self._keeper.ident is None or not self._serves(tx, job):
            return
        workflow = new_id("wfl")
        options: EnqueueOptions = {
            "queue_name": _NAME,
            "workflow_name": "advance",
            "workflow_id": workflow,
            "app_version": _VERSION,
        }
        self._client.enqueue_in_transaction(tx.connection, options, job.id, workflow)
        tx.update(jobs, job.id, workflow=workflow)
        tx.on_commit.append(lambda: DBOS.wake_queue(_NAME))

    def poke(self) -> None:
        self._ticked.set()

    def work(self, key: str, workflow: str) -> None:
        while not self.failure:
            try:
                while self._run_once(key, workflow):
                    pass
                return
            except sa.exc.DBAPIError as error:
                self._database_failed(error)
                if self._closing.wait(1):
                    return

    def _serves(self, tx: Tx, job: Row) -> bool:
        if self._closing.is_set():
            return False
        return job.round_id == self.round_id if self.round_id else tx.last(workers, round_id=job.round_id) is None

    def _run_once(self, key: str, workflow: str) -> bool:
        """Whether the thing was woken again meanwhile."""
        claim, stop = new_id("clm"), Stop()
        with transaction() as tx:
            job = _current(tx, key, workflow)
            if job is None:
                return False
            if not self._serves(tx, job):
                _park(tx, id=key)
                return False
            tx.update(jobs, key, worker=self.id, claim=claim, again=False)
        # A revoked run of the same thing may still be closing its sandbox.
        while any(other.id == key for other, _ in list(self._running.values())):
            time.sleep(0.01)
        self._running[claim] = job, stop
        try:
            with guarded(queue.fence(job, claim)):
                _advance_or_halt(job, stop)
                with transaction() as tx:
                    return not tx.delete(jobs, id=key, again=False)
        except Stopped:
            with transaction() as tx:
                _park(tx, id=key, claim=claim)
            return False
        finally:
            del self._running[claim]

    def _keep_house(self) -> None:
        chores = [(_TICK, self._watch), (_HEARTBEAT, self._beat), (5 * _HEARTBEAT, _delete_finished_workflows)]
        if self.round_id is None:
            chores.append((_LOOK_AT_DELIVERIES, _look_at_pull_requests))
        due = [0.0 if chore == self._watch else time.monotonic() + period for period, chore in chores]
        while not self._closing.is_set():
            poked = self._ticked.is_set()
            self._ticked.clear()
            try:
                for index, (period, chore) in enumerate(chores):
                    if time.monotonic() >= due[index] or (poked and index == 0):
                        chore()
                        due[index] = time.monotonic() + period
            except sa.exc.DBAPIError as error:
                self._database_failed(error)
            self._ticked.wait(_TICK)

    def _watch(self) -> None:
        """Stops revoked jobs, takes over from dead workers, and queues the jobs that wait for a worker."""
        running = dict(self._running)
        with snapshot() as tx:
            held = {job.claim for job in tx.find(jobs, worker=self.id)}
            dead = [worker.id for worker in tx.find(workers) if worker.id != self.id and self._is_dead(worker)]
            parked = [job for job in tx.find(jobs, workflow=None) if self._serves(tx, job)]
        for claim in running.keys() - held:
            running[claim][1].set()
        for worker_id in dead:
            self._release(worker_id)
            self.poke()
        for job in parked:
            with transaction() as tx:
                if current := _current(tx, job.id, None):
                    self.dispatch(tx, current)

    def _beat(self) -> None:
        with transaction() as tx:
            if not tx.update_where(workers, {"id": self.id}, beat=time.time_ns()):
                tx.add(workers, id=self.id, host=socket.gethostname(), round_id=self.round_id)
        self._failing_since = None

    def _is_dead(self, worker: Row) -> bool:
        if worker.host == socket.gethostname() and not _is_held(_lock_file(worker.id)):
            return True
        # Timed on this machine's clock, so that clocks need not agree.
        beat, since = self._beats.setdefault(worker.id, (worker.beat, time.monotonic()))
        if beat != worker.beat:
            self._beats[worker.id] = worker.beat, time.monotonic()
        return beat == worker.beat and time.monotonic() - since > _SILENT_FOR

    def _release(self, worker_id: str) -> None:
        with snapshot() as tx:
            held = tx.find(jobs, worker=worker_id)
        for job in held:
            with transaction() as tx:
                tx.lock(job.project_id)
                _park(tx, id=job.id, worker=worker_id)
        # This one covers a job that the worker had taken from the queue and not yet claimed.
        DBOS.recover_workflows([worker_id])
        if worker_id != self.id:
            DBOS.wake_queue(_NAME)
            with transaction() as tx:
                tx.delete(workers, id=worker_id)
            _lock_file(worker_id).unlink(missing_ok=True)
            self._beats.pop(worker_id, None)

    def _database_failed(self, error: sa.exc.DBAPIError) -> None:
        cause = " ".join(str(error.orig).split())
        logger.warning("The database failed: %s", cause)
        self._failing_since = self._failing_since or time.monotonic()
        if time.monotonic() - self._failing_since > _DATABASE_PATIENCE:
            self.failure = Failure("infra", f"The database keeps failing: {cause}. Mend that, then resume.")


def _current(tx: Tx, key: str, workflow: str | None) -> Row | None:
    """The job, locked, if that workflow is still the one that carries it."""
    job = tx.last(jobs, id=key, workflow=workflow)
    return tx.last(jobs, id=key, workflow=workflow) if job and tx.lock(job.project_id) else job


def _park(tx: Tx, **match: str) -> None:
    tx.update_where(jobs, match, workflow=None, worker=None, claim=None)


def _advance_or_halt(job: Row, stop: Stop) -> None:
    try:
        _advancer(job.id)(job.id, stop)
    except (Stopped, sa.exc.OperationalError, sa.exc.InterfaceError):
        raise
    except Failure as failure:
        stop.check()
        endings.halt(job, failure)
    except Refusal as refusal:
        endings.halt(job, Failure("policy", refusal.detail))
    except OSError as error:
        endings.halt(job, Failure("infra", f"{error}. Mend that, then resume."))
    except Exception as error:
        logger.exception("Job %s failed", job.id)
        endings.halt(job, Failure("code", f"handrail itself failed: {error!r:.500}. Please report this."))


def _delete_finished_workflows() -> None:
    finished = DBOS.list_workflows(status=["SUCCESS", "ERROR"], limit=2000, load_input=False, load_output=False)
    if finished:
        DBOS.delete_workflows([workflow.workflow_id for workflow in finished])


def _look_at_pull_requests() -> None:
    with snapshot() as tx:
        published = [round for round in tx.find(rounds, state="delivered") if round.pull_number]
    for round in published:
        with transaction() as tx:
            wakeups.nudge(tx, tx.get(rounds, round.id).project_id, round.id)


def _lock_file(worker_id: str) -> Path:
    return config.home() / "workers" / worker_id


def _hold(path: Path) -> IO[bytes]:
    path.parent.mkdir(exist_ok=True)
    file = path.open("wb")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def _is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
