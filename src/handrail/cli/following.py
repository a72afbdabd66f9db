"""Running a round's jobs in this process until it is blocked, and saying how it stands."""

import logging
import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Protocol

from handrail import jobs
from handrail.cli import narration, startup, summary
from handrail.cli.output import complain, note, show
from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.rules.roster import DEVELOPER, first_agent
from handrail.team import lookups, views, watching

_POLL = 0.05
_REDRAW = 0.25
_EXIT = {"delivered": 0, "merged": 0, "failed": 1, "cancelled": 1, "waiting": 3, "running": 3, "over_budget": 4}


class Watcher(Protocol):
    def update(self, events: list[Json]) -> None: ...

    def ask(self) -> bool:
        """Puts one waiting item to the person, and says whether there was one."""


class _Lines:
    def update(self, events: list[Json]) -> None:
        for line in filter(None, map(narration.milestone, events)):
            note(line)

    def ask(self) -> bool:
        return False


class _Warnings(logging.Handler):
    """They may quote a forge or a model."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # the terminal has gone
            note(self.format(record))


def can_ask() -> bool:
    """A job in the background has a terminal too, but reading from it would stop the process."""
    with suppress(OSError):
        return os.isatty(0) and sys.stderr.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    # A terminal that does not control this process has no foreground.
    return True


def follow(
    actor: Actor,
    round_id: str,
    as_json: bool,
    *,
    ask: bool = True,
    introduce: Callable[[], None] | None = None,
) -> int:
    work(actor, round_id, ask=ask, introduce=introduce)
    return conclude(actor, round_id, as_json)


def work(actor: Actor, round_id: str, *, ask: bool, introduce: Callable[[], None] | None = None) -> None:
    """A new round comes with `introduce`, which runs once the worker is up so that it delays no job."""
    logging.basicConfig(format="%(message)s", handlers=[_Warnings(logging.WARNING)])
    try:
        tail = watching.Tail(actor, round_id, from_start=bool(introduce))
        row = lookups.round(actor, round_id)
        with jobs.Worker(round_id) as worker:
            if introduce:
                introduce()
            elif row.state == "open":
                startup.warm(DEVELOPER if row.plan_id else first_agent(row.kind), row.model)
            with _watcher(actor, round_id, ask and can_ask()) as watcher:
                while not worker.failure:
                    try:
                        busy = _stays_busy(round_id)
                        watcher.update(_without_setup_faults(tail.read()))
                    except jobs.TROUBLE:
                        # The worker meets the same outage, and says when it has lasted too long.
                        time.sleep(_REDRAW)
                        continue
                    if not watcher.ask() and not busy:
                        return
            raise worker.failure
    except KeyboardInterrupt:
        with suppress(OSError):  # the terminal has gone
            note(f"\nStopped, and nothing is lost. To go on: handrail resume {round_id}")
        raise


def _without_setup_faults(events: list[Json]) -> list[Json]:
    """The command ends by telling those."""
    asked = (event["payload"] for event in events if event["type"] == "question.asked")
    faults = {question["text"] for question in asked if question["type"] == "setup"}
    return [event for event in events if event["payload"].get("message") not in faults]


def _stays_busy(round_id: str) -> bool:
    until = time.monotonic() + _REDRAW
    while views.is_busy(round_id):
        if time.monotonic() >= until:
            return True
        time.sleep(_POLL)
    return False


def _watcher(actor: Actor, round_id: str, ask: bool) -> AbstractContextManager[Watcher]:
    if not sys.stderr.isatty():
        return nullcontext(_Lines())
    from handrail.cli.live import LiveView

    return LiveView(actor, round_id, ask)


def conclude(actor: Actor, round_id: str, as_json: bool) -> int:
    """Prints the round, and returns the exit status that it stands for."""
    round = present(actor, round_id, as_json)
    if as_json:
        for line in summary.next_steps(round):
            note(line)
    unset = dict.fromkeys(item["text"] for item in summary.setup_faults(round))
    for text in unset:
        complain(text if as_json else text.partition("\n")[0])
    return 2 if unset else _EXIT[round["status"]]


def present(actor: Actor, round_id: str, as_json: bool) -> Json:
    round = views.round(actor, round_id)
    show(round, "" if as_json else summary.of_round(actor, round), as_json)
    return round


def go_on(actor: Actor, round_id: str, as_json: bool, *, detach: bool, ask: bool = True) -> int:
    """After a change to the round."""
    if not detach:
        return follow(actor, round_id, as_json, ask=ask)
    glance(actor, round_id, as_json)
    return 0


def follow_if_alone(actor: Actor, round_id: str, as_json: bool, *, detach: bool) -> int:
    """Where another process already runs the round, there is nothing to wait for."""
    return go_on(actor, round_id, as_json, detach=detach or bool(watching.live_workers(actor, round_id)))


def glance(actor: Actor, round_id: str, as_json: bool) -> None:
    """Prints a round that this process does not follow."""
    if present(actor, round_id, as_json)["status"] == "running":
        mention_no_worker(actor, round_id)


def mention_no_worker(actor: Actor, round_id: str) -> None:
    if not watching.live_workers(actor, round_id):
        note(f"No worker is running this round. To go on: handrail resume {round_id}")
