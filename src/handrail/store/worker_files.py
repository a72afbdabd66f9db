"""Each worker locks a file for as long as it lives, which tells others on its machine of its death at once."""

import fcntl
from pathlib import Path

from handrail import config


def folder() -> Path:
    return config.home() / "workers"


def is_held(worker_id: str) -> bool | None:
    """None if the worker has no file."""
    try:
        with (folder() / worker_id).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return None
    return False
