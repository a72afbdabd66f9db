"""Mutual exclusion between threads, processes, and the git children of a process that was killed.

A git child inherits the guards that its thread holds, and the kernel frees a guard when its last holder ends.
So whoever holds a guard knows that git's own lock files behind it are stale.
"""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from handrail.rules.errors import Failure
from handrail.rules.stop import Stop
from handrail.workspace.git.files import disk_errors

PATIENCE_SECONDS = 600

held: ContextVar[tuple[int, ...]] = ContextVar("held", default=())


def file_name(subject: str) -> str:
    return hashlib.sha256(os.fsencode(subject)).hexdigest()[:20]


@contextmanager
def guard(clone: Path, subject: str, stop: Stop | None = None) -> Iterator[None]:
    path = clone / "guards" / file_name(subject)
    with disk_errors():
        path.parent.mkdir(exist_ok=True)
        descriptor = _wait_for(path, subject, stop or Stop())
        token = held.set((*held.get(), descriptor))
        try:
            yield
        finally:
            held.reset(token)
            path.unlink(missing_ok=True)
            os.close(descriptor)


def sweep(clone: Path) -> None:
    """Removes the files of guards whose holders were killed."""
    for path in (clone / "guards").glob("*"):
        if (descriptor := _take(path)) is not None:
            path.unlink(missing_ok=True)
            os.close(descriptor)


def _take(path: Path) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder unlinks the file, and a lock on an unlinked file excludes nobody.
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            return descriptor
    os.close(descriptor)
    return None


def _wait_for(path: Path, subject: str, stop: Stop) -> int:
    started = time.monotonic()
    while (waited := time.monotonic() - started) < PATIENCE_SECONDS:
        if (descriptor := _take(path)) is not None:
            return descriptor
        stop.sleep(min(0.002 + waited / 10, 0.2))
    raise Failure(
        "infra", f"Another process has held {subject} for {PATIENCE_SECONDS} s. End the one that has {path} open."
    )
