"""Runs one command at a time, each in a shell that was started ahead."""

import fcntl
import os
import select
import signal
import socket
import termios
import time
from contextlib import suppress

from . import files, processes, wire
from .wire import Message

AWAIT_COMMAND = 'IFS= read -r -d "" BASH_EXECUTION_STRING <&3 || exit; exec 3<&-; eval "$BASH_EXECUTION_STRING"'
MARK = "HANDRAIL_SHELL"
CHUNK, LARGEST_PIPE = 1 << 16, 1 << 20


class Shell:
    def __init__(self, bash: str, environment: dict[str, str]) -> None:
        awaited, self._script = os.pipe()
        self.output, written = os.pipe()
        token = os.urandom(6).hex()
        self.mark = f"{MARK}={token}"
        self.status: int | None = None
        self.pid = os.posix_spawn(
            bash,
            ["bash", "--norc", "-c", AWAIT_COMMAND],
            environment | {MARK: token},
            file_actions=[(os.POSIX_SPAWN_DUP2, *pair) for pair in ((written, 1), (written, 2), (awaited, 3))],
            setsid=True,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM),
        )
        os.close(awaited)
        os.close(written)
        os.set_blocking(self.output, False)

    def start(self, command: bytes) -> bool:
        """False if an earlier command has killed this shell."""
        try:
            with open(self._script, "wb", closefd=False) as script:
                if self.status is None:
                    os.kill(self.pid, signal.SIGCONT)
                script.write(command + b"\0")
        except BrokenPipeError:
            os.close(self._script)
            return False
        return True

    def finish(self) -> bool:
        """Whether it read its command. One that was dying as it started did not."""
        unread = fcntl.ioctl(self._script, termios.FIONREAD, bytes(4))
        os.close(self._script)
        return not any(unread)


class Output:
    """The first and the last `keep` bytes of any amount."""

    def __init__(self, keep: int) -> None:
        self.keep, self.size, self.kept = keep, 0, bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.kept += chunk
        del self.kept[self.keep : -self.keep]


class Server:
    def __init__(self, channel: socket.socket, settings: Message) -> None:
        self._channel, self._settings = channel, settings
        self._changed = processes.watch_children()
        self._events = select.poll()
        self._events.register(channel, select.POLLIN)
        self._events.register(self._changed, select.POLLIN)
        self._shell = self._next = self._spawn()

    def serve(self) -> None:
        with suppress(ConnectionError):
            while True:
                if self._wait(None, None):
                    self._answer(*wire.receive(self._channel))

    def _answer(self, request: Message, data: bytes) -> None:
        if request["do"] == "run":
            wire.send(self._channel, *self._run(request, data))
        elif request["do"] != "interrupt":
            wire.send(self._channel, *files.answer(self._settings["root"], request, data))

    def _spawn(self) -> Shell:
        shell = Shell(self._settings["bash"], self._settings["environment"])
        self._events.register(shell.output, select.POLLIN)
        return shell

    def _run(self, request: Message, command: bytes, *, may_repeat: bool = True) -> tuple[Message, bytes]:
        while not self._next.start(command):
            self._next = self._spawn()
        # The next shell starts beside this command, since handrail is idle now and busy afterwards.
        self._shell, self._next = self._next, self._spawn()
        shell, output, deadline = self._shell, Output(request["keep"]), time.monotonic() + request["timeout"]
        interrupt = {"do": "interrupt", "number": request["number"]}
        while shell.status is None and (left := deadline - time.monotonic()) > 0:
            if self._wait(min(left, 3600), output) and wire.receive(self._channel)[0] == interrupt:
                break
        if not shell.finish() and shell.status is not None and may_repeat:
            return self._run(request, command, may_repeat=False)
        if shell.status is None:
            processes.kill_descendants(lambda pid: processes.belongs_to(pid, shell.pid, shell.mark))
        if shell.output >= 0:
            self._read(shell.output, output, LARGEST_PIPE)
        code = None if shell.status is None else os.waitstatus_to_exitcode(shell.status)
        return {"code": 128 - code if code and code < 0 else code, "size": output.size}, bytes(output.kept)

    def _wait(self, seconds: float | None, output: Output | None) -> bool:
        """Take in output and ended children. True if a request waits."""
        asked = False
        for descriptor, _ in self._events.poll(None if seconds is None else seconds * 1000):
            if descriptor == self._channel.fileno():
                asked = True
            elif descriptor == self._changed:
                os.read(self._changed, 4096)
                ended = processes.reap()
                for shell in (self._shell, self._next):
                    shell.status = ended.get(shell.pid, shell.status)
            else:
                # What the background children of earlier commands write is dropped, so that they never block.
                self._read(descriptor, output if descriptor == self._shell.output else None)
        return asked

    def _read(self, descriptor: int, output: Output | None, most: int = CHUNK) -> None:
        with suppress(BlockingIOError):
            if chunk := os.read(descriptor, most):
                if output:
                    output.add(chunk)
                return
            self._events.unregister(descriptor)
            os.close(descriptor)
            for shell in (self._shell, self._next):
                if descriptor == shell.output:
                    shell.output = -1
