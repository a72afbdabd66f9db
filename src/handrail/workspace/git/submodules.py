"""The files of submodules, laid into a checkout so that its tests can use them. They are never committed."""

from collections.abc import Iterable
from pathlib import Path

from handrail.workspace.git.history import History
from handrail.workspace.git.junk import without_junk
from handrail.workspace.git.process import Git

REFS = "refs/submodules"


def links(clone: History, tree: str) -> dict[str, str]:
    """The commit that each submodule stands at."""
    records = (record.partition("\t") for record in clone.git.records("ls-tree", "-rdz", "--", tree))
    return {path: entry.split()[2] for entry, _, path in records if " commit " in entry}


def is_fetched(clone: History, commit: str) -> bool:
    return (clone.path / REFS / commit).exists()


def lay_out(clone: History, git: Git, index: Path, tree: str) -> list[str]:
    """Writes them with an index of their own. Returns the untracked paths inside them."""
    if not (clone.path / REFS).exists():
        return []
    git = git.using(GIT_INDEX_FILE=str(index))
    folders = links(clone, tree)
    git("read-tree", "--reset", "-u", clone.tree_with(clone.git("mktree"), dict(_entries(clone, folders))))
    return git.records("ls-files", "-z", "--others", "--directory", "--", *folders) if folders else []


def edits(clone: History, git: Git, index: Path, tree: str, top: Path) -> dict[str, str]:
    if not (folders := links(clone, tree)):
        return {}
    git = git.using(GIT_INDEX_FILE=str(index))
    changed = git.records("ls-files", "-z", "--modified", "--", *folders)
    new = without_junk(top, git.records("ls-files", "-z", "--others", "--exclude-standard", "--", *folders), {*folders})
    return {path: at for path in changed + new for folder, at in folders.items() if path.startswith(f"{folder}/")}


def _entries(clone: History, folders: dict[str, str]) -> Iterable[tuple[str, str]]:
    for folder, commit in folders.items():
        if is_fetched(clone, commit):
            entries = {f"{folder}/{path}": entry for path, entry in clone.entries(commit).items()}
            yield from ((path, entry) for path, entry in entries.items() if " blob " in entry)
            yield from _entries(clone, {path: e.split()[2] for path, e in entries.items() if " commit " in e})
