"""DBOS's queue, which hands each job to one of the workers that share a database.

A workflow only starts the job's thread. The job's own row says where it stands, so no workflow is ever recovered.
"""

import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import ClassVar, Self

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSConfig, EnqueueOptions
from dbos import error as dbos_error

from handrail.rules.errors import SetupFailure
from handrail.store.db import cause_of, database
from handrail.store.tx import Tx

_NAME = "handrail"
# Jobs hold no state of their own, so those queued by one version of handrail suit any other.
_VERSION = "1"
_POLL = 0.25
_KEEP = timedelta(minutes=1)


@DBOS.workflow(name="advance")
def _advance(key: str, workflow: str) -> None:
    if SharedQueue.open:
        SharedQueue.open.start(key, workflow)


class SharedQueue:
    """A context manager. DBOS allows one at a time in a process."""

    open: ClassVar["SharedQueue | None"] = None
    _closer: ClassVar[threading.Thread | None] = None

    def __init__(self, worker_id: str, start: Callable[[str, str], None]) -> None:
        self._worker_id, self.start = worker_id, start
        self._url = database().url.render_as_string(hide_password=False)
        self._client = DBOSClient(
            system_database_url=self._url, application_name=_NAME, lazy=True, retry_connection_errors=False
        )

    def __enter__(self) -> Self:
        if SharedQueue._closer:
            SharedQueue._closer.join()
        try:
            self._launch()
        except (sa.exc.SQLAlchemyError, dbos_error.DBOSException) as error:
            self.__exit__()
            raise SetupFailure(f"Cannot start the job queue: {cause_of(error)}. Check the database.") from error
        return self

    def __exit__(self, *_: object) -> None:
        SharedQueue.open = None
        # DBOS takes up to a second to end its threads, and the exit need not wait for that.
        SharedQueue._closer = threading.Thread(target=self._close, name="closing the queue", daemon=True)
        SharedQueue._closer.start()

    def put(self, tx: Tx, key: str, workflow: str) -> None:
        options: EnqueueOptions = {
            "queue_name": _NAME,
            "workflow_name": "advance",
            "workflow_id": workflow,
            "app_version": _VERSION,
        }
        self._client.enqueue_in_transaction(tx.connection, options, key, workflow)

    def take_now(self) -> None:
        """Looks at the queue ahead of the next poll, and so ahead of the other workers."""
        if SharedQueue.open is self:
            DBOS.wake_queue(_NAME)

    def forget_old(self) -> None:
        before = (datetime.now(UTC) - _KEEP).isoformat()
        while old := self._client.list_workflows(end_time=before, limit=500, load_input=False, load_output=False):
            self._client.delete_workflows([workflow.workflow_id for workflow in old])

    def _launch(self) -> None:
        # DBOS notices a queue that is registered after its launch only a second later.
        DBOS.migrate(self._url)
        self._client.register_queue(_NAME, polling_interval_sec=_POLL)
        settings: DBOSConfig = {
            "name": _NAME,
            "system_database_url": self._url,
            "application_version": _VERSION,
            "executor_id": self._worker_id,
            "run_migrations": False,
            "sys_db_pool_size": 4,
            "sys_db_idle_transaction_timeout_sec": 5,
            "max_executor_threads": 4,
            "log_level": "CRITICAL",
        }
        DBOS(config=settings)
        SharedQueue.open = self
        DBOS.launch()

    def _close(self) -> None:
        DBOS.destroy()
        self._client.destroy()
