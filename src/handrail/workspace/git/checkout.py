"""A worktree of the clone. Its files may have been written by anyone, so nothing in it is trusted."""

import os
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from handrail.rules.errors import Failure
from handrail.workspace import removal
from handrail.workspace.git import files, junk, submodules
from handrail.workspace.git.guard import file_name, guard, held
from handrail.workspace.git.history import History
from handrail.workspace.git.process import failure, own
from handrail.workspace.git.staging import stage_everything

KEPT = (".venv", "node_modules", "target")
_LARGE_INDEX = 500_000
"""Bytes, which is about 5,000 files."""


class Checkout:
    def __init__(self, clone: History, path: Path) -> None:
        self.path = path.absolute()
        self._clone = clone
        self._place = self.path.parent.resolve() / self.path.name
        # Relative, so that unfinished work is still known after the home folder has moved.
        self._name = os.path.relpath(self._place, clone.path.resolve())
        # Git reads every entry of `worktrees/` in many commands, and fails on one that is just being made or removed.
        self._git_dir = clone.path / "checkouts" / file_name(self._name)
        self._git = own(self._git_dir).using("-C", str(self._place), f"--work-tree={self._place}")

    def exists(self) -> bool:
        return (self._git_dir / "ready").exists() and removal.is_folder(self.path) and any(self.path.iterdir())

    def create(self, commit: str) -> None:
        """Does nothing to a checkout that is whole."""
        with self._guarded():
            if self.exists():
                self._link()
                return
            self._delete()
            self.path.mkdir(parents=True)
            self._git_dir.mkdir(parents=True)
            (self._git_dir / "commondir").write_text("../..\n")
            self._set_head(commit)
            self._write_files(commit)
            (self._git_dir / "ready").touch()
            if (self._git_dir / "index").stat().st_size > _LARGE_INDEX:
                later = threading.Timer(1, self._refresh)
                later.daemon = True
                later.start()

    def snapshot(self, parent: str, message: str) -> str:
        """One commit on `parent` that holds the present files. HEAD and the index stay at `parent`."""
        with self._guarded():
            return self._snapshot(parent, message)

    def save(self) -> tuple[str, str] | None:
        """HEAD, and a snapshot on it. None if the checkout is not whole."""
        with self._guarded():
            if not self.exists():
                return None
            head = (self._git_dir / "HEAD").read_text().strip()
            return head, self._snapshot(head, "Unfinished work")

    def reset(self, commit: str, *, keep: Sequence[str] = KEPT) -> None:
        """Exactly that commit's files, and the untracked folders that are named in `keep` or hold egg-info."""
        with self._guarded():
            try:
                self._replace_files(commit, keep)
            except (PermissionError, Failure):
                # A test may have left a folder that its owner cannot write. Any other cause comes back.
                removal.open_up(self.path)
                self._replace_files(commit, keep)
            self._set_head(commit)

    def rebase(self, snapshot: str, onto: str) -> list[str]:
        """The files become the merge, with its conflict markers, and HEAD `onto`. Returns the paths that conflict."""
        tree, conflicts = self._clone.merged_tree(onto, snapshot)
        with self._guarded():
            # Git removes only files that the index lists, and the snapshot's new files may have to go.
            self._git("read-tree", "--reset", "--", snapshot)
            self._write_files(tree)
            self._stand_at(onto)
        return conflicts

    def strays(self) -> set[str]:
        """Files that are new, edited or gone, even ignored ones. Tools' caches do not count."""
        patterns = (f"--exclude={pattern}" for pattern in (*junk.PATTERNS, *KEPT))
        with self._guarded():
            return set(self._git.records("ls-files", "-z", "--others", "--modified", *patterns))

    def submodule_edits(self, commit: str) -> dict[str, str]:
        """Files that were changed inside a submodule, which no snapshot holds, with that submodule's commit."""
        with self._guarded():
            return submodules.edits(self._clone, self._git, self._git_dir / "submodules", commit, self.path)

    def remove(self) -> None:
        with self._guarded():
            self._delete()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with guard(self._clone.path, f"the checkout {self._name}"):
            for stale in self._git_dir.glob("*.lock"):
                stale.unlink()
            yield

    def _refresh(self) -> None:
        """Git reads again each file that is as new as the index, to the second. Better now than while a gate waits."""
        with suppress(Failure), self._guarded():
            if self.exists():
                self._git("update-index", "-q", "--ignore-submodules", "--refresh")

    def _snapshot(self, parent: str, message: str) -> str:
        self._stand_at(parent)
        # The copy keeps the time of the index, by which git knows the files that it must read again.
        staged = shutil.copy2(self._git_dir / "index", self._git_dir / "staged")
        git = self._git.using(GIT_INDEX_FILE=str(staged))
        stage_everything(git, self.path, parent)
        return self._clone.commit(git("write-tree"), [parent], message)

    def _delete(self) -> None:
        (self._git_dir / "ready").unlink(missing_ok=True)
        removal.delete(self.path, holding=held.get())
        removal.delete(self._git_dir, holding=held.get())

    def _stand_at(self, commit: str) -> None:
        self._git("read-tree", "--reset", "--", commit)
        self._set_head(commit)

    def _set_head(self, commit: str) -> None:
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
            commit = self._clone.git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}")
        files.write(self._git_dir / "HEAD", f"{commit}\n")

    def _replace_files(self, commit: str, keep: Sequence[str]) -> None:
        for path in self._git.records("ls-files", "-z", "--others", "--directory"):
            _clear(self.path / path, keep)
        self._write_files(commit, keep)

    def _write_files(self, tree: str, keep: Sequence[str] = KEPT) -> None:
        for path in submodules.lay_out(self._clone, self._git, self._git_dir / "submodules", tree):
            _clear(self.path / path, keep)
        done = self._git.run("read-tree", "--reset", "-u", "--", tree)
        # Git only warns of a file that it could not remove.
        if b"unable to unlink" in done.stderr:
            raise failure(done)
        self._link()

    def _link(self) -> None:
        """The `.git` file serves only git inside the sandbox, where a command may have replaced it."""
        link, text = self.path / ".git", os.fsencode(f"gitdir: {self._git_dir}\n")
        # A sound one is left alone: replacing it would undo a running sandbox's read-only mount of it.
        if link.is_symlink() or not link.is_file() or link.stat().st_size != len(text) or link.read_bytes() != text:
            files.write(self._git_dir / "gitdir", f"{self._place / '.git'}\n")
            removal.delete(link, holding=held.get())
            with link.open("xb") as file:
                file.write(text)


def _clear(path: Path, keep: Sequence[str]) -> None:
    if not removal.is_folder(path):
        path.unlink(missing_ok=True)
    elif path.name not in keep and path.suffix != ".egg-info":
        for child in path.iterdir():
            _clear(child, keep)
        if not any(path.iterdir()):
            path.rmdir()
