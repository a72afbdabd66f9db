"""Times the page in Chromium, against `handrail serve`, on a session with 10,000 events.

Run `uv run python benchmarks/page.py`. It exits 1 if a median misses its target.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from handrail.store import log
from handrail.store.db import transaction
from handrail.team import projects, rounds, users

EVENTS, RUNS = 10_000, 21
_FIRST_PAINT = """() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(() =>
    resolve(Math.max(performance.getEntriesByType("navigation")[0].loadEventEnd,
                     performance.getEntriesByName("first-contentful-paint")[0]?.startTime ?? performance.now())))))"""
_WATCH = """(text) => { window.shown = new Promise((resolve) => new MutationObserver((_, observer) => {
    if (!document.getElementById("log").lastElementChild.textContent.includes(text)) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
}).observe(document.body, { childList: true, subtree: true })) }"""
_WEIGHT = """() => performance.getEntriesByType("resource").filter((file) => /\\.(js|css)$/.test(file.name))
    .reduce((bytes, file) => bytes + file.decodedBodySize, 0)"""


def append(session_id: str, texts: list[str]) -> None:
    """For each text, two events: a reply with a call, and the call's result."""
    actor, about = users.administrator(), {"agent": "po", "agent_id": "agt_1", "task": None}
    with transaction() as tx:
        for text in texts:
            calls = [{"id": "call", "name": "read_file", "summary": "src/app.py"}]
            log.append(tx, session_id, actor, "agent.message", **about, text=text, calls=calls)
            log.append(tx, session_id, actor, "tool.result", **about, call_id="call", name="read_file", summary="1 a")


def opening(page: Page, address: str, session_id: str) -> float:
    page.goto(address)
    page.goto(f"{address}/sessions/{session_id}")
    return page.evaluate(_FIRST_PAINT)


def arrival(page: Page, session_id: str, number: int) -> float:
    page.evaluate(_WATCH, f"news {number}.")
    # The pauses differ, so that commits fall all over the stream's polling interval.
    time.sleep(0.3 + number * 0.003)
    append(session_id, [f"Here is news {number}."])
    committed = time.time() * 1000
    return page.evaluate("window.shown") - committed


def measure() -> list[tuple[str, list[float], float]]:
    actor = users.administrator()
    session_id = rounds.open_chat(actor, projects.create(actor, "Benchmark").id).id
    append(session_id, [f"Step {n} reads **one** file, and then `checks` it." for n in range(EVENTS // 2)])
    command = [Path(sys.executable).with_name("handrail"), "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            address, link = (server.stdout.readline().split()[-1] for _ in range(2))
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(link)
            weight = page.evaluate(_WEIGHT) / 1000
            openings = [opening(page, address, session_id) for _ in range(RUNS)]
            arrivals = [arrival(page, session_id, number) for number in range(RUNS)]
        finally:
            server.terminate()
    return [
        (f"open a session of {EVENTS:,} events (ms)", openings, 300),
        ("from an event's commit to the screen (ms)", arrivals, 100),
        ("script and style, uncompressed (KB)", [weight], 100),
    ]


def main() -> int:
    with tempfile.TemporaryDirectory() as home:
        os.environ["HANDRAIL_HOME"] = home
        results = measure()
    for name, values, target in results:
        spread = f"best {min(values):4.0f}   median {statistics.median(values):4.0f}   worst {max(values):4.0f}"
        print(f"{name:<45} {spread}   target {target}")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return int(any(statistics.median(values) >= target for _, values, target in results))


if __name__ == "__main__":
    sys.exit(main())
