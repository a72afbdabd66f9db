"""What an agent costs the machine: its own process and, for handrail, the provider process. Linux only."""

import os
from contextlib import suppress
from pathlib import Path


def _own(pid):
    yield Path(f"/proc/{pid}")
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # the thread or its child has just ended
            for child in children.read_text().split():
                if b"handrail.providers" in Path(f"/proc/{child}/cmdline").read_bytes():
                    yield Path(f"/proc/{child}")


def cpu_seconds(pid):
    stats = [(process / "stat").read_text().rpartition(")")[2].split() for process in _own(pid)]
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid):
    return sum(int((process / "status").read_text().partition("VmHWM:")[2].split()[0]) for process in _own(pid)) / 1024
