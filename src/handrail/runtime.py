"""Tuning the Python process."""

import gc
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_OPEN_FILES = 10_240


@contextmanager
def loading() -> Iterator[None]:
    """What imports create lives for good, so the collector need not look at it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def allow_many_files() -> None:
    """Each working agent holds several, and a shell's usual limit is 1,024 or less."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        # macOS has a ceiling of its own, below the hard limit that it reports.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _OPEN_FILES else _OPEN_FILES, hard))
