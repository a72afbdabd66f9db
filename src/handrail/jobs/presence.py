"""Which workers live. A heartbeat tells across machines, and on one machine a file lock tells at once."""

import fcntl
import socket
import time
from typing import IO, Self

from handrail.jobs.outages import TROUBLE
from handrail.rules.errors import SetupFailure
from handrail.store import worker_files
from handrail.store.db import cause_of, database, transaction
from handrail.store.tables import workers
from handrail.store.tx import Row

SILENT_FOR = 8.0
_GRACE = 3.0


class Presence:
    def __init__(self, worker_id: str, round_id: str | None) -> None:
        self._id, self._round_id = worker_id, round_id
        self._folder = worker_files.folder()
        self._held: IO[bytes] | None = None
        self._heard: dict[str, tuple[int, float]] = {}
        self._looked = self._unsure_until = 0.0

    def __enter__(self) -> Self:
        database()
        try:
            self.beat()
            self._remove_stray_files()
        except (*TROUBLE, OSError) as error:
            self.forget(self._id)
            self.__exit__()
            raise SetupFailure(f"Cannot start a worker: {cause_of(error)}. Mend that, then resume.") from error
        return self

    def __exit__(self, *_: object) -> None:
        if self._held:
            self._held.close()

    def beat(self) -> None:
        """Also brings back a worker that was taken for dead while it was paused."""
        if not (self._folder / self._id).exists():
            self.__exit__()
            self._folder.mkdir(exist_ok=True)
            self._held = (self._folder / self._id).open("wb")
            fcntl.flock(self._held, fcntl.LOCK_EX)
        with transaction() as tx:
            if not tx.update_where(workers, {"id": self._id}, beat=time.time_ns()):
                tx.add(workers, id=self._id, host=socket.gethostname(), round_id=self._round_id)

    def dead_among(self, present: list[Row]) -> set[str]:
        # Silence is timed on this machine's clock, so that clocks need not agree.
        now, dead = time.monotonic(), set()
        # Whatever held this worker up, such as a backup's lock, may have held up the others too.
        if now - self._looked > _GRACE:
            self._unsure_until = now + _GRACE
        heard, self._heard, self._looked = self._heard, {}, now
        for worker in present:
            beat, since = heard.get(worker.id, (None, now))
            self._heard[worker.id] = worker.beat, since if beat == worker.beat else now
            silent = beat == worker.beat and now > max(since + SILENT_FOR, self._unsure_until)
            if silent or (worker.host == socket.gethostname() and worker_files.is_held(worker.id) is False):
                dead.add(worker.id)
        return dead

    def excuse_silence(self) -> None:
        """Nobody can beat while the database is away."""
        self._heard = {}

    def forget(self, worker_id: str) -> None:
        (self._folder / worker_id).unlink(missing_ok=True)

    def _remove_stray_files(self) -> None:
        """Those of workers that were killed just before their row was written, or just after it was removed."""
        abandoned = [path.name for path in self._folder.iterdir() if worker_files.is_held(path.name) is False]
        if abandoned:
            with transaction() as tx:
                listed = {worker.id for worker in tx.find(workers)}
            for worker_id in set(abandoned) - listed:
                self.forget(worker_id)
