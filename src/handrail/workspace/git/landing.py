"""Taking the files and index of one of the user's worktrees from one commit to the next."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from handrail.rules.errors import Failure
from handrail.workspace.git.guard import file_name
from handrail.workspace.git.history import History
from handrail.workspace.git.process import Git
from handrail.workspace.git.source import listed, unfiltered
from handrail.workspace.removal import is_folder

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
# The index lock is a link to this name: made in one step, and known as handrail's own after a kill.
_WORK_INDEX = "handrail-index"


class Landing:
    def __init__(self, clone: History, top: Path, old: str, new: str) -> None:
        self.clone, self.top, self.old, self.new = clone, top, old, new
        self.git = unfiltered(top)
        self.git_dir = Path(self.git("rev-parse", "--absolute-git-dir"))
        self.begun = clone.path / f"landing-{file_name(f'{top} {old} {new}')}"

    def rehearse(self) -> None:
        with self._index_copy() as git:
            self._prepare(git)

    def perform(self) -> None:
        with self._index_copy() as git:
            if self._prepare(git):
                self.begun.touch()
                git("read-tree", "-m", "-u", self.old, self.new)
                (self.git_dir / _WORK_INDEX).replace(self.git_dir / "index")

    def forget(self) -> None:
        self.begun.unlink(missing_ok=True)

    @contextmanager
    def _index_copy(self) -> Iterator[Git]:
        lock, work = self.git_dir / "index.lock", self.git_dir / _WORK_INDEX
        if not (lock.is_symlink() and lock.readlink() == Path(_WORK_INDEX)):
            if os.path.lexists(lock):
                raise Failure("infra", f"{lock} exists. Wait for the git that made it, or remove it, and retry.")
            lock.symlink_to(_WORK_INDEX)
        try:
            work.unlink(missing_ok=True)
            work.with_suffix(".lock").unlink(missing_ok=True)
            if (self.git_dir / "index").exists():
                shutil.copy2(self.git_dir / "index", work)
            yield self.git.using(GIT_INDEX_FILE=str(work))
        finally:
            work.unlink(missing_ok=True)
            lock.unlink()

    def _prepare(self, git: Git) -> bool:
        """Fails if the user could lose work. Says whether there is anything left to write."""
        for name, work in _UNDER_WAY.items():
            if (self.git_dir / name).exists():
                raise Failure("infra", f"A {work} is under way in {self.top}. Finish or abort it, and merge again.")
        git("update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh", ok=(0, 1))
        changes = {change.path: change.status for change in self.clone.changes(self.old, self.new)}
        due = changes.keys() & self._differing(git, self.new)
        if not due:
            return False
        leaving = {path for path, status in changes.items() if status == "deleted"}
        at_risk = due & self._differing(git, self.old)
        for path in due:
            if changes[path] == "added":
                at_risk |= self._in_the_way(path) - leaving
        ours = self._half_written(at_risk & changes.keys(), leaving) if self.begun.exists() else set()
        if theirs := sorted(at_risk - ours):
            raise Failure(
                "infra",
                f"The merge would overwrite uncommitted work in {self.top}: {listed(theirs, 20)}. "
                "Nothing was changed. Commit, stash or move it, and merge again.",
            )
        for path in ours:
            if self._content(path) is not None:
                (self.top / path).unlink()
        git("read-tree", "--dry-run", "-m", "-u", self.old, self.new)
        return True

    def _differing(self, git: Git, commit: str) -> set[str]:
        """Tracked paths whose file or index entry is not as in the commit."""
        options = ("-z", "--name-only", "--no-renames")
        staged = git.records("diff-index", *options, "--cached", commit, "--")
        return {*staged, *git.records("diff-files", *options, "--ignore-submodules=all")}

    def _in_the_way(self, path: str) -> set[str]:
        """What a new file would replace. Git itself would overwrite ignored files without a word."""
        for step in [*reversed(PurePosixPath(path).parents[:-1]), PurePosixPath(path)]:
            if not is_folder(self.top / step):
                return {str(step)} if os.path.lexists(self.top / step) else set()
        inside = (self.top / path).rglob("*")
        return {str(file.relative_to(self.top)) for file in inside if not is_folder(file)}

    def _half_written(self, paths: set[str], leaving: set[str]) -> set[str]:
        """Paths that a landing which was cut short has removed, or has written wholly or in part."""
        wanted = self.clone.read_many(self.new, paths - leaving)

        def is_ours(path: str) -> bool:
            found = self._content(path)
            if found is None:
                return True
            start = found.replace(b"\r\n", b"\n").removesuffix(b"\r")
            return path in wanted and wanted[path].replace(b"\r\n", b"\n").startswith(start)

        return set(filter(is_ours, paths))

    def _content(self, path: str) -> bytes | None:
        file = self.top / path
        if not all(is_folder(self.top / folder) for folder in PurePosixPath(path).parents[:-1]):
            return None
        if file.is_symlink():
            return os.fsencode(file.readlink())
        return file.read_bytes() if file.is_file() else None
