"""What .gitattributes files say about paths."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

from handrail.workspace.git.files import disk_errors
from handrail.workspace.git.history import History
from handrail.workspace.git.process import Git, joined, own


def read(git: Git, paths: Iterable[str], *names: str) -> Iterator[tuple[str, ...]]:
    """Each path, followed by its value for each of these attributes."""
    said = git("check-attr", "-z", "--stdin", *names, stdin=joined(paths)).split("\0")[:-1]
    step = 3 * len(names)
    return zip(said[::step], *(said[at::step] for at in range(2, step, 3)), strict=True)


def filters(clone: History, commits: Iterable[str], paths: Collection[str]) -> set[tuple[str, str]]:
    """Each path with each filter that one of the commits gives it."""
    places = {str(folder / ".gitattributes") for path in paths for folder in PurePosixPath(path).parents}
    versions = {frozenset(clone.read_many(commit, places).items()) for commit in commits}
    return {pair for rules in versions for pair in _filters_by(dict(rules), paths)}


def _filters_by(rules: dict[str, bytes], paths: Collection[str]) -> list[tuple[str, str]]:
    """Asked of a scratch repository, since the clone is set up to see no filter."""
    if not any(b"filter" in text for text in rules.values()):
        return []
    with disk_errors(), tempfile.TemporaryDirectory(prefix="handrail-attributes-") as scratch:
        for place, text in rules.items():
            Path(scratch, place).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, place).write_bytes(text)
        Path(scratch, ".git").mkdir()
        git = own(Path(scratch, ".git")).using("-C", scratch, f"--work-tree={scratch}")
        git("init", "--quiet", "--template=")
        answers = read(git, paths, "filter")
    return [(path, name) for path, name in answers if name not in ("unspecified", "unset", "set", "")]
