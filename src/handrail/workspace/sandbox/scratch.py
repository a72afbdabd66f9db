"""Private folders that go away, even after a kill."""

import atexit
import fcntl
import os
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from handrail.workspace import removal

PREFIX = "handrail-sb-"
_lock = threading.Lock()


def create() -> Path:
    with _lock:
        parent = _own_folder()
    return Path(tempfile.mkdtemp(prefix="", dir=parent))


def remove(folder: Path) -> None:
    with suppress(OSError):
        removal.delete(folder)


@cache
def _own_folder() -> Path:
    """One for each process, locked for as long as the process lives."""
    folder = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    atexit.register(remove, folder)
    threading.Thread(target=_sweep, args=[folder.parent], daemon=True).start()
    return folder


def _sweep(parent: Path) -> None:
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                about = os.fstat(descriptor)
                # A folder that was made a moment ago may not be locked yet.
                if about.st_uid == os.getuid() and about.st_mtime < time.time() - 10:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove(folder)
            finally:
                os.close(descriptor)
