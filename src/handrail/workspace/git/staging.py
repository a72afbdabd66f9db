"""Bringing an index in line with a checkout's files.

`git add` is not used: it runs git inside nested repositories, with whatever config they hold.
"""

from pathlib import Path

from handrail.workspace.git import attributes
from handrail.workspace.git.files import unique
from handrail.workspace.git.junk import without_junk
from handrail.workspace.git.process import Git, joined


def stage_everything(git: Git, top: Path, parent: str) -> None:
    records = git.records("diff-files", "-z", "--name-status", "--ignore-submodules=all")
    touched = dict(zip(records[1::2], records[::2], strict=True))
    gone = {path for path, letter in touched.items() if letter == "D" or not _is_storable(top / path)}
    changed = [path for path in touched if path not in gone]
    _drop(git, sorted(gone))
    if new := _untracked(git, parent):
        new = without_junk(top, new, set(git.records("ls-tree", "-rdz", "--name-only", parent)))
    if changed or new:
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined([*changed, *new]))
    if changed:
        _keep_line_ends(git, top, parent, changed)


def _is_storable(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _drop(git: Git, paths: list[str]) -> None:
    if paths:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(paths))


def _untracked(git: Git, any_id: str) -> list[str]:
    """Includes the files of a nested repository, which would else be committed as a link to nowhere."""
    decoys: list[str] = []
    opened: set[str] = set()
    while True:
        paths = git.records("ls-files", "-z", "--others", "--exclude-standard")
        nested = {path for path in paths if path.endswith("/")}
        if nested <= opened:
            _drop(git, decoys)
            return [path for path in paths if path not in nested]
        # Git looks inside a nested repository once the index has an entry below it.
        entries = [folder + unique() for folder in nested - opened]
        git("update-index", "-z", "--index-info", stdin=joined(f"100644 {any_id}\t{entry}" for entry in entries))
        decoys += entries
        opened |= nested


def _keep_line_ends(git: Git, top: Path, parent: str, changed: list[str]) -> None:
    """A file that was committed with CRLF against its `text` attribute stays so, or an edit would touch every line."""
    answers = attributes.read(git, changed, "text", "eol")
    converted = [
        path for path, text, eol in answers if text == "set" or (text == "unspecified" and eol in ("lf", "crlf"))
    ]
    for path in converted:
        file = top / path
        if file.is_symlink() or not file.is_file() or b"\r\n" not in file.read_bytes():
            continue
        if b"\r\n" in git.run("cat-file", "blob", f"{parent}:{path}").stdout:
            mode = git("ls-files", "--stage", "--", path).partition(" ")[0]
            blob = git("hash-object", "-w", "--no-filters", "--", path)
            git("update-index", "--cacheinfo", mode, blob, path)
