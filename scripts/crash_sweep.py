"""Kills a whole round at each of its points, or at random instants, and checks the result against an unharmed round.

python scripts/crash_sweep.py points [--postgresql] [--only N ...] [--minutes M]
python scripts/crash_sweep.py random [--postgresql] [--kills 200]
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import postgres
from support.crashes import Round
from support.launcher import Launcher


class Sweep:
    def __init__(self, launcher: Launcher, server: postgres.Server | None) -> None:
        self.launcher, self.server, self.counts = launcher, server, Counter()
        with self._round() as round:
            self.points = round.play()
            self.expected = round.outcome()
        shutil.rmtree(round.folder)
        print(f"An unharmed round: {len(self.points)} points", dict(_kinds(self.points)))

    def attempt(self, name: str, **how) -> None:
        try:
            with self._round() as round:
                round.play(**how)
                found = round.outcome()
            differences = {key: (value, found[key]) for key, value in self.expected.items() if found[key] != value}
            assert not differences, f"expected and found: {differences}"
            shutil.rmtree(round.folder)
        except AssertionError as fault:
            self.counts["faults"] += 1
            print(f"FAULT {name}, kept in {round.folder}: {fault}", flush=True)
        self.counts.update(rounds=1, kills=round.kills)
        if self.counts["rounds"] % 20 == 0:
            print(dict(self.counts), flush=True)

    def _round(self) -> Round:
        url = self.server.new_database() if self.server else ""
        return Round(self.launcher, Path(tempfile.mkdtemp(prefix="sweep-")), url)


def _kinds(points: list[str]) -> Counter:
    return Counter(point.split()[1] for point in points)


def at_points(sweep: Sweep, chance: random.Random, options: argparse.Namespace) -> None:
    """In a shuffled order, so that a sweep that is cut short is a fair sample."""
    deadline = time.monotonic() + 60 * options.minutes
    count = len(sweep.points)
    for number in options.only or chance.sample(range(1, count + 1), count):
        if time.monotonic() < deadline:
            sweep.attempt(f"at point {number}", kill_at=number)


def at_random(sweep: Sweep, chance: random.Random, options: argparse.Namespace) -> None:
    while (left := options.kills - sweep.counts["kills"]) > 0:
        sweep.attempt("after random kills", random_kills=left, chance=chance)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["points", "random"])
    parser.add_argument("--postgresql", action="store_true", help="start a server, and use it in place of SQLite")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="only these points")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start no round after this long")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as stack:
        server = stack.enter_context(postgres.running()) if options.postgresql else None
        sweep = Sweep(stack.enter_context(Launcher()), server)
        (at_points if options.mode == "points" else at_random)(sweep, random.Random(options.seed), options)
    print(", ".join(f"{sweep.counts[name]} {name}" for name in ("rounds", "kills", "faults")))
    return bool(sweep.counts["faults"])


if __name__ == "__main__":
    sys.exit(main())
