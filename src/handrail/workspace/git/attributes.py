"""Which filter a commit's .gitattributes files give a path. The clone itself is set up to see none."""

import tempfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from handrail.workspace.git.files import disk_errors
from handrail.workspace.git.history import History
from handrail.workspace.git.process import joined, own


def filters(clone: History, commit: str, paths: Collection[str]) -> dict[str, str]:
    places = {str(folder / ".gitattributes") for path in paths for folder in PurePosixPath(path).parents}
    rules = clone.read_many(commit, places)
    if not any(b"filter" in text for text in rules.values()):
        return {}
    with disk_errors(), tempfile.TemporaryDirectory(prefix="handrail-attributes-") as scratch:
        for place, text in rules.items():
            Path(scratch, place).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, place).write_bytes(text)
        Path(scratch, ".git").mkdir()
        git = own(Path(scratch, ".git")).using("-C", scratch, f"--work-tree={scratch}")
        git("init", "--quiet", "--template=")
        said = git("check-attr", "-z", "--stdin", "filter", stdin=joined(paths)).split("\0")
    answers = zip(said[0::3], said[2::3], strict=False)
    return {path: name for path, name in answers if name not in ("unspecified", "unset", "set", "")}
