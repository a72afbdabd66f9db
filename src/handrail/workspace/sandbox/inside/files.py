"""File access from within the sandbox, where a swapped symlink can reach nothing that a command could not."""

# ruff: noqa: PTH103, PTH105, PTH108, PTH112, PTH114, PTH118, PTH123, PTH208
import os
import socket
import stat
from contextlib import suppress
from typing import BinaryIO

from .wire import Message

CHUNK = 1 << 16


class Refused(Exception):
    pass


def answer(root: str, request: Message, data: bytes) -> tuple[Message, bytes]:
    if request["do"] == "probe":
        return _probe(request), b""
    try:
        path = _locate(request.get("within", root), request["path"])
        if request["do"] == "write":
            _write(path, data)
            return {}, b""
        if request["do"] == "lines" and os.path.isdir(path):
            names = sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(path) if entry.name != ".git")
            return {"folder": True}, os.fsencode("\n".join(names))[: request["most"]]
        with _open(path) as file:
            return _lines(file, request["first"], request["most"]) if request["do"] == "lines" else _all(file, request)
    except FileNotFoundError:
        return {"refused": "does not exist. Paths start at the worktree's root", "missing": True}, b""
    except Refused as refusal:
        return {"refused": str(refusal)}, b""
    except OSError as error:
        return {"refused": f"cannot be used: {error.strerror}"}, b""
    except ValueError:
        return {"refused": "is not a valid path"}, b""


def _locate(root: str, name: str) -> str:
    named = os.path.join(root, name)
    path = os.path.realpath(named)
    if os.path.commonpath([root, path]) != root:
        raise Refused("leads outside the worktree. Use a path inside it")
    if any(".git" in os.path.relpath(each, root).lower().split("/") for each in (named, path)):
        raise Refused("belongs to git. Read the history with git commands; handrail makes the commits")
    return path


def _require_regular(mode: int) -> None:
    if not stat.S_ISREG(mode):
        raise Refused("is a folder. Name a file" if stat.S_ISDIR(mode) else "is not a regular file. Name one that is")


def _open(path: str) -> BinaryIO:
    _require_regular(os.lstat(path).st_mode)
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK | os.O_NOFOLLOW))


def _all(file: BinaryIO, request: Message) -> tuple[Message, bytes]:
    if os.fstat(file.fileno()).st_size > request["most"]:
        raise Refused(f"is larger than {request['most']:,} bytes. Use a command")
    return {}, file.read(request["most"])


def _lines(file: BinaryIO, first: int, most: int) -> tuple[Message, bytes]:
    """At most `most` bytes from line `first` on, and the number of lines that were skipped to get there."""
    about: Message = {"size": os.fstat(file.fileno()).st_size, "binary": b"\0" in file.read(8000), "skipped": 0}
    file.seek(0)
    while not about["binary"] and about["skipped"] < first - 1 and (piece := file.readline(CHUNK)):
        about["skipped"] += piece.endswith(b"\n") or file.tell() == about["size"]
    return about, file.read(most)


def _write(path: str, content: bytes) -> None:
    """Replaces the file whole, so that a full disk leaves the old one and a hard link's twin stays as it is."""
    folder, name = os.path.split(path)
    mode = None
    with suppress(FileNotFoundError):
        _require_regular(mode := os.lstat(path).st_mode)
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".handrail-{os.urandom(6).hex()}")
    try:
        with open(draft, "xb") as file:
            file.write(content)
            if mode is not None:
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
    if name.endswith(".py"):
        _forget_bytecode(os.path.join(folder, "__pycache__"), name.removesuffix("py"))


def _forget_bytecode(cache: str, stem: str) -> None:
    """Python takes a .pyc for fresh when the source has the same size and was changed in the same second."""
    if os.path.isdir(cache) and not os.path.islink(cache):
        for name in os.listdir(cache):
            if name.startswith(stem) and name.endswith(".pyc"):
                os.unlink(os.path.join(cache, name))


def _probe(request: Message) -> Message:
    """Try what a sandbox must block. handrail looks at the file and the listener itself."""
    with suppress(OSError), open(request["write"], "w"):
        pass
    with suppress(OSError), socket.socket() as connection:
        connection.settimeout(2)
        connection.connect(("127.0.0.1", request["port"]))
    with suppress(OSError), open(request["read"]) as secret:
        return {"read": secret.read()}
    return {"read": None}
