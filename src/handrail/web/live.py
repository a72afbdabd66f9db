"""A tab's one stream. `changed` tells it to fetch its page again, and `drafts` carries model text in flight."""

import asyncio
import functools
import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from handrail.api import COOKIE
from handrail.api.auth import identify
from handrail.api.stream import Watcher
from handrail.rules.errors import Refusal
from handrail.store import drafts
from handrail.team import listings, page_changes
from handrail.web.rendering import HEADERS

router = APIRouter()

_TICK = 0.02
_RECHECK = 1.0
_BEAT = 15.0
_REST = 3
"""A stream rests this many times as long as its last look took, so that a busy server is asked less often."""


@router.get("/live")
def live(request: Request, project: str | None = None, session: str | None = None, seen: str = "") -> Response:
    tab = _Tab(request.cookies.get(COOKIE), project, session, seen)
    headers = HEADERS | {"X-Accel-Buffering": "no"}
    return StreamingResponse(_follow(tab, request.app.state.watcher), headers=headers, media_type="text/event-stream")


@functools.lru_cache(maxsize=1)
def _pulse(_tick: int) -> object:
    """All tabs share one query for each tick."""
    return page_changes.pulse()


@dataclass
class _Tab:
    secret: str | None
    project_id: str | None
    session_id: str | None
    stamp: str
    _pulse: object = None
    _drafts: dict[str, str] | None = None

    def news(self) -> str:
        now, said = time.monotonic(), ""
        # The pulse can miss a write, such as a revoked token, so the clock is a part of it.
        pulse = _pulse(int(now / _TICK)), int(now / _RECHECK)
        if pulse != self._pulse:
            actor = identify(self.secret)
            if self.session_id:
                listings.session(actor, self.session_id)
            self._pulse, stamp = pulse, page_changes.stamp(actor, self.project_id)
            if stamp != self.stamp:
                self.stamp, said = stamp, _event("changed")
        if self.session_id and (texts := drafts.read(self.session_id)) != self._drafts:
            self._drafts, said = texts, said + _event("drafts", texts)
        return said


def _event(name: str, data: object = None) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


async def _follow(tab: _Tab, server: Watcher) -> AsyncIterator[str]:
    spoke = -_BEAT
    while not server.closed:
        began = time.monotonic()
        try:
            news = await run_in_threadpool(tab.news)
        except Refusal:
            # The tab's next fetch meets the same refusal, and shows it.
            yield _event("changed")
            return
        if news or began - spoke >= _BEAT:
            spoke = began
            yield news or _event("beat")
        await asyncio.sleep(min(max(_TICK, _REST * (time.monotonic() - began)), _RECHECK))
