"""A worktree's sandbox: commands and file tools."""

import itertools
import os
import shlex
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Self

from handrail.config import SandboxConfig
from handrail.rules import edits
from handrail.rules.errors import Failure, Refusal
from handrail.rules.stop import Stop, Stopped
from handrail.workspace.sandbox import scratch, text
from handrail.workspace.sandbox.confine import Unavailable
from handrail.workspace.sandbox.environment import NAME
from handrail.workspace.sandbox.inside import wire
from handrail.workspace.sandbox.inside.wire import Message
from handrail.workspace.sandbox.launch import Launcher
from handrail.workspace.sandbox.link import Link

LARGEST_FILE = 32 << 20
LONGEST_WAIT = 1e6
KILLED = 137
SERVER_KILLED = "[The sandbox's own process was killed, and every command with it. The files are kept.]"
NO_EXTRAS = SandboxConfig()


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    output: str
    timed_out: bool


class Sandbox:
    """Does one thing at a time. `close` may come from any thread, and a call that it cuts short raises `Stopped`."""

    def __init__(
        self, root: Path, *, cache: Path, readable: Sequence[Path] = (), extra: SandboxConfig = NO_EXTRAS
    ) -> None:
        self.root = root.resolve()
        self._folder = scratch.create()
        self.temp, self.home = self._folder / "tmp", self._folder / "home"
        self.temp.mkdir()
        self.home.mkdir()
        self._wishes = cache.absolute(), [path.absolute() for path in (root, *readable)], extra
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._closed = False
        self._launcher: Launcher | None = None
        self._links: dict[bool, tuple[Link, ExitStack]] = {}
        """The running processes, by whether they have the whole network."""
        threading.Thread(target=self._warm_up, name="sandbox-start", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        for link, _ in self._links.copy().values():
            link.hang_up()
        with self._lock:
            for network in list(self._links):
                self._end(network)
            scratch.remove(self._folder)

    def run(
        self,
        command: str,
        *,
        timeout: float,
        stop: Stop,
        network: bool = False,
        env: Mapping[str, str] = MappingProxyType({}),
        limit: int = text.LIMIT,
    ) -> CommandResult:
        script, number, timeout = _script(command, env), next(self._numbers), min(timeout, LONGEST_WAIT)
        request = {"do": "run", "number": number, "timeout": timeout, "keep": text.bytes_for(limit)}
        stop.check()
        try:
            with self._using(network) as link:
                wire.send(link.channel, request, script)
                reply, kept = _await(link, number, timeout, stop)
        except TimeoutError:
            return CommandResult(None, SERVER_KILLED, timed_out=True)
        except ConnectionError:
            return CommandResult(KILLED, SERVER_KILLED, timed_out=False)
        if reply["code"] is None:
            stop.check()
        return CommandResult(reply["code"], text.output(kept, reply["size"], limit), reply["code"] is None)

    def read_file(self, path: str | Path, offset: int = 1, limit: int | None = None) -> str:
        if offset < 0 or (limit is not None and limit < 1):
            raise Refusal("invalid", "`offset` is the first line to show and `limit` how many. Both start at 1.")
        first = max(offset, 1)
        about, data = self._file("lines", path, first=first, most=text.bytes_for(text.LIMIT))
        return text.page(about, data, first, limit)

    def write_file(self, path: str | Path, content: str) -> str:
        if str(path).endswith("/"):
            raise Refusal("invalid", f"{_quoted(path)} names a folder. Name a file; its folders are made for it.")
        about, present = self._file("read", path, most=LARGEST_FILE, optional=True)
        data = edits.overwrite(present, content)
        self._file("write", path, data)
        return f"{'Created' if about.get('missing') else 'Overwrote'} {_quoted(path)} ({len(data):,} bytes)."

    def edit_file(self, path: str | Path, old: str, new: str) -> str:
        data, line = edits.replace_once(self._file("read", path, most=LARGEST_FILE)[1], old, new)
        self._file("write", path, data)
        return f"Edited {_quoted(path)} at line {line}."

    def read_bytes(self, path: Path) -> bytes | None:
        """None unless it is a regular file of at most `LARGEST_FILE` bytes, in the worktree or in `temp`."""
        within = self.temp if path.is_relative_to(self.temp) else self.root
        try:
            return self._file("read", path, within=str(within), most=LARGEST_FILE)[1]
        except Refusal:
            return None

    def _file(self, do: str, path: str | Path, data: bytes = b"", **details: object) -> tuple[Message, bytes]:
        try:
            with self._using(network=False) as link:
                about, content = link.ask({"do": do, "path": str(path), **details}, data)
        except (ConnectionError, TimeoutError) as error:
            raise Refusal("invalid", f"{SERVER_KILLED} Look at {_quoted(path)} and try again.") from error
        if "refused" in about and not (about.get("missing") and details.get("optional")):
            raise Refusal("invalid", f"{_quoted(path)} {about['refused']}.")
        return about, content

    def _warm_up(self) -> None:
        # The first call starts the sandbox again, and so meets the same failure where it can be reported.
        with suppress(Failure, Stopped), self._using(network=False):
            pass

    @contextmanager
    def _using(self, network: bool) -> Iterator[Link]:
        with self._lock:
            if network in self._links and not self._links[network][0].alive():
                self._end(network)
            if not self._closed and network not in self._links:
                self._start(network)
            if self._closed:
                raise Stopped
            try:
                yield self._links[network][0]
            except BaseException:
                self._end(network)
                if self._closed:
                    raise Stopped from None
                raise
            if network:
                # The approval is for one command, so nothing that has the network outlives it.
                self._end(network)

    def _start(self, network: bool) -> None:
        stack = ExitStack()
        try:
            if self._launcher is None:
                self._launcher = Launcher(self.root, self.home, self.temp, *self._wishes)
            self._links[network] = stack.enter_context(self._launcher.running(network=network)), stack
        except (Unavailable, OSError) as error:
            raise Failure("infra", f"The sandbox did not start: {error}. Run `handrail doctor`.") from error

    def _end(self, network: bool) -> None:
        self._links.pop(network)[1].close()


def _script(command: str, env: Mapping[str, str]) -> bytes:
    if not all(map(NAME.fullmatch, env)):
        raise ValueError(f"not all of {list(env)} are names of variables")
    script = "".join(f"export {name}={shlex.quote(value)}; " for name, value in env.items()) + command
    with suppress(UnicodeEncodeError):
        if "\0" not in script:
            return os.fsencode(script)
    raise Refusal("invalid", "The command holds a NUL or half of a surrogate pair. Write it as an escape.")


def _await(link: Link, number: int, timeout: float, stop: Stop) -> tuple[Message, bytes]:
    def interrupt() -> None:
        with suppress(OSError):
            wire.send(link.channel, {"do": "interrupt", "number": number})

    with suppress(Stopped), stop.calls(interrupt):
        return link.reply(max(timeout, 0))
    interrupt()
    return link.reply()


def _quoted(path: str | Path) -> str:
    return repr(str(path)[:300])
