"""Without a PID namespace, a parent stays outside the sandbox and ends every process when handrail hangs up."""

import os
import select
import socket
import sys
from contextlib import suppress

from . import landlock, processes
from .wire import Message


def fork(channel: socket.socket, settings: Message) -> None:
    """Returns in the child, confined if the settings ask for Landlock. The parent never returns."""
    if sys.platform == "linux":
        processes.prctl(processes.SET_CHILD_SUBREAPER, 1)
    confinement = settings.get("landlock")
    ours, theirs = socket.socketpair()
    if not (server := os.fork()):
        with ours, theirs:
            if confinement and (calls := landlock.enter(confinement)) is not None:
                socket.send_fds(theirs, [b"!"], [calls])
                os.close(calls)
        return
    try:
        theirs.close()
        received = socket.recv_fds(ours, 1, 1)[1]
        _watch(channel, server, landlock.Broker(received[0], confinement) if confinement and received else None)
    finally:
        processes.kill_descendants(lambda _: True)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        os._exit(0)


def _watch(channel: socket.socket, server: int, broker: landlock.Broker | None) -> None:
    changed = processes.watch_children()
    events = select.poll()
    events.register(channel, select.POLLHUP)
    events.register(changed, select.POLLIN)
    if broker:
        events.register(broker.calls, select.POLLIN)
    # A stopped server is as useless as a dead one.
    while server not in processes.reap(os.WUNTRACED):
        for descriptor, event in events.poll():
            if descriptor == changed:
                os.read(changed, 4096)
            elif broker and descriptor == broker.calls and event & select.POLLIN:
                broker.answer()
            else:
                return
