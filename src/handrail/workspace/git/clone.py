"""handrail's own bare clone of a project's repository."""

from collections.abc import Collection
from pathlib import Path

from handrail.rules.stop import Stop
from handrail.workspace.git import attributes, author, fetching, publishing
from handrail.workspace.git.birth import create_clone, empty_commit
from handrail.workspace.git.checkout import Checkout
from handrail.workspace.git.guard import guard, sweep
from handrail.workspace.git.history import History
from handrail.workspace.git.source import Source, checked_ref

_ROOT_DATE = "2025-01-01T00:00:00Z"


class Clone(History):
    def fetch(self, source: Source, branch: str | None, *, stop: Stop | None = None) -> str | None:
        """The commit of that branch, or of HEAD, now in the clone. None if there is none."""
        return fetching.fetch(self, source, branch, stop)

    def empty_root(self) -> str:
        """Always the same commit: where work starts in a repository that has none."""
        if not self.exists():
            create_clone(self.path, "sha1")
        dates = {"GIT_AUTHOR_DATE": _ROOT_DATE, "GIT_COMMITTER_DATE": _ROOT_DATE}
        return empty_commit(self.git.using(**author.variables(), **dates))

    def keep(self, name: str, commit: str) -> None:
        ref = checked_ref(f"refs/kept/{name}")
        with guard(self.path, ref):
            if (lock := self.path / f"{ref}.lock").exists():
                lock.unlink()
            self.git("update-ref", "--", ref, commit)

    def push(self, source: Source, commit: str, branch: str, *, expect: str | None, stop: Stop | None = None) -> None:
        """Creates that branch of the source, or moves it from `expect`, unless it is checked out."""
        publishing.push(self, source, commit, branch, expect, stop)

    def land(self, source: Source, commit: str, branch: str, *, expect: str | None, stop: Stop | None = None) -> None:
        """Moves that branch of the source from `expect` to its descendant. Where it is checked out, files follow."""
        publishing.land(self, source, commit, branch, expect, stop)

    def checkout(self, path: Path, commit: str) -> Checkout:
        """A detached worktree: made if it is missing or half-made, else left exactly as it is."""
        checkout = Checkout(self, path)
        checkout.create(commit)
        return checkout

    def filters(self, commits: Collection[str], paths: Collection[str]) -> set[tuple[str, str]]:
        return attributes.filters(self, commits, paths)

    def sweep_guards(self) -> None:
        sweep(self.path)

    def bundle(self, file: Path) -> None:
        from handrail.workspace.git import backup

        backup.save(self.path, file)

    @classmethod
    def from_bundle(cls, path: Path, file: Path) -> "Clone":
        from handrail.workspace.git import backup

        backup.restore(path.absolute(), file)
        return cls(path)
