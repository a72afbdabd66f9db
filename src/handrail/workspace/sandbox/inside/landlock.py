"""Entering Landlock and seccomp, and making the sandbox's TCP connections for it.

Landlock filters TCP by port alone, so it cannot tell handrail's proxy from a stranger's server on the same port.
seccomp therefore hands each `connect` and `bind` to the keeper. The keeper opens a socket of its own and swaps it in;
the caller's call never runs, so changing its arguments after the check gains nothing.
"""

# ruff: noqa: PTH123
import ctypes
import errno
import fcntl
import os
import socket
import struct
from contextlib import suppress

from .processes import SET_NO_NEW_PRIVS, checked, libc, prctl
from .wire import Message

RESTRICT_SELF = 446
CAPABILITY_VERSION = 0x20080522
SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE = 1, 1 << 3, 1 << 5
RECEIVE, RESPOND, ADD_DESCRIPTOR, AT_THIS_NUMBER = 0xC0502100, 0xC0182101, 0x40182103, 1
CALL, RESPONSE, ADDITION = struct.Struct("=QIIiIQ6Q"), struct.Struct("=QqiI"), struct.Struct("=QIIII")
LOOPBACK, MAPPED = "127.0.0.1", "::ffff:"


def enter(settings: Message) -> int | None:
    """Confine this process for good. Returns the descriptor on which its socket calls arrive, if they are brokered."""
    prctl(SET_NO_NEW_PRIVS, 1)
    checked(libc.capset(ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION, 0)), bytes(24)))
    checked(libc.syscall(RESTRICT_SELF, settings["ruleset"], 0))
    os.close(settings["ruleset"])
    code = bytes.fromhex(settings["filter"])
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    flags = NEW_LISTENER | WAIT_KILLABLE if settings["brokered"] else 0
    calls = checked(libc.syscall(settings["calls"]["seccomp"], SET_MODE_FILTER, flags, program))
    return calls if flags else None


class Broker:
    def __init__(self, calls: int, settings: Message) -> None:
        self.calls = calls
        self._bind_call = settings["calls"]["bind"]
        self._doors: dict[int, int] = dict(settings["doors"])
        self._listeners: dict[int, tuple[str, int]] = {}

    def answer(self) -> None:
        call = bytearray(CALL.size)
        # The caller can be killed at any moment, and then there is nobody to answer.
        with suppress(FileNotFoundError):
            fcntl.ioctl(self.calls, RECEIVE, call)
            ticket, pid, _, number, _, _, descriptor, pointer, *_ = CALL.unpack(call)
            failure = 0
            try:
                self._perform(ticket, pid, number, descriptor & 0xFFFFFFFF, pointer)
            except (OSError, ValueError, OverflowError, struct.error) as error:
                failure = getattr(error, "errno", None) or errno.EINVAL
            fcntl.ioctl(self.calls, RESPOND, RESPONSE.pack(ticket, 0, -failure, 0))

    def _perform(self, ticket: int, pid: int, number: int, descriptor: int, pointer: int) -> None:
        family, host, port = _address(pid, pointer)
        with open(f"/proc/{pid}/fdinfo/{descriptor}") as about:
            flags = int(about.read().partition("flags:")[2].partition("\n")[0], 8)
        with socket.socket(family) as opened:
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            (self._listen if number == self._bind_call else self._connect)(opened, host, port)
            opened.setblocking(not flags & os.O_NONBLOCK)
            addition = ADDITION.pack(ticket, AT_THIS_NUMBER, opened.fileno(), descriptor, flags & os.O_CLOEXEC)
            fcntl.ioctl(self.calls, ADD_DESCRIPTOR, addition)

    def _listen(self, opened: socket.socket, host: str, port: int) -> None:
        """`listen` itself does nothing in the sandbox, since on an unbound socket it would listen on every address."""
        if 0 < port < 1024:
            raise PermissionError(errno.EACCES, "a privileged port")
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        opened.bind((_spelt_for(opened, host), port))
        opened.listen(socket.SOMAXCONN)
        self._listeners[opened.getsockname()[1]] = host, os.fstat(opened.fileno()).st_ino

    def _connect(self, opened: socket.socket, host: str, port: int) -> None:
        if port in self._doors:
            host, port = LOOPBACK, self._doors[port]
        elif port in self._listeners and _still_open(self._listeners[port][1]):
            host = self._listeners[port][0]
        else:
            raise ConnectionRefusedError(errno.ECONNREFUSED, "not a server of this sandbox")
        opened.settimeout(2)
        opened.connect((_spelt_for(opened, host), port))


def _address(pid: int, pointer: int) -> tuple[int, str, int]:
    """The loopback address that a call names. "Every address" counts as loopback."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        raw = os.pread(memory.fileno(), 24, pointer)
    (family,), (port,) = struct.unpack_from("H", raw), struct.unpack_from("!H", raw, 2)
    if family not in (socket.AF_INET, socket.AF_INET6):
        raise PermissionError(errno.EACCES, "not TCP")
    host = socket.inet_ntop(family, raw[4:8] if family == socket.AF_INET else raw[8:24]).removeprefix(MAPPED)
    if host in ("0.0.0.0", "::"):
        return family, LOOPBACK, port
    if host != "::1" and not host.startswith("127."):
        raise OSError(errno.ENETUNREACH, "not loopback")
    return family, host, port


def _spelt_for(opened: socket.socket, host: str) -> str:
    if opened.family == socket.AF_INET and ":" in host:
        raise ConnectionRefusedError(errno.ECONNREFUSED, "the server is IPv6 only")
    return MAPPED + host if opened.family == socket.AF_INET6 and ":" not in host else host


def _still_open(inode: int) -> bool:
    """Once the sandbox has closed a port, any other program on the machine may take it."""
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError), open(f"/proc/net/{table}") as rows:
            if any(row[3] == "0A" and row[9] == str(inode) for row in map(str.split, rows)):
                return True
    return False
