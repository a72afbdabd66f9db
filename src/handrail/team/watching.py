"""Looking on while a round runs: its new events, who is at work, and whether any worker serves it."""

import socket
import time

from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.store import log, worker_files
from handrail.store.db import query, snapshot
from handrail.store.tables import agents, rounds, sessions, workers
from handrail.store.tx import Row, Tx
from handrail.team import access, lookups, turns
from handrail.team.sessions import system

_SILENT_FOR_NS = 30 * 10**9
"""Longer than workers allow each other, since this compares the clocks of two machines."""


class Tail:
    """Each of a round's events once. It counts by session, since only there do numbers commit in order."""

    def __init__(self, actor: Actor, round_id: str, *, from_start: bool) -> None:
        with snapshot() as tx:
            self._round = access.fetch(tx, actor, rounds, round_id, "viewer")
            self._system = system(tx, self._round.project_id).id
            self._seen = {} if from_start else {session.id: session.seq for session in self._sessions(tx)}

    def read(self) -> list[Json]:
        with snapshot() as tx:
            found = [event for session in self._sessions(tx) for event in self._news(tx, session)]
        return [log.public(event) for event in sorted(found, key=lambda event: event.n)]

    def _sessions(self, tx: Tx) -> list[Row]:
        return [*tx.find(sessions, round_id=self._round.id), tx.get(sessions, self._system)]

    def _news(self, tx: Tx, session: Row) -> list[Row]:
        after, self._seen[session.id] = self._seen.get(session.id, 0), session.seq
        found = log.read(tx, session.id, after, session.seq - after) if session.seq > after else []
        if not found or session.id != self._system:
            return found
        # A retrospective's agents work in the project's system session.
        own = {agent.id for agent in tx.find(agents, round_id=self._round.id, session_id=session.id)}
        return [event for event in found if event.payload.get("agent_id") in own]


@query
def at_work(tx: Tx, actor: Actor, round_id: str) -> list[Row]:
    """The agents that are in a turn."""
    lookups.round(actor, round_id)
    return [agent for agent in tx.find(agents, round_id=round_id) if turns.in_turn(agent)]


@query
def live_workers(tx: Tx, actor: Actor, round_id: str) -> list[Row]:
    """Those that take this round's jobs."""
    lookups.round(actor, round_id)
    return [worker for worker in tx.find(workers) if worker.round_id in (None, round_id) and _lives(worker)]


def _lives(worker: Row) -> bool:
    if worker.host != socket.gethostname():
        return bool(time.time_ns() - worker.beat < _SILENT_FOR_NS)
    return worker_files.is_held(worker.id) is True
