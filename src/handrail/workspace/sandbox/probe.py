"""Choosing a sandbox. None is trusted until it has been seen to block a read, a write and a connection."""

import os
import socket
import threading
from contextlib import ExitStack, closing, suppress
from functools import cache

from handrail.rules.errors import SetupFailure
from handrail.workspace.sandbox import layout, scratch
from handrail.workspace.sandbox.confine import Kind, Unavailable
from handrail.workspace.sandbox.link import Link

CANDIDATES: tuple[Kind, ...] = ("bubblewrap", "landlock", "seatbelt")
_lock = threading.Lock()


def kind() -> Kind:
    wanted = os.environ.get("HANDRAIL_SANDBOX") or "auto"
    if wanted == "none":
        return "none"
    if wanted != "auto" and wanted not in CANDIDATES:
        raise SetupFailure(f"HANDRAIL_SANDBOX is {wanted!r}. Set it to auto, {', '.join(CANDIDATES)} or none.")
    with _lock:
        for candidate in CANDIDATES:
            if wanted in ("auto", candidate) and _fault(candidate) is None:
                return candidate
            if wanted == candidate:
                why = _fault(candidate)
                raise SetupFailure(f"HANDRAIL_SANDBOX is {wanted}, which does not work here: {why}. Set it to auto.")
    return "none"


def survey() -> dict[str, str | None]:
    """Each sandbox, with why it does not work here, or None if it does."""
    with _lock:
        return {candidate: _fault(candidate) for candidate in CANDIDATES}


@cache
def _fault(candidate: Kind) -> str | None:
    try:
        return _try_out(candidate)
    except (Unavailable, OSError) as error:
        return str(error)


def _try_out(candidate: Kind) -> str | None:
    with ExitStack() as stack:
        folder = scratch.create()
        stack.callback(scratch.remove, folder)
        root, secret, escaped = folder / "root", folder / "secret", folder / "escaped"
        root.mkdir()
        secret.write_text("secret")
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setblocking(False)
        paths = layout.plan(tools=[], secrets=[], readable=[], writable=[root])
        link = stack.enter_context(closing(Link(candidate, paths, root, lambda _: {})))
        port = listener.getsockname()[1]
        if link.ask({"do": "probe", "read": str(secret), "write": str(escaped), "port": port})[0]["read"]:
            return "it does not block a read"
        if escaped.exists():
            return "it does not block a write"
        with suppress(BlockingIOError), listener.accept()[0]:
            return "it does not block a connection"
        _, said = link.ask({"do": "run", "number": 0, "timeout": 30, "keep": 200}, b": > made")
        return None if (root / "made").exists() else f"it cannot run a command ({said.decode(errors='replace')})"
