"""A session's events as server-sent events.

A stored event has its `seq` as the id and no event name. Model text in flight has the name `draft` and no id,
so it never moves a client's Last-Event-ID.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from fastapi.concurrency import run_in_threadpool

from handrail.api.auth import identify
from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json
from handrail.store import drafts
from handrail.team import listings

_POLL = 0.025
_RECHECK = 1.0
_KEEP_ALIVE = 15.0
_BATCH = 500

Pulse = tuple[int, dict[str, str]]
"""A session's newest `seq`, and its drafts by agent id."""


@dataclass(eq=False)
class Reader:
    """One client's place in a session."""

    secret: str | None
    session_id: str
    seq: int
    _drafts: dict[str, str] = field(default_factory=dict)
    _agents: dict[str, Json] = field(default_factory=dict)

    def is_behind(self, pulse: Pulse) -> bool:
        return pulse[0] > self.seq or pulse[1] != self._drafts

    def read(self) -> tuple[str, bool]:
        """What is new, and whether more is waiting. Refuses once the token or the membership is gone."""
        actor = identify(self.secret)
        events = listings.events(actor, self.session_id, self.seq, _BATCH)
        chunk = "".join(f"id: {event['seq']}\ndata: {json.dumps(event)}\n\n" for event in events)
        if events:
            self.seq = events[-1]["seq"]
        more = len(events) == _BATCH
        return (chunk if more else chunk + self._new_text(actor)), more

    def _new_text(self, actor: Actor) -> str:
        before, self._drafts = self._drafts, drafts.read(self.session_id)
        chunk = ""
        for agent_id, text in self._drafts.items():
            sent = before.get(agent_id, "")
            offset = len(sent) if text.startswith(sent) else 0
            if text[offset:]:
                payload = self._about(actor, agent_id) | {"offset": offset, "text": text[offset:]}
                chunk += f"event: draft\ndata: {json.dumps({'type': 'draft', 'payload': payload})}\n\n"
        return chunk

    def _about(self, actor: Actor, agent_id: str) -> Json:
        if agent_id not in self._agents:
            agent = listings.agent(actor, agent_id)
            self._agents[agent_id] = {"agent": agent["agent"], "agent_id": agent_id, "task": agent["task"]}
        return self._agents[agent_id]


class Watcher:
    """One poll serves all streams. It polls because the writer may be another process, or another machine."""

    def __init__(self) -> None:
        self._waiting: dict[Reader, asyncio.Event] = {}
        self._poller: asyncio.Task[None] | None = None
        self.closed = False

    def close(self) -> None:
        """Ends every stream, so that the server can stop."""
        self.closed = True
        for woken in self._waiting.values():
            woken.set()

    async def follow(self, reader: Reader) -> AsyncIterator[str]:
        clock = asyncio.get_running_loop().time
        yield ": open\n\n"
        spoke = clock()
        while not self.closed:
            try:
                chunk, more = await run_in_threadpool(reader.read)
            except Refusal:
                return
            if chunk or clock() - spoke > _KEEP_ALIVE:
                yield chunk or ": still here\n\n"
                spoke = clock()
            if not more and not self.closed:
                await self._wait(reader)

    async def _wait(self, reader: Reader) -> None:
        woken = self._waiting[reader] = asyncio.Event()
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_RECHECK):
                    await woken.wait()
        finally:
            del self._waiting[reader]

    async def _poll(self) -> None:
        while self._waiting:
            waiting = dict(self._waiting)
            pulses = await run_in_threadpool(_pulses, {reader.session_id for reader in waiting})
            for reader, woken in waiting.items():
                if reader.is_behind(pulses[reader.session_id]):
                    woken.set()
            await asyncio.sleep(_POLL)


def _pulses(session_ids: Collection[str]) -> dict[str, Pulse]:
    return {session_id: (seq, drafts.read(session_id)) for session_id, seq in listings.heads(session_ids).items()}
