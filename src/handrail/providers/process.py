"""handrail's hold on its provider process. This is imported first of all, so it imports little."""

import socket
import subprocess
import sys
import threading

_lock = threading.Lock()
_control: socket.socket | None = None
"""The process ends when this closes, as it does however handrail ends."""


def start() -> socket.socket:
    """Does nothing while one runs."""
    global _control
    with _lock:
        _control = _control or _spawn()
        return _control


def end(control: socket.socket) -> None:
    global _control
    with _lock:
        control.close()
        _control = None if _control is control else _control


def connect() -> socket.socket:
    """A socket for one conversation. A process that has died is replaced."""
    ours, theirs = socket.socketpair()
    with theirs:
        control = start()
        try:
            socket.send_fds(control, [b"."], [theirs.fileno()])
        except OSError:
            end(control)
            socket.send_fds(start(), [b"."], [theirs.fileno()])
    return ours


def _spawn() -> socket.socket:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            # -P keeps the current folder, which may be anybody's repository, off the import path.
            [sys.executable, "-P", "-m", "handrail.providers"],
            stdin=theirs.fileno(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,  # the terminal's signals are handrail's to handle
        )
    threading.Thread(target=_log_output, args=(process,), name="provider output", daemon=True).start()
    return ours


def _log_output(process: subprocess.Popen[str]) -> None:
    with process:
        for line in process.stdout or ():
            import logging

            logging.getLogger(__name__).warning("%s", line.rstrip())
