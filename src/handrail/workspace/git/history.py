"""Reading commits, and making new ones, with no checkout."""

import functools
import io
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from handrail.rules.errors import Failure, Refusal
from handrail.workspace.git import author, patches
from handrail.workspace.git.files import disk_errors, unique
from handrail.workspace.git.process import Git, failure, joined, own
from handrail.workspace.git.source import commit_at

Status = Literal["added", "changed", "deleted"]

_STATUS: dict[str, Status] = {"A": "added", "D": "deleted"}
_OBJECT_HEADER = re.compile(rb"[0-9a-f]+ (\w+)(?: (\d+))?\n")
# Some file systems read all of these as `.git`.
_GIT_FOLDER = re.compile(r"(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])", re.IGNORECASE)


@dataclass(frozen=True)
class Change:
    path: str
    status: Status


@dataclass(frozen=True)
class Conflict:
    paths: list[str]


def tree_path(path: str) -> str | None:
    """The path as a tree spells it, or None if no tree may hold it."""
    normal = posixpath.normpath(path)
    outside = normal.partition("/")[0] in ("", ".", "..")
    return None if outside or "\0" in path or _GIT_FOLDER.search(normal) else normal


def _required_path(path: str) -> str:
    normal = tree_path(path)
    if normal is None:
        raise Refusal("invalid", f"{path!r} is outside the repository's files. Give a path from its top, not in .git.")
    return normal


