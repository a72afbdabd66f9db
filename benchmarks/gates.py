"""Times the gates of a one-task round beyond their test runs, and counts the runs, with a scripted model.

Run `uv run python benchmarks/gates.py`. It exits 1 if the gates add more than 1 s, or a green tree is tested again.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from handrail.delivery import gates, suite
from support.cli import workplace
from support.inprocess import Shop
from support.model import script
from support.replies import build, report, small_project


def timed(function: Callable[..., Any], seconds: list[float]) -> Callable[..., Any]:
    def wrapper(*args: Any, **options: Any) -> Any:
        started = time.perf_counter()
        result = function(*args, **options)
        seconds.append(time.perf_counter() - started)
        return result

    return wrapper


def after_a_pause(reply: dict[str, Any], _request: object) -> dict[str, Any]:
    time.sleep(2)
    return reply


def measure(shop: Shop, files: int, rounds: int) -> tuple[list[float], list[int]]:
    """Each round starts from the last one's merge, whose tree is known to be green."""
    repo = small_project(shop.folder / "repo", {f"data/{n // 100}/{n}.txt": f"{n}\n" for n in range(files)})
    overheads, counts = [], []
    for name in (f"name{number}" for number in range(rounds)):
        judging: list[float] = []
        testing: list[float] = []
        with (
            mock.patch.object(gates, "advance", timed(gates.advance, judging)),
            mock.patch.object(suite, "run_suite", timed(suite.run_suite, testing)),
        ):
            round = shop.fix(repo, dev=[partial(after_a_pause, build(name)), report(name)])
            assert shop.decide("approve", round, "merge_protected")["status"] == "merged"
        overheads.append(sum(judging) - sum(testing[-3:]))
        counts.append(len(testing))
    return overheads, counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, workplace(Path(folder), script()) as model:
        overheads, counts = measure(Shop(Path(folder), model), options.files, options.rounds)
    median = statistics.median(overheads)
    print(f"Beyond their test runs the gates take {median:.2f} s ({min(overheads):.2f} to {max(overheads):.2f}).")
    print(f"Test runs in each round, up to its merge: {counts}")
    return int(median > 1 or max(counts[1:], default=0) > 3)


if __name__ == "__main__":
    sys.exit(main())
