"""Finding, reaping and killing descendants."""

# ruff: noqa: PTH123, PTH208
import ctypes
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

SET_DUMPABLE, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 4, 36, 38
libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def prctl(option: int, value: int) -> None:
    checked(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def watch_children() -> int:
    """A descriptor that turns readable when a child changes state."""
    changed, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    return changed


def reap(options: int = 0) -> dict[int, int]:
    """The wait status of each child that has ended."""
    statuses = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG | options))[0]:
            statuses[ended[0]] = ended[1]
    return statuses


def kill_descendants(chosen: Callable[[int], bool]) -> None:
    """Kill the chosen descendants with all of theirs. Freezing them first keeps a fork from slipping away."""
    frozen: set[int] = set()
    while True:
        children: dict[int, list[int]] = {}
        for pid, parent in _parents():
            children.setdefault(parent, []).append(pid)
        found = _below(children, filter(chosen, _below(children, iter(children.get(os.getpid(), [])))))
        if found <= frozen:
            break
        _signal(found - frozen, signal.SIGSTOP)
        frozen |= found
    _signal(frozen, signal.SIGKILL)


def belongs_to(pid: int, shell: int, mark: str) -> bool:
    """A daemon leaves its shell's session, but keeps the mark in its environment."""
    try:
        if os.getsid(pid) == shell:
            return True
        with open(f"/proc/{pid}/environ", "rb") as environment:
            return mark.encode() in environment.read().split(b"\0")
    except OSError:
        return False


def _below(children: dict[int, list[int]], tops: Iterator[int]) -> set[int]:
    found, waiting = set(), list(tops)
    while waiting:
        if (pid := waiting.pop()) not in found:
            found.add(pid)
            waiting += children.get(pid, [])
    return found


def _parents() -> Iterator[tuple[int, int]]:
    if sys.platform == "linux":
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as status:
                yield int(name), int(status.read().rpartition(b")")[2].split()[1])
    else:
        # `ps` is setuid on macOS, and Seatbelt runs no such program.
        waiting, found = [os.getpid()], (ctypes.c_int * 4096)()
        for parent in waiting:
            children = found[: max(libc.proc_listchildpids(parent, found, ctypes.sizeof(found)), 0)]
            waiting += children
            yield from ((child, parent) for child in children)


def _signal(pids: set[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
