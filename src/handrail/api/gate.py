"""What is refused from a request's head alone: a foreign Host, and a body past the limit."""

from collections.abc import Collection

import anyio
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from handrail.api.problems import TOO_LARGE, problem
from handrail.rules.text import MAX_MESSAGE_BYTES

# JSON can spend six bytes on one, as in \u0001.
MAX_BODY = 6 * MAX_MESSAGE_BYTES + 64 * 1024
_LINGER = 2.0


class Gate:
    def __init__(self, app: ASGIApp, hosts: Collection[str] | None) -> None:
        self._app = app
        self._hosts = None if hosts is None else {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        length = int(headers.get("content-length", 0))
        if length or "transfer-encoding" in headers:
            receive, send = _lingering(receive, send)
        return await (self._refusal(headers.get("host", ""), length) or self._app)(scope, receive, send)

    def _refusal(self, host: str, length: int) -> Response | None:
        if self._hosts is not None and _name(host) not in self._hosts:
            return problem("forbidden", "This server does not answer to that Host. Start it with --allow-host NAME.")
        return problem("too_large", TOO_LARGE) if length > MAX_BODY else None


def _name(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if port.isdigit() else host).strip("[]").lower()


def _lingering(receive: Receive, send: Send) -> tuple[Receive, Send]:
    """After an early answer, briefly discards the rest of the body.

    Closing on unread data resets the connection, and a client that is still sending would never see the answer.
    """
    unread = True

    async def reading() -> Message:
        nonlocal unread
        message = await receive()
        unread = unread and message.get("more_body", False)
        return message

    async def sending(message: Message) -> None:
        if unread and message["type"] == "http.response.body" and not message.get("more_body"):
            await send({**message, "more_body": True})
            with anyio.move_on_after(_LINGER):
                while unread:
                    await reading()
            message = {"type": "http.response.body"}
        await send(message)

    return reading, sending
