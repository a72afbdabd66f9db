"""A repository that lies in the home folder, with its working files, as a tar archive."""

import tarfile
from contextlib import suppress
from pathlib import Path
from typing import IO


def pack(folder: Path, file: Path) -> None:
    with tarfile.open(file, "w") as archive:
        _add(archive, folder, folder)


def unpack(file: IO[bytes], folder: Path) -> None:
    with tarfile.open(fileobj=file, mode="r|") as archive:
        archive.extractall(folder, filter=_checked)


def _add(archive: tarfile.TarFile, top: Path, path: Path) -> None:
    name = path.relative_to(top)
    if name.parts[:1] == (".git",) and name.suffix == ".lock":
        return
    # Git's temporary files come and go while it works.
    with suppress(FileNotFoundError):
        if path.is_symlink():
            archive.add(path, str(name))
        elif path.is_dir():
            archive.add(path, str(name), recursive=False)
            # In this order refs come before objects, so the copy has all that its refs name.
            for child in sorted(path.iterdir(), reverse=True):
                _add(archive, top, child)
        elif path.is_file():
            with path.open("rb") as content:
                archive.addfile(archive.gettarinfo(arcname=str(name), fileobj=content), content)


def _checked(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """A link may point anywhere, as it did before. Nothing is written through one."""
    return tarfile.tar_filter(member, folder) if member.issym() else tarfile.data_filter(member, folder)
