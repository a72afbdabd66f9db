"""handrail's hold on its provider process. This is imported first of all, so it imports little."""

import socket
import subprocess
import sys
import threading
from contextlib import suppress

_PATIENCE = 60


class Process:
    def __init__(self) -> None:
        # It imports from where this one does, and never from the current folder, which may be anybody's repository.
        flags = ["-P", *["-E"] * sys.flags.ignore_environment, *["-s"] * sys.flags.no_user_site]
        self._control, theirs = socket.socketpair()
        """The process ends when this closes, as it does however handrail ends."""
        with theirs:
            self._child = self._spawn([sys.executable, *flags, "-m", "handrail.providers"], theirs)
        self._control.settimeout(_PATIENCE)
        self._last_line = ""
        self._listener = threading.Thread(target=self._listen, name="provider output", daemon=True)
        self._listener.start()

    def take(self, channel: socket.socket) -> bool:
        """Whether it has received the socket. On macOS, one that is closed before then is lost."""
        with suppress(ConnectionError, TimeoutError):
            socket.send_fds(self._control, [b"."], [channel.fileno()])
            return bool(self._control.recv(1))
        return False

    def kill(self) -> None:
        self._child.kill()

    def cause_of_death(self) -> str:
        self._listener.join(1)
        return "; ".join(filter(None, [f"exit status {self._child.poll()}", self._last_line[:300]]))

    def close(self) -> None:
        self.kill()
        self._control.close()

    def _spawn(self, command: list[str], control: socket.socket) -> subprocess.Popen[str]:
        return subprocess.Popen(
            command,
            stdin=control.fileno(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,  # the terminal's signals are handrail's to handle
        )

    def _listen(self) -> None:
        with self._child:
            for line in self._child.stdout or ():
                import logging

                self._last_line = line.rstrip()
                logging.getLogger(__name__).warning("%s", self._last_line)


_lock = threading.RLock()
_running: Process | None = None


def start() -> Process:
    """Does nothing while there is one."""
    global _running
    with _lock:
        _running = _running or Process()
        return _running


def end() -> None:
    global _running
    with _lock:
        if _running:
            _running.close()
        _running = None


def connect() -> tuple[socket.socket, Process]:
    """A socket for one conversation. A process that has died is replaced; if that dies too, the first read says so."""
    ours, theirs = socket.socketpair()
    with theirs, _lock:
        if not start().take(theirs):
            end()
            start().take(theirs)
        return ours, start()
