"""Changes to files and folders that a kill leaves either done or not done."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from handrail.rules.errors import Failure


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure("infra", f"{error}. Check the path, its permissions and the free disk space.") from error


def unique() -> str:
    return os.urandom(8).hex()


def write(path: Path, text: str) -> None:
    draft = path.with_name(f"tmp_{unique()}")
    draft.write_bytes(os.fsencode(text))
    draft.replace(path)


def draft_prefix(path: Path) -> str:
    return f".handrail-draft-{path.name}-"


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yields a folder that becomes `path` in one step. Of several makers the first wins, and the rest agree."""
    draft = path.with_name(draft_prefix(path) + unique())
    draft.mkdir(parents=True)
    try:
        yield draft
        draft.rename(path)
    except (OSError, Failure):
        # A loser finds the place taken, or its draft swept away by the winner.
        if not (path / "HEAD").exists():
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    sweep_drafts(path)


def sweep_drafts(path: Path) -> None:
    for sibling in path.parent.iterdir():
        if sibling.name.startswith(draft_prefix(path)):
            # Renaming first keeps a maker that still runs from finishing half a draft.
            with suppress(FileNotFoundError):
                shutil.rmtree(sibling.rename(path.with_name(draft_prefix(path) + unique())), ignore_errors=True)
