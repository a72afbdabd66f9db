"""The jobs that run in this process, each on a thread of its own, under a claim that every write checks."""

import contextvars
import importlib
import logging
import threading
from collections.abc import Callable, Iterable

from handrail.jobs.outages import TROUBLE, Outage
from handrail.rules.errors import Failure, Refusal, own_fault
from handrail.rules.stop import Stop, Stopped
from handrail.store import queue
from handrail.store.db import guarded, transaction
from handrail.store.encoding import new_id
from handrail.store.tables import jobs
from handrail.store.tx import Row, Tx
from handrail.team import endings

logger = logging.getLogger(__name__)

_ADVANCERS = {
    "agt": "handrail.agents.loop",
    "sub": "handrail.delivery.gates",
    "mrq": "handrail.delivery.merge_queue",
    "rnd": "handrail.delivery.progress",
}


class Runs:
    def __init__(self, worker_id: str, serves: Callable[[Tx, Row], bool], fail: Callable[[Failure], None]) -> None:
        self._worker_id, self._serves, self._fail = worker_id, serves, fail
        self._threads: dict[str, threading.Thread] = {}
        self._stops: dict[str, Stop] = {}
        self._advancing: set[str] = set()
        self._changed = threading.Condition()
        self._draining = threading.Event()

    def start(self, key: str, workflow: str) -> None:
        """Runs the job, unless that workflow no longer carries it or someone else has claimed it."""
        # An empty context, so that the job is no part of the request or the DBOS workflow that started it.
        arguments = self._work, key, workflow
        thread = threading.Thread(target=contextvars.Context().run, args=arguments, name=key, daemon=True)
        with self._changed:
            if not self._draining.is_set() and workflow not in self._threads:
                thread.start()
                self._threads[workflow] = thread

    def claims(self) -> set[str]:
        return set(self._stops)

    def stop(self, claims: Iterable[str]) -> None:
        for claim in claims:
            if stop := self._stops.get(claim):
                stop.set()

    def drain(self, seconds: float) -> None:
        self._draining.set()
        threading.Thread(target=self.stop, args=[self.claims()], name="stopping", daemon=True).start()
        with self._changed:
            self._changed.wait_for(lambda: not self._threads, seconds)

    def _work(self, key: str, workflow: str) -> None:
        try:
            self._outlast_outages(key, workflow)
        except Exception as error:
            self._fail(_own_fault(key, error))
        finally:
            with self._changed:
                del self._threads[workflow]
                self._changed.notify_all()

    def _outlast_outages(self, key: str, workflow: str) -> None:
        """A job that the database keeps failing goes to the inbox. If even that fails, the worker gives up."""
        outage, failure = Outage(), None
        while True:
            try:
                while self._run_once(key, workflow, failure):
                    outage, failure = Outage(), None
                return None
            except TROUBLE as error:
                if failure:
                    return self._fail(failure)
                failure = outage.note(error)
                if self._draining.wait(outage.pause()):
                    return None

    def _run_once(self, key: str, workflow: str, failure: Failure | None) -> bool:
        """Whether the thing was woken again meanwhile."""
        claim, stop = new_id("clm"), Stop()
        job = self._claim(key, workflow, claim)
        if job is None:
            return False
        with self._changed:
            # A revoked run of the same thing may still be closing its sandbox.
            self._changed.wait_for(lambda: key not in self._advancing)
            self._advancing.add(key)
            self._stops[claim] = stop
        try:
            if self._draining.is_set():
                raise Stopped
            with guarded(queue.fence(job, claim)):
                if failure := failure or _advance(job, stop):
                    stop.check()
                    endings.halt(job, failure)
                    about = {"job": key, "round": job.round_id, "origin": failure.origin}
                    logger.info("A job has stopped: %s", failure.message, extra={"fields": about})
                with transaction() as tx:
                    return not tx.delete(jobs, id=key, again=False)
        except Stopped:
            with transaction() as tx:
                tx.lock(job.project_id)
                park(tx, id=key, claim=claim)
            return False
        finally:
            with self._changed:
                del self._stops[claim]
                self._advancing.remove(key)
                self._changed.notify_all()

    def _claim(self, key: str, workflow: str, claim: str) -> Row | None:
        with transaction() as tx:
            job = current(tx, key, workflow)
            if job is None or (job.claim and job.worker != self._worker_id):
                return None
            if not self._serves(tx, job):
                park(tx, id=key)
                return None
            tx.update(jobs, key, worker=self._worker_id, claim=claim, again=False)
            return job


def current(tx: Tx, key: str, workflow: str | None) -> Row | None:
    """The job, locked, if that workflow is still the one that carries it."""
    job = tx.last(jobs, id=key, workflow=workflow)
    return tx.last(jobs, id=key, workflow=workflow) if job and tx.lock(job.project_id) else job


def park(tx: Tx, **match: str) -> None:
    """Leaves jobs to whichever worker sees them next."""
    tx.update_where(jobs, match, workflow=None, worker=None, claim=None)


def _advance(job: Row, stop: Stop) -> Failure | None:
    try:
        importlib.import_module(_ADVANCERS[job.id.partition("_")[0]]).advance(job.id, stop)
    except (Stopped, *TROUBLE):
        raise
    except Failure as failure:
        return failure
    except Refusal as refusal:
        return Failure("policy", refusal.detail)
    except OSError as error:
        return Failure("infra", f"{error}. Mend that, then resume.")
    except Exception as error:
        return _own_fault(job.id, error)
    return None


def _own_fault(key: str, error: Exception) -> Failure:
    logger.error("Job %s failed", key, exc_info=error)
    return own_fault(error)
