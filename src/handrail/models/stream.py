"""One streamed request, run on the shared event loop for a thread that waits for it."""

import asyncio
import functools
import queue
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from pydantic_ai.messages import ModelResponse, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import StreamedResponse

from handrail.rules.stop import Stop, Stopped

Opener = Callable[[], AbstractAsyncContextManager[StreamedResponse]]


def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="models", daemon=True).start()
    return loop


_LOOP = _start_loop()


def read(
    opener: Opener, seconds: float, stop: Stop, on_text: Callable[[str], None] | None
) -> ModelResponse | Exception:
    """The reply, or what the provider's library raised. `on_text` runs on the caller's thread, so it may be slow."""
    inbox: queue.SimpleQueue[str | ModelResponse | Exception] = queue.SimpleQueue()
    with stop.calls(functools.partial(inbox.put, Stopped())):
        running = asyncio.run_coroutine_threadsafe(_pump(opener, seconds, inbox.put), _LOOP)
        try:
            while isinstance(item := inbox.get(), str):
                stop.check()
                if on_text:
                    on_text(item)
        except BaseException:
            running.cancel()
            raise
    if isinstance(item, Stopped):
        running.cancel()
        raise item
    return item


async def _pump(opener: Opener, seconds: float, send: Callable[[str | ModelResponse | Exception], None]) -> None:
    try:
        async with asyncio.timeout(seconds), opener() as stream:
            async for event in stream:
                match event:
                    case PartStartEvent(part=TextPart(content=text)) if text:
                        send(text)
                    case PartDeltaEvent(delta=TextPartDelta(content_delta=text)) if text:
                        send(text)
            # Ahead of closing the response, which then overlaps with the caller's commit.
            send(stream.get())
    except Exception as error:
        send(error)
