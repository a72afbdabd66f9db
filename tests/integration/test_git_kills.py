"""A worker dies at a git command, and the next one finishes the job."""

import multiprocessing
import os
import shutil
from itertools import count

import pytest

from handrail.rules.errors import Failure
from handrail.workspace.git import Clone, Source, create_repository
from support.repos import files, git, repository, write

# The worker dies as git starts, and git goes on without it.
ORPHAN = 'echo >> "$0.calls"; [ "$(wc -l < "$0.calls")" -eq {number} ] && kill -9 $PPID'
# The limit on file size kills git halfway through the big file, and the worker goes with it.
TORN = 'case "$*" in *"read-tree {words}"*) (ulimit -c 0; ulimit -f 8; {git} "$@"); kill -9 $PPID; exit;; esac'
BIG = "line\n" * 10_000

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def dies(folder, fault, job):
    """Runs the job in a process whose git has that fault, and says whether it was killed."""
    write(folder, {"bin/git": f'#!/bin/sh\n{fault}\nexec {shutil.which("git")} "$@"\n'})
    (folder / "bin/git").chmod(0o755)

    def worker():
        os.environ["PATH"] = f"{folder / 'bin'}:{os.environ['PATH']}"
        job()

    process = multiprocessing.get_context("fork").Process(target=worker)
    process.start()
    process.join()
    assert process.exitcode in (0, -9)
    return process.exitcode == -9


def torn(words):
    return TORN.format(words=words, git=shutil.which("git"))


def leftovers(folder):
    return [path for pattern in ("*.lock", ".handrail-*", "handrail-index") for path in folder.rglob(pattern)]


@pytest.fixture
def merge(tmp_path):
    """A repository with uncommitted work, and a commit for it that adds, changes, removes and reshapes."""
    folder = tmp_path / "start"
    repo = repository(folder / "repo", {"a": "1", "folder/x": "", "gone": "", "m": "1", "mine": "1", "z": "1"})
    clone = Clone(folder / "clone.git")
    base = clone.fetch(Source(str(repo)), "main")
    checkout = clone.checkout(folder / "work", base)
    shutil.rmtree(checkout.path / "folder")
    (checkout.path / "gone").unlink()
    write(checkout.path, {"a": "2", "folder": "", "m": BIG, "new/n": "", "z": "2"})
    done = checkout.snapshot(base, "Work")
    clone.push(Source(str(repo)), done, "handrail/work", expect=None)
    write(repo, {"mine": "edited"})

    def land(top=folder):
        Clone(top / "clone.git").land(Source(str(top / "repo")), done, "main", expect=base)

    return folder, land, done


def assert_landed(folder, done):
    assert git(folder / "repo", "rev-parse", "HEAD") == done
    assert git(folder / "repo", "status", "--porcelain") == " M mine"
    assert leftovers(folder) == []


def test_a_landing_is_finished_after_a_kill_at_each_git_command(merge, tmp_path):
    start, land, done = merge
    for number in count(1):
        folder = shutil.copytree(start, tmp_path / str(number))
        killed = dies(folder, ORPHAN.format(number=number), lambda folder=folder: land(folder))
        land(folder)
        assert_landed(folder, done)
        if not killed:
            break
    assert number > 10


def test_a_landing_that_died_inside_a_file_is_finished_unless_the_user_wrote_there(merge):
    folder, land, done = merge
    assert dies(folder, torn("-m -u"), land)
    assert 0 < (folder / "repo/m").stat().st_size < len(BIG)
    write(folder / "repo", {"a": "typed since"})
    with pytest.raises(Failure, match=r": a\. Nothing"):
        land()
    write(folder / "repo", {"a": "2"})
    land()
    assert_landed(folder, done)


def test_the_ref_locks_of_a_killed_landing_are_cleared(merge):
    folder, land, done = merge
    locks = f"cd {folder}/repo/.git; echo {done} > refs/heads/main.lock; touch HEAD.lock"
    assert dies(folder, f'case "$*" in *update-ref*) {locks}; kill -9 $PPID; exit;; esac', land)
    land()
    assert_landed(folder, done)


def test_birth_to_branch_is_finished_after_a_kill_at_any_git_command(tmp_path):
    def job(folder):
        create_repository(folder / "repo", "main")
        clone = Clone(folder / "clone.git")
        base = clone.fetch(Source(str(folder / "repo")), "main")
        checkout = clone.checkout(folder / "work", base)
        write(checkout.path, {"a": "1"})
        clone.keep("work", checkout.snapshot(base, "Work"))

    for number in count(1, 2):
        folder = tmp_path / str(number)
        killed = dies(folder, ORPHAN.format(number=number), lambda folder=folder: job(folder))
        job(folder)
        assert files(folder / "clone.git", "refs/kept/work") == {"a": "1"}
        assert git(folder / "repo", "rev-list", "--count", "main") == "1"
        assert not list(folder.rglob("*.lock"))
        if not killed:
            break
    assert number > 10


def test_a_half_made_checkout_and_stale_locks_are_mended(merge):
    folder, _, done = merge
    clone = Clone(folder / "clone.git")
    assert dies(folder, torn("--reset -u"), lambda: clone.checkout(folder / "second", done))
    checkout = clone.checkout(folder / "second", done)
    assert (checkout.path / "m").read_text() == BIG
    write(clone.path, {"refs/kept/work.lock": "", "shallow.lock": ""})
    (checkout.path / "m").unlink()
    assert dies(folder, torn("--reset -u"), lambda: checkout.reset(done))
    checkout.reset(done)
    assert (checkout.path / "m").read_text() == BIG
    clone.keep("work", done)
    clone.fetch(Source(str(folder / "repo")), "main")
    assert leftovers(folder) == []


def test_the_next_worker_waits_for_a_git_that_outlived_the_last(merge):
    folder, _, done = merge
    checkout = Clone(folder / "clone.git").checkout(folder / "work", done)
    assert dies(
        folder, f"kill -9 $PPID; sleep 0.3; touch {folder}/work/late {folder}/ended", lambda: checkout.reset(done)
    )
    checkout.reset(done)
    assert ((folder / "ended").exists(), (checkout.path / "late").exists()) == (True, False)
