"""What the set-up writes in a developer's worktree, which is not the task's work."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from handrail.rules import paths
from handrail.workspace.git import Checkout, Clone


def record_of(checkout: Path) -> Path:
    return checkout.with_name(f"{checkout.name}.left")


@contextmanager
def noted(clone: Clone, checkout: Checkout, start: str) -> Iterator[None]:
    """Notes each file that the block writes, unless the developer had changed it."""
    own = {change.path for change in clone.changes(start, _without(clone, checkout, start, "Before the set-up"))}
    yield
    after = checkout.snapshot(start, "After the set-up")
    written = [change.path for change in clone.changes(start, after) if change.path not in own]
    entries = clone.entries(after) if written else {}
    draft = checkout.path.with_name(f"{checkout.path.name}.draft")
    draft.write_text(json.dumps({path: entries.get(path) for path in written}))
    draft.replace(record_of(checkout.path))


def work(clone: Clone, checkout: Checkout, start: str, message: str) -> str:
    """The worktree as one commit. Lock files and tracked files that follow from a changed manifest belong to it."""
    return _without(clone, checkout, start, message, keep_derived=True)


def _without(clone: Clone, checkout: Checkout, start: str, message: str, *, keep_derived: bool = False) -> str:
    commit, record = checkout.snapshot(start, message), record_of(checkout.path)
    if not (left := json.loads(record.read_text()) if record.exists() else {}):
        return commit
    old, new = clone.entries(start), clone.entries(commit)
    untouched = {path for path, entry in left.items() if new.get(path) == entry}
    if keep_derived and any(
        paths.is_manifest(c.path) and c.path not in untouched for c in clone.changes(start, commit)
    ):
        untouched = {path for path in untouched if path not in old and not paths.is_lock_file(path)}
    absent = f"0 {'0' * len(commit)}"
    return clone.commit(clone.tree_with(commit, {path: old.get(path, absent) for path in untouched}), [start], message)
