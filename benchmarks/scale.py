"""How far one process, and several on PostgreSQL, go. The model is scripted; all else is real. Linux only.

python benchmarks/scale.py agents|waiting|postgresql
"""

import argparse
import contextlib
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from processes import cpu_seconds, peak_megabytes

from handrail.store import db, tables
from handrail.team import handoffs, projects, rounds, starting, users
from support import postgres, repos
from support.model import call, position
from support.product import product, wait_for

ROUNDS_IN_A_PROJECT = 10
LOG = subprocess.DEVNULL


class Developers:
    """Each runs a shell command at every step. None gets a reply until all have asked."""

    def __init__(self, count, seconds):
        self.seconds, self.asked = seconds, defaultdict(list)
        self.together = threading.Barrier(count + 1)

    def answer(self, request):
        if (step := position(request)) == 0:
            self.together.wait(900)
            time.sleep(random.uniform(0, self.seconds))
        else:
            self.asked[request["session"]].append(time.monotonic())
            time.sleep(self.seconds)
        return call("run", command=f"echo step {step}")

    def steps(self):
        return sum(map(len, list(self.asked.values())))


@contextlib.contextmanager
def deployment(answer, database_url=""):
    with tempfile.TemporaryDirectory() as folder, product(Path(folder), answer) as app:
        app.env["HANDRAIL_DATABASE_URL"] = database_url
        os.environ.update(app.env)
        try:
            yield app
        finally:
            db.close()


def start_rounds(app, count):
    admin = users.administrator()
    options = starting.Options(kind="fix", unattended=True, test_command="true")
    for number in range(count):
        if number % ROUNDS_IN_A_PROJECT == 0:
            place = repos.repository(app.folder / f"app-{number}", {"README.md": "An app.\n"})
            project = projects.create(admin, place.name, str(place))
        starting.start(admin, project.id, f"Change {number}", options)


def rows(table):
    with db.snapshot() as tx:
        return tx.find(table)


def agents(options):
    team = Developers(options.agents, 2)
    with deployment(team.answer) as app:
        start_rounds(app, options.agents)
        worker, began = app.spawn("worker", stderr=LOG), time.monotonic()
        team.together.wait(900)
        print(f"{options.agents} agents had their worktrees after {time.monotonic() - began:.1f} s")
        time.sleep(10)
        began, cpu, steps = time.monotonic(), cpu_seconds(worker.pid), team.steps()
        time.sleep(options.seconds)
        cpu, steps = cpu_seconds(worker.pid) - cpu, team.steps() - steps
        asked = [[moment for moment in moments if moment > began] for moments in team.asked.values()]
        added = [later - earlier - 2 for moments in asked for earlier, later in pairwise(moments)]
        print(f"added to a 2 s step: mean {statistics.mean(added) * 50:.1f}% ({statistics.mean(added) * 1000:.0f} ms),")
        print(f"  99th percentile {statistics.quantiles(added, n=100)[-1] * 1000:.0f} ms, over {steps} steps")
        print(f"the worker: {cpu / steps * 1000:.1f} ms of CPU a step, at most {peak_megabytes(worker.pid):.0f} MB")
        began = time.monotonic()
        worker.terminate()
        worker.wait()
        print(f"SIGTERM: gone in {time.monotonic() - began:.1f} s, {len(rows(tables.workers))} worker rows left")


def waiting(options):
    for count in (0, options.rounds):
        with deployment(None) as app:
            admin = users.administrator()
            with db.transaction() as tx:
                for number in range(count):
                    project = projects.add(tx, admin, f"p{number}", None, False)
                    handoffs.offer(admin, rounds.open_chat(admin, project.id).id, "po")
                # Each round's job would only find that its offer waits for a person.
                tx.delete(tables.jobs)
            starts = []
            for _ in range(5):
                app.kill()
                before, began = {row.id for row in rows(tables.workers)}, time.monotonic()
                worker = app.spawn("worker", stderr=LOG)
                wait_for(lambda before=before: {row.id for row in rows(tables.workers)} - before, "the worker")
                starts.append(time.monotonic() - began)
            time.sleep(2)
            cpu = cpu_seconds(worker.pid)
            time.sleep(options.seconds)
            share = (cpu_seconds(worker.pid) - cpu) / options.seconds
            print(f"{count} waiting rounds: a start takes {min(starts):.2f} s; at rest {share:.1%} of a core,", end=" ")
            print(f"{peak_megabytes(worker.pid):.0f} MB")


def postgresql(options):
    with postgres.running(durable=True) as server:
        for count in (1, 2):
            # At this pace nobody reaches the cap of 100 calls in a turn.
            team = Developers(80, 0)
            with deployment(team.answer, server.new_database()) as app:
                workers = [app.spawn("worker", stderr=LOG) for _ in range(count)]
                wait_for(lambda count=count: len(rows(tables.workers)) == count, "the workers")
                start_rounds(app, 80)
                team.together.wait(900)
                time.sleep(5)
                _throughput(team, workers, options.seconds / 2)
                if count > 1:
                    _takeover(workers[0])


def _throughput(team, workers, seconds):
    def used():
        return [team.steps(), time.process_time(), _idle_seconds(), *(cpu_seconds(worker.pid) for worker in workers)]

    before = used()
    time.sleep(seconds)
    steps, model, idle, *cpus = ((after - earlier) / seconds for earlier, after in zip(before, used(), strict=True))
    shares = sorted(Counter(job.worker for job in rows(tables.jobs)).values())
    print(f"{len(workers)} workers, with {shares} jobs: {steps:.0f} steps a second")
    print(f"  cores: workers {[round(cpu, 2) for cpu in cpus]}, scripted model {model:.2f}, idle {idle:.2f}")


def _idle_seconds():
    return int(Path("/proc/stat").read_text().split()[4]) / os.sysconf("SC_CLK_TCK")


def _takeover(worker):
    """A paused worker keeps its file lock, so it is found out as one on another machine would be."""
    began = time.monotonic()
    worker.send_signal(signal.SIGSTOP)
    wait_for(lambda: len(rows(tables.workers)) == 1 and all(job.claim for job in rows(tables.jobs)), "the takeover")
    print(f"a silent worker's jobs ran elsewhere after {time.monotonic() - began:.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agents, waiting, postgresql)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=20)
    chosen = parser.parse_args()
    print(f"load average at the start: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    parts[chosen.part](chosen)
