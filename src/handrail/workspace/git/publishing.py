"""Moving one branch in the user's repository or on a remote."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from handrail.rules.errors import Failure
from handrail.rules.stop import Stop
from handrail.workspace.git import author
from handrail.workspace.git.fetching import FETCH, connected
from handrail.workspace.git.guard import file_name, guard
from handrail.workspace.git.history import History
from handrail.workspace.git.landing import Landing
from handrail.workspace.git.process import failure
from handrail.workspace.git.source import Source, at, branch_ref, common_dir

# While a rebase or bisection runs, HEAD is detached and one of these files names the branch.
_HOLDERS = {"rebase-merge/head-name": "rebase", "rebase-apply/head-name": "rebase", "BISECT_START": "bisection"}


def push(clone: History, source: Source, commit: str, branch: str, expect: str | None, stop: Stop | None) -> None:
    if source.folder is None:
        _push_to_remote(clone, source, commit, branch, expect, stop)
        return
    with _local_branch(clone, source.folder, branch, commit) as target:
        if _arrived(source.head(branch), commit, branch, expect):
            return
        if tops := target.worktrees():
            raise Failure("infra", f"{branch} is checked out in {tops[0]}. Switch to another branch there, and retry.")
        target.receive()
        target.move(expect)


def land(clone: History, source: Source, commit: str, branch: str, expect: str | None, stop: Stop | None) -> None:
    if expect and not clone.is_ancestor(expect, commit):
        raise Failure("infra", f"{commit[:12]} lacks commits that {branch} has. Merge {branch} into it first.")
    if source.folder is None:
        _push_to_remote(clone, source, commit, branch, expect, stop)
        return
    with _local_branch(clone, source.folder, branch, commit) as target:
        if _arrived(source.head(branch), commit, branch, expect):
            return
        target.receive()
        landings = [Landing(clone, top, expect or clone.git("mktree"), commit) for top in target.worktrees()]
        # A branch can be forced into several worktrees. None changes unless all can.
        for landing in landings[1:]:
            landing.rehearse()
        for landing in landings:
            landing.perform()
        target.move(expect)
        for landing in landings:
            landing.forget()


def _arrived(current: str | None, commit: str, branch: str, expect: str | None) -> bool:
    if current not in (commit, expect):
        now = f"is at {current[:12]}" if current else "is gone"
        expected = f"it at {expect[:12]}" if expect else "no such branch"
        raise Failure(
            "infra",
            f"{branch} {now}, and handrail expected {expected}. It was left alone: see who moved it, and retry.",
        )
    return current == commit


def _push_to_remote(
    clone: History, source: Source, commit: str, branch: str, expect: str | None, stop: Stop | None
) -> None:
    ref = branch_ref(branch)
    options = ("--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
    lease = f"--force-with-lease={ref}:{expect or ''}"
    git = connected(clone.path, source)
    done = git.run("push", *options, lease, "--", source.location, f"{commit}:{ref}", ok=(0, 1), stop=stop)
    # The push of a worker that was killed may have got there first.
    if done.returncode and not _arrived(source.head(branch, stop), commit, branch, expect):
        raise failure(done)


class _LocalBranch:
    """Written with fetch and update-ref, since a push would run the receiving side's hooks."""

    def __init__(self, clone: History, folder: Path, branch: str, commit: str) -> None:
        self.clone, self.branch, self.ref, self.commit = clone, branch, branch_ref(branch), commit
        self.git = at(folder)
        self.folder, self.common = folder, common_dir(self.git)
        self.moving = clone.path / f"moving-{file_name(f'{self.common} {self.ref}')}"

    def remove_own_locks(self) -> None:
        """Only after a move that was cut short, and only locks that hold nothing but what that move wrote."""
        if self.moving.exists():
            for lock in self._locks():
                if lock.read_bytes().strip() in (b"", self.moving.read_bytes()):
                    lock.unlink()
            self.moving.unlink()

    def worktrees(self) -> list[Path]:
        """Those that have the branch checked out."""
        for git_dir in (self.common, *self.common.glob("worktrees/*")):
            for name, work in _HOLDERS.items():
                file = git_dir / name
                if file.exists() and os.fsdecode(file.read_bytes()).strip() in (self.ref, self.branch):
                    raise Failure("infra", f"A {work} of {self.branch} is under way. Finish or abort it, and retry.")
        listing = self.git("worktree", "list", "--porcelain", "-z")
        entries = [entry.split("\0") for entry in listing.split("\0\0")]
        tops = [Path(entry[0].removeprefix("worktree ")) for entry in entries if f"branch {self.ref}" in entry]
        return [self._main_worktree() if top == self.common else top for top in tops if top.exists()]

    def receive(self) -> None:
        if locks := self._locks():
            raise Failure("infra", f"{locks[0]} exists. Wait for the git that made it, or remove it, and retry.")
        git = self.git.using("-c", "protocol.file.allow=always")
        git(*FETCH, "--no-tags", "--", str(self.clone.path), self.commit)

    def move(self, expect: str | None) -> None:
        git = self.git.using(**author.recall(self.clone.path))
        self.moving.write_text(self.commit)
        done = git.run("update-ref", "-m", "handrail", self.ref, self.commit, expect or "", ok=(0, 1, 128))
        self.moving.unlink()
        if done.returncode:
            raise failure(done)

    def _locks(self) -> list[Path]:
        locks = [self.common / f"{self.ref}.lock"]
        # Git also locks HEAD, for its log, when HEAD names the branch.
        for git_dir in (self.common, *self.common.glob("worktrees/*")):
            if (git_dir / "HEAD.lock").exists() and (git_dir / "HEAD").read_bytes() == os.fsencode(
                f"ref: {self.ref}\n"
            ):
                locks.append(git_dir / "HEAD.lock")
        return [lock for lock in locks if lock.exists()]

    def _main_worktree(self) -> Path:
        """Git lists a git directory that lies apart from its files, as a submodule's does, in their place."""
        if self.git("rev-parse", "--absolute-git-dir") == str(self.common):
            return self.folder
        return Path(at(self.common)("rev-parse", "--show-toplevel"))


@contextmanager
def _local_branch(clone: History, folder: Path, branch: str, commit: str) -> Iterator[_LocalBranch]:
    with guard(clone.path, "the user's repository"):
        target = _LocalBranch(clone, folder, branch, commit)
        target.remove_own_locks()
        yield target
