"""Start-up: take the settings from the socket on standard input, confine, serve."""

import os
import signal
import socket
import sys

from . import keeper, processes, server, wire


def main() -> None:
    channel = socket.socket(fileno=os.dup(0))
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    settings, _ = wire.receive(channel)
    if settings["keeper"]:
        keeper.fork(channel, settings)
    if sys.platform == "linux":
        processes.prctl(processes.SET_CHILD_SUBREAPER, 1)
        processes.prctl(processes.SET_DUMPABLE, 0)
    os.chdir(settings["root"])
    commands = server.Server(channel, settings)
    _hand_over_listeners(channel, settings["listen"])
    os.dup2(nothing, 2)
    commands.serve()


def _hand_over_listeners(channel: socket.socket, ports: list[int]) -> None:
    """handrail accepts on these from outside, which makes them the only ways out of a private network."""
    listeners = [socket.create_server(("127.0.0.1", port)) for port in ports]
    socket.send_fds(channel, [b"!"], [listener.fileno() for listener in listeners])
    for listener in listeners:
        listener.close()
