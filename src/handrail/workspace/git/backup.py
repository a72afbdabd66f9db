"""A clone as one file. It is a tar archive, since a git bundle of a shallow clone cannot be restored."""

import tarfile
from pathlib import Path

from handrail.rules.errors import Failure
from handrail.workspace.git.fetching import FETCHING
from handrail.workspace.git.files import disk_errors, drafted, unique
from handrail.workspace.git.guard import guard

# Refs come before objects, and no object is ever removed. So a copy made during work has all that its refs name.
_PARTS = ("HEAD", "config", "author", "info", "refs", "packed-refs", "shallow", "objects")


def save(clone: Path, file: Path) -> None:
    draft = file.with_name(f".{file.name}.{unique()}")
    with guard(clone, FETCHING):
        try:
            with tarfile.open(draft, "w", dereference=True) as archive:
                for part in _PARTS:
                    if (clone / part).exists():
                        _add(archive, clone, clone / part)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def _add(archive: tarfile.TarFile, clone: Path, path: Path) -> None:
    name = path.relative_to(clone)
    if name.suffix == ".lock" or (name.parts[0] == "objects" and name.name.startswith("tmp_")):
        return
    if path.is_dir():
        archive.add(path, str(name), recursive=False)
        for child in sorted(path.iterdir()):
            _add(archive, clone, child)
        return
    # Size and content come from one open file, since a ref may be replaced at any time.
    with path.open("rb") as content:
        archive.addfile(archive.gettarinfo(arcname=str(name), fileobj=content), content)


def restore(clone: Path, file: Path) -> None:
    with disk_errors():
        if clone.exists() and any(clone.iterdir()):
            raise Failure("infra", f"{clone} is not empty. Restore into an empty home folder.")
        with drafted(clone) as draft:
            try:
                with tarfile.open(file) as archive:
                    archive.extractall(draft, filter="data")
            except tarfile.TarError as error:
                raise Failure("infra", f"{file} is damaged, or is no clone's backup. Use another backup.") from error
