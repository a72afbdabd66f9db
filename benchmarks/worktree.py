"""Times a task's checkout against `git worktree add`, and the git calls of a gate, in a large repository.

Run `uv run python benchmarks/worktree.py`. It exits 1 if a checkout takes twice as long as git's, or longer.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from handrail.workspace.git import Clone, Source

seconds: dict[str, list[float]] = defaultdict(list)


@contextmanager
def timed(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    seconds[name].append(time.perf_counter() - started)


def git(repo: Path, *words: str, stdin: str = "") -> None:
    subprocess.run(["git", "-C", repo, *words], input=stdin, text=True, check=True)


def make_repository(repo: Path, count: int) -> None:
    stream = ["commit refs/heads/main\ncommitter Benchmark <benchmark@localhost> 0 +0000\ndata 0\n"]
    for number in range(count):
        text = f"value = {number}\n" * 40
        stream.append(f"M 100644 inline package{number // 100}/file{number}.py\ndata {len(text)}\n{text}\n")
    git(repo.parent, "init", "--quiet", "--bare", "--initial-branch=main", repo.name)
    git(repo, "fast-import", "--quiet", stdin="".join(stream))


def measure(folder: Path, count: int, runs: int) -> None:
    repo, clone = folder / "repo.git", Clone(folder / "clone.git")
    make_repository(repo, count)
    with timed("first fetch"):
        base = clone.fetch(Source(str(repo)), "main")
    assert base
    for run in range(runs):
        with timed("git worktree add"):
            git(repo, "worktree", "add", "--quiet", "--detach", str(folder / f"plain{run}"))
        with timed("checkout"):
            checkout = clone.checkout(folder / f"task{run}", base)
        # Git reads again the files that are as new as the index. A model's first reply takes longer than this.
        time.sleep(1.1)
        (checkout.path / "package0/file0.py").write_text("changed = True\n")
        (checkout.path / "test_new.py").write_text("def test_new(): ...\n")
        with timed("snapshot"):
            commit = checkout.snapshot(base, "Change a file")
        with timed("overlay"):
            before = clone.overlay(base, commit, ["test_new.py"])
        with timed("reset"):
            checkout.reset(before)
        with timed("combine"):
            clone.combine(before, commit, "Merge", squash=True)
        with timed("fetch, nothing new"):
            clone.fetch(Source(str(repo)), "main")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), options.files, options.runs)
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"{name:20} {median:7.3f} s")
    ratio = medians["checkout"] / medians["git worktree add"]
    print(f"A checkout of {options.files:,} files takes {ratio:.2f} times as long as git worktree add.")
    return int(ratio >= 2)


if __name__ == "__main__":
    sys.exit(main())
