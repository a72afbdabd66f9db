"""The system call filter that closes what Landlock leaves open: Unix sockets, UDP, and TCP to any host."""

import errno
import platform
import socket
import struct

from handrail.workspace.sandbox.confine import Unavailable

MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
NUMBERS = {
    "seccomp": (317, 277),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "connect": (42, 203),
    "bind": (49, 200),
    "listen": (50, 201),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
}
# Ways around the filter, and stores that are shared with the user's other programs.
ABSENT = {
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "semctl": (66, 191),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
}
LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
ALLOW, ASK_KEEPER, FAIL, KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
NUMBER_AT, MACHINE_AT, ARGUMENTS_AT = 0, 4, 16
X32_CALLS, FAST_OPEN, TYPE_BITS, NETLINK = 0x40000000, 0x20000000, 0xF, 16

Code = list[bytes]


def numbers() -> dict[str, int]:
    if platform.machine() not in MACHINES:
        raise Unavailable(f"handrail has no system call filter for {platform.machine()}")
    return {name: each[MACHINES[platform.machine()][0]] for name, each in (NUMBERS | ABSENT).items()}


def program(*, network: bool) -> bytes:
    number, allow, absent = numbers(), _return(ALLOW), _return(FAIL | errno.ENOSYS)
    rules = dict.fromkeys(ABSENT, absent)
    # One end of a datagram pair can still send to any socket file.
    rules["socketpair"] = _require(1, socket.SOCK_STREAM, socket.SOCK_SEQPACKET, mask=TYPE_BITS) + allow
    if network:
        rules["socket"] = _require(0, socket.AF_INET, socket.AF_INET6, NETLINK) + allow
    else:
        rules["socket"] = (
            _require(0, socket.AF_INET, socket.AF_INET6)
            + _require(1, socket.SOCK_STREAM, mask=TYPE_BITS)
            + _require(2, 0, socket.IPPROTO_TCP)
            + allow
        )
        rules["connect"] = rules["bind"] = _return(ASK_KEEPER)
        rules["listen"] = _return(FAIL | 0)
        # TCP Fast Open connects without `connect`.
        for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
            rules[name] = _require(flags, 0, mask=FAST_OPEN) + allow
    code = [_step(LOAD, MACHINE_AT), _step(IF_EQUAL, MACHINES[platform.machine()][1], 1), *_return(KILL)]
    code += [_step(LOAD, NUMBER_AT), _step(IF_AT_LEAST, X32_CALLS, 0, 1), *absent]
    for name, rule in rules.items():
        code += [_step(IF_EQUAL, number[name], 0, len(rule)), *rule]
    return b"".join(code + allow)


def _require(argument: int, *values: int, mask: int = 0xFFFFFFFF) -> Code:
    """Go on if the argument is one of the values, else refuse the call."""
    tests = [_step(IF_EQUAL, value, len(values) - index) for index, value in enumerate(values)]
    return [_step(LOAD, ARGUMENTS_AT + 8 * argument), _step(AND, mask), *tests, *_return(FAIL | errno.EACCES)]


def _return(verdict: int) -> Code:
    return [_step(RETURN, verdict)]


def _step(operation: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, operand)