class History:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.git = own(self.path)

    def head(self, ref: str) -> str | None:
        return commit_at(self.git, ref) if self.exists() else None

    def exists(self) -> bool:
        return (self.path / "HEAD").exists()

    def tree(self, commit: str) -> str:
        return self.git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}")

    def is_ancestor(self, a: str, b: str) -> bool:
        return a == b or self.git.run("merge-base", "--is-ancestor", "--", a, b, ok=(0, 1)).returncode == 0

    def files(self, commit: str) -> list[str]:
        """Files and symbolic links. A submodule is neither."""
        return list(_files(self.path, self.tree(commit)))

    def entries(self, commit: str, paths: Iterable[str] = (), *, deep: bool = True) -> dict[str, str]:
        """The mode, type and id of each path."""
        records = self.git.records("ls-tree", "-rz" if deep else "-tz", "--", commit, *paths)
        return {path: entry for entry, _, path in (record.partition("\t") for record in records)}

    def read(self, commit: str, path: str) -> bytes | None:
        return self.read_many(commit, [path]).get(path)

    def read_many(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """Leaves out what is no file in that commit."""
        names = {path: f"{commit}:{normal}" for path in paths if (normal := tree_path(path))}
        asked = joined([f"{commit}^{{tree}}", *names.values()])
        answers = io.BytesIO(self.git.run("cat-file", "--batch", "-z", stdin=asked).stdout)
        if _next_object(answers, commit)[0] != b"tree":
            raise Failure("infra", f"The clone at {self.path} has no commit {commit}. Restore it from a backup.")
        objects = {path: _next_object(answers, name) for path, name in names.items()}
        return {path: content for path, (kind, content) in objects.items() if kind == b"blob"}

    def changes(self, a: str, b: str) -> list[Change]:
        records = self.git.records("diff-tree", "-r", "-z", "--name-status", "--end-of-options", a, b, "--")
        pairs = zip(records[::2], records[1::2], strict=True)
        return [Change(path, _STATUS.get(letter, "changed")) for letter, path in pairs]

    def diff(self, a: str, b: str, paths: Sequence[str] = ()) -> str:
        done = self.git.run("diff-tree", "--patch", "--find-renames", "--end-of-options", a, b, "--", *paths)
        return done.stdout.decode(errors="replace")

    def added_lines(self, a: str, b: str) -> dict[str, set[int]]:
        """Every file counts as text here, so that one NUL byte hides nothing from a scanner."""
        options = ("--patch", "--unified=0", "--text", "--diff-filter=d")
        return patches.added_lines(self.git.run("diff-tree", *options, "--end-of-options", a, b, "--").stdout)

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        git = self.git.using(**author.recall(self.path))
        text = message.replace("\0", "").strip().encode(errors="replace") + b"\n"
        return git("commit-tree", *(word for parent in parents for word in ("-p", parent)), tree, stdin=text)

    def commit_files(self, parent: str, files: Mapping[str, bytes], message: str) -> str:
        contents = {_required_path(path): content for path, content in files.items()}
        folders = {str(folder) for path in contents for folder in PurePosixPath(path).parents[:-1]}
        before = self.entries(parent, [*contents, *folders], deep=False) if contents else {}
        for path in sorted({*contents, *folders}):
            is_folder = path in folders or (path in before and " blob " not in before[path])
            if is_folder and (path in contents or " tree " not in before.get(path, " tree ")):
                raise Refusal("invalid", f"{path!r} cannot be both a file and a folder. Choose another path.")
        entries = {}
        for path, content in contents.items():
            mode = "100755" if before.get(path, "").startswith("100755") else "100644"
            entries[path] = f"{mode} {self.git('hash-object', '-w', '--stdin', stdin=content)}"
        return self.commit(self.tree_with(parent, entries), [parent], message)

    def overlay(self, base: str, other: str, paths: Iterable[str]) -> str:
        """`base` plus those files or folders as they are in `other`. A path that `other` lacks adds nothing."""
        wanted = [_required_path(path) for path in paths]
        entries = self.entries(other, wanted) if wanted else {}
        return self.commit(self.tree_with(base, entries), [base], f"Add files from {other}")

    def combine(self, onto: str, commit: str, message: str, *, squash: bool) -> str | Conflict:
        if not squash and self.is_ancestor(onto, commit):
            return commit
        tree, conflicts = self.merged_tree(onto, commit)
        if conflicts:
            return Conflict(conflicts)
        return self.commit(tree, [onto] if squash else [onto, commit], message)

    def merged_tree(self, onto: str, commit: str) -> tuple[str, list[str]]:
        """The merge with its conflict markers, and the paths that conflict."""
        # Histories are unrelated when the user makes a first commit while work on an empty repository goes on.
        options = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
        git = self.git.using("-c", "merge.directoryRenames=false")
        done = git.run("merge-tree", *options, "--end-of-options", onto, commit, ok=(0, 1))
        tree, *conflicts = os.fsdecode(done.stdout).removesuffix("\0").split("\0")
        if done.returncode and not conflicts:
            raise failure(done)
        return tree, conflicts

    def tree_with(self, base: str, entries: Mapping[str, str]) -> str:
        with self._scratch_index() as git:
            git("read-tree", "--", base)
            git("update-index", "-z", "--index-info", stdin=joined(f"{e}\t{path}" for path, e in entries.items()))
            return git("write-tree")

    @contextmanager
    def _scratch_index(self) -> Iterator[Git]:
        index = self.path / f"tmp_{unique()}"
        with disk_errors():
            try:
                yield self.git.using(GIT_INDEX_FILE=str(index))
            finally:
                index.unlink(missing_ok=True)


@functools.lru_cache(maxsize=4)
def _files(clone: Path, tree: str) -> tuple[str, ...]:
    # `entries` has the same, but splits each record in Python, and a gate lists every file twice.
    return tuple(re.findall(r"\0\d+ blob \w+\t([^\0]+)", "\0" + own(clone)("ls-tree", "-rz", "--", tree)))


def _next_object(answers: io.BytesIO, name: str) -> tuple[bytes, bytes]:
    """The type and content in the next answer of `cat-file --batch`."""
    header = _OBJECT_HEADER.fullmatch(answers.readline())
    if header is None:
        # The answer for a missing object repeats its name, line ends included.
        for _ in range(name.count("\n")):
            answers.readline()
        return b"missing", b""
    kind, size = header.groups()
    return kind, answers.read(int(size) + 1)[:-1] if size else b""
