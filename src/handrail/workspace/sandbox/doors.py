"""Accepting the connections that leave one sandbox."""

import select
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from handrail.workspace.sandbox.link import PROXY_PORT, Link
from handrail.workspace.sandbox.registries import Pass

MOST_CONNECTIONS = 256


@contextmanager
def serving(link: Link, allowed: Pass) -> Iterator[None]:
    thread = threading.Thread(target=_accept, args=[link, allowed], name="sandbox-doors", daemon=True)
    thread.start()
    try:
        yield
    finally:
        link.hang_up()
        thread.join()


def _accept(link: Link, allowed: Pass) -> None:
    room = threading.Semaphore(MOST_CONNECTIONS)
    ports = {door.fileno(): port for port, door in link.doors.items()}
    events = select.poll()
    events.register(link.channel, select.POLLHUP)
    for door in link.doors.values():
        door.setblocking(False)
        events.register(door, select.POLLIN)
    while True:
        for descriptor, _ in events.poll():
            if descriptor not in ports:
                return
            try:
                client, _ = link.doors[ports[descriptor]].accept()
            except OSError:
                # Out of descriptors, the connection stays queued; polling at once would spin.
                time.sleep(0.05)
            else:
                if room.acquire(blocking=False):
                    threading.Thread(
                        target=_serve, args=[client, ports[descriptor], allowed, room], daemon=True
                    ).start()
                else:
                    client.close()


def _serve(client: socket.socket, port: int, allowed: Pass, room: threading.Semaphore) -> None:
    from handrail.workspace.sandbox import proxy

    try:
        # A connection that breaks is closed, which is how the command learns of it.
        with client, suppress(OSError):
            client.setblocking(True)
            proxy.serve(client, allowed, None if port == PROXY_PORT else allowed.registries.local()[port])
    finally:
        room.release()
