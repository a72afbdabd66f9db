"""Removing folders that anybody's code may have filled. No link is followed."""

import stat
import subprocess
from collections.abc import Collection
from pathlib import Path


def is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def delete(path: Path, *, holding: Collection[int] = ()) -> None:
    """Whatever is there. The locks in `holding` stay held until it is gone, even if handrail is killed."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
    elif _remove(path, holding):
        # Go's module cache, and tests of permissions, leave folders that their owner cannot write.
        open_up(path)
        if complaint := _remove(path, holding):
            raise OSError(complaint)


def _remove(folder: Path, holding: Collection[int]) -> str | None:
    """Why it failed, if it did."""
    # shutil.rmtree takes the interpreter's lock for each file, and so is three times slower beside other jobs.
    done = subprocess.run(
        ["rm", "-rf", "--", folder],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        pass_fds=holding,
        start_new_session=True,
    )
    if done.returncode:
        return done.stderr.partition("\n")[0] or f"rm did not remove {folder}"
    return None


def open_up(folder: Path) -> None:
    folder.chmod(stat.S_IRWXU)
    for child in filter(is_folder, folder.iterdir()):
        open_up(child)
