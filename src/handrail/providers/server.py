"""Answers every conversation on one event loop."""

import asyncio
import os
import pickle
import socket
import sys
import threading
import traceback
from contextlib import closing
from typing import Any

from handrail import runtime
from handrail.providers.protocol import GO, HEAD, frame
from handrail.rules.errors import Failure, own_fault


def serve(control: socket.socket) -> None:
    loop = asyncio.new_event_loop()
    # On a thread, so that handrail's end is noticed in the middle of an import too.
    threading.Thread(target=_accept, args=(control, loop), daemon=True).start()
    runtime.allow_many_files()
    with runtime.loading():
        _import_httpx_alone()
        import handrail.providers.exchange  # noqa: F401
    loop.run_forever()


def _import_httpx_alone() -> None:
    """pydantic-ai imports httpx, which loads its optional command line, Rich and Pygments wherever it finds Click."""
    sys.modules["click"] = None  # type: ignore[assignment]
    import httpx  # noqa: F401

    del sys.modules["click"]


def _accept(control: socket.socket, loop: asyncio.AbstractEventLoop) -> None:
    running = set[object]()  # the loop itself holds tasks weakly
    try:
        while (message := socket.recv_fds(control, 1, 1))[0]:
            control.sendall(b".")
            for descriptor in message[1]:  # none if too many files are open
                running.add(talk := asyncio.run_coroutine_threadsafe(_converse(socket.socket(fileno=descriptor)), loop))
                talk.add_done_callback(running.discard)
    finally:
        os._exit(0)


async def _converse(channel: socket.socket) -> None:
    from handrail.providers.exchange import Exchange

    reader, writer = await asyncio.open_unix_connection(sock=channel)

    def send(item: object) -> None:
        writer.write(frame(item))

    async def receive() -> Any:
        size = int.from_bytes(await reader.readexactly(HEAD))
        return pickle.loads(await reader.readexactly(size))

    with closing(writer):
        try:
            exchange = Exchange(await receive())
            send(None)
            async with asyncio.TaskGroup() as answers:
                ask = await receive()
                while True:
                    exchange.transcript.extend(ask.news)
                    cleared = asyncio.Event()
                    answer = answers.create_task(exchange.answer(ask, cleared, send))
                    if (ask := await receive()) == GO:
                        cleared.set()
                        ask = await receive()
                    else:
                        answer.cancel()
        except* (EOFError, ConnectionError):
            pass  # handrail has hung up, and the group has cancelled the request
        except* Failure as group:
            send(group.exceptions[0])
        except* Exception as group:
            traceback.print_exception(group.exceptions[0])
            send(own_fault(group.exceptions[0]))
