"""Times the API's list and decision routes in a project of 1,000 events and in one of 100,000.

Run `uv run python benchmarks/api.py`. It exits 1 if a route's 95th percentile in the large project is 20 ms or more,
or over twice that in the small one. Each project has its own home and its own `handrail serve`, and requests
alternate between the two, so that a busy machine slows both alike.
"""

import argparse
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from handrail.store import db, log, tables
from handrail.team import artifacts, decisions, execution, handoffs, projects, repository, rounds, users

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.model import ScriptedModel, script

SIZES = (1_000, 100_000)
LIMIT_MS = 20
PROJECT_LISTS = ("rounds", "sessions", "handoffs", "actions", "artifacts", "members", "usage", "instructions")


def fill(size: int) -> dict[str, Any]:
    """One session holds nearly all events. Handoffs, actions and artifacts grow with it, from a full page each."""
    admin = users.administrator()
    project = projects.create(admin, "benchmark", pace="guided")
    repository.provision(admin, project.id)
    with db.transaction() as tx:
        session = rounds.open_chat(admin, project.id)
        for _ in range(max(100, size // 100)):
            handoffs.reject(admin, handoffs.offer(admin, session.id, "staff").handoff.id)
            decisions.deny(admin, execution.parallelize(admin, project.id, 3).id)
            artifacts.write(tx, admin, session, "rfc", {"title": "A question", "body": "Some words. " * 40})
        for _ in range(size - tx.get(tables.sessions, session.id).seq):
            log.append(tx, session.id, admin, "user.message", agent="staff", text="Some words. " * 15)
    token = users.issue_token(admin)["token"]
    db.close()
    return {"token": token, "project": project.id, "session": session.id, "round": session.round_id, "size": size}


class Client:
    def __init__(self, port: int, known: dict[str, Any]) -> None:
        self.connection, self.known = http.client.HTTPConnection("127.0.0.1", port), known
        self.milliseconds: dict[str, list[float]] = defaultdict(list)

    def ask(self, route: str, body: object = None, **ids: str) -> Any:
        method, path = route.format(**self.known | ids, end=self.known["size"] - 100).split()
        headers = {"Authorization": f"Bearer {self.known['token']}", "Content-Type": "application/json"}
        started = time.perf_counter()
        self.connection.request(method, f"/api{path}", body and json.dumps(body), headers)
        response = self.connection.getresponse()
        answer = response.read()
        self.milliseconds[route].append((time.perf_counter() - started) * 1000)
        assert response.status < 300, answer
        return json.loads(answer)

    def decide(self, route: str, body: object = None, **ids: str) -> Any:
        """Then waits for the work that it set off, which is not part of the next request's time."""
        answer = self.ask(route, body, **ids)
        while self.ask("GET /rounds/{round}")["status"] == "running":
            time.sleep(0.01)
        return answer

    def lap(self) -> None:
        for path in ("/projects", "/projects/{project}", "/inbox", "/sessions/{session}/agents"):
            self.ask(f"GET {path}")
        for name in PROJECT_LISTS:
            self.ask(f"GET /projects/{{project}}/{name}")
        self.ask("GET /sessions/{session}/events")
        self.ask("GET /sessions/{session}/events?after={end}")
        offer = self.decide("POST /sessions/{session}/handoffs", {"to_agent": "staff"})
        self.decide("POST /handoffs/{id}/reject", id=offer["handoff"]["id"])
        for verb in ("approve", "deny"):
            action = self.decide("POST /projects/{project}/execution/parallelize", {"agents": 3})
            self.decide(f"POST /actions/{{id}}/{verb}", id=action["id"])
        other = self.decide("POST /projects/{project}/sessions")["id"]
        offer = self.decide("POST /sessions/{session}/handoffs", {"to_agent": "po"}, session=other)
        self.decide("POST /handoffs/{id}/accept", id=offer["handoff"]["id"])
        self.decide("POST /questions/{id}/answer", {"text": "Go on."}, id=self.ask("GET /inbox")["items"][0]["id"])
        self.decide("POST /sessions/{session}/close", session=other)


def stream_delays(client: Client, count: int) -> list[float]:
    """Milliseconds from an event's `at` until a stream delivers it."""
    known, delays = client.known, []
    with closing(http.client.HTTPConnection("127.0.0.1", client.connection.port)) as listener:
        head = client.ask("GET /sessions/{session}")["seq"]
        headers = {"Authorization": f"Bearer {known['token']}", "Last-Event-ID": str(head)}
        listener.request("GET", f"/api/sessions/{known['session']}/stream", headers=headers)
        events = (json.loads(line[5:]) for line in listener.getresponse() if line.startswith(b"data:"))
        for number in range(count):
            time.sleep(0.05 + number % 25 / 1000)  # at every phase of the server's poll
            client.ask("POST /projects/{project}/execution/parallelize", {"agents": 3})
            written = datetime.fromisoformat(next(events)["at"]).timestamp()
            delays.append((time.time() - written) * 1000)
    return delays


def p95(samples: list[float]) -> float:
    return statistics.quantiles(samples, n=20)[-1]


@contextmanager
def serving(size: int, model: ScriptedModel) -> Iterator[Client]:
    with tempfile.TemporaryDirectory() as home:
        os.environ["HANDRAIL_HOME"] = home
        known = fill(size)
        command = [Path(sys.executable).with_name("handrail"), "serve", "--port", "0"]
        with subprocess.Popen(command, env=os.environ | model.env, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield Client(int(server.stdout.readline().rpartition(":")[2]), known)
            finally:
                server.terminate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--laps", type=int, default=100)
    laps = parser.parse_args().laps
    os.environ.pop("HANDRAIL_DATABASE_URL", None)
    with ScriptedModel(script()) as model, ExitStack() as stack:
        clients = [stack.enter_context(serving(size, model)) for size in SIZES]
        for client in clients:
            client.connection.close()
            client.lap()
            client.milliseconds.clear()
        for _ in range(laps):
            for client in clients:
                client.connection.close()  # the server drops one that has been idle for long
                client.connection.connect()
                client.lap()
        timed = {route: [list(each.milliseconds[route]) for each in clients] for route in clients[0].milliseconds}
        delays = stream_delays(clients[-1], laps)
    print(f"{'ms, at 1,000 and 100,000 events':52}{'median':>14}{'p95':>14}")
    missed = False
    for route, samples in timed.items():
        small, large = map(p95, samples)
        slow = large >= LIMIT_MS or large > 2 * small
        figures = "".join(f"{figure:7.1f}" for figure in (*map(statistics.median, samples), small, large))
        print(f"{route:52}{figures}{'  too slow' * slow}")
        missed |= slow
    print(f"An event reaches a stream in {statistics.median(delays):.1f} ms at the median, {p95(delays):.1f} at p95.")
    return missed


if __name__ == "__main__":
    sys.exit(main())
