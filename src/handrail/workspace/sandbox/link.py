"""One running sandbox process, and the socket to it."""

import os
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from handrail.workspace.sandbox import confine, landlock, seccomp
from handrail.workspace.sandbox.confine import Kind, Unavailable
from handrail.workspace.sandbox.inside import wire
from handrail.workspace.sandbox.inside.wire import Message
from handrail.workspace.sandbox.layout import INSIDE, PYTHON, Layout

# Seatbelt cannot list the folder above the package, so the package is loaded by its path.
BOOT = """
import sys
sys.modules["inside"] = package = type(sys)("inside")
package.__path__ = sys.argv[1:]
from inside.main import main
main()
"""
PATIENCE = 60
PROXY_PORT = 31280
"""The proxy's port on a private network, and the name of its door on any."""


class Link:
    def __init__(
        self,
        kind: Kind,
        layout: Layout,
        root: Path,
        environment: Callable[[int], Mapping[str, str]],
        ports: Sequence[int] = (),
        *,
        network: bool = False,
    ) -> None:
        """`environment` is given the proxy's port. `ports` are the sandbox's further ways out, on its loopback."""
        private = kind == "bubblewrap" and not network
        ports = [PROXY_PORT, *ports] if kind == "seatbelt" or (kind != "none" and not network) else [PROXY_PORT]
        self.doors: dict[int, socket.socket] = {}
        """The listener at which connections to each of those ports arrive."""
        self.channel, theirs = socket.socketpair()
        with ExitStack() as undo, ExitStack() as passed:
            undo.callback(self._close_sockets)
            passed.enter_context(theirs)
            if not private:
                ours = ports if kind == "landlock" else [PROXY_PORT]
                self.doors = {port: socket.create_server(("127.0.0.1", 0)) for port in ours}
            real = {port: port for port in ports} | {port: door.getsockname()[1] for port, door in self.doors.items()}
            settings: Message = {
                "root": str(root),
                "bash": os.path.realpath(confine.program("bash", "install it")),
                "environment": dict(environment(real[PROXY_PORT])),
                "keeper": kind != "bubblewrap",
                "listen": ports if private else [],
            }
            wrapper, inherited = [], []
            if kind == "bubblewrap":
                wrapper = confine.bubblewrap(layout, network=network)
            elif kind == "seatbelt":
                wrapper = confine.seatbelt(layout, real.values(), network=network)
            elif kind == "landlock":
                inherited = [landlock.ruleset(layout)]
                passed.callback(os.close, inherited[0])
                settings["landlock"] = _landlock_settings(inherited[0], real, network=network)
            self._process = subprocess.Popen(
                [*wrapper, str(PYTHON), "-I", "-S", "-B", "-X", "utf8", "-c", BOOT, str(INSIDE)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=inherited,
                env={},
                cwd="/",
                start_new_session=True,
            )
            passed.close()
            self._greet(settings)
            undo.pop_all()

    def ask(self, request: Message, data: bytes = b"") -> tuple[Message, bytes]:
        wire.send(self.channel, request, data)
        return self.reply()

    def reply(self, seconds: float = 0) -> tuple[Message, bytes]:
        self.channel.settimeout(seconds + PATIENCE)
        return wire.receive(self.channel)

    def alive(self) -> bool:
        return self._process.poll() is None

    def hang_up(self) -> None:
        """Ends the sandbox, and wakes a thread that waits for it."""
        with suppress(OSError):
            self.channel.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Returns when every process of the sandbox has ended."""
        self.hang_up()
        self._close_sockets()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _greet(self, settings: Message) -> None:
        assert self._process.stderr
        with self._process.stderr as complaints:
            greeting, descriptors = b"", list[int]()
            with suppress(OSError):
                self.channel.settimeout(PATIENCE)
                wire.send(self.channel, settings)
                greeting, descriptors, _, _ = socket.recv_fds(self.channel, 1, len(settings["listen"]))
            for port, descriptor in zip(settings["listen"], descriptors, strict=False):
                os.set_inheritable(descriptor, False)
                self.doors[port] = socket.socket(fileno=descriptor)
            if not greeting:
                self.close()
                said = complaints.read().decode(errors="replace").strip()
                raise Unavailable(said.rpartition("\n")[2] or "it ended without a word")

    def _close_sockets(self) -> None:
        for each in (self.channel, *self.doors.values()):
            each.close()


def _landlock_settings(ruleset: int, real: dict[int, int], *, network: bool) -> Message:
    return {
        "ruleset": ruleset,
        "filter": seccomp.program(network=network).hex(),
        "calls": seccomp.numbers(),
        "brokered": not network,
        "doors": [(actual if port == PROXY_PORT else port, actual) for port, actual in real.items()],
    }
