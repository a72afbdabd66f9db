"""Model text as it arrives. It is not state, so it goes to a file that any process can read, and costs no commit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from handrail import config


def _folder() -> Path:
    return config.home() / "drafts"


@contextmanager
def writing(session_id: str, agent_id: str) -> Iterator[Callable[[str], None]]:
    opened: list[BinaryIO] = []

    def write(text: str) -> None:
        if not opened:
            _folder().mkdir(exist_ok=True)
            opened.append((_folder() / f"{session_id}.{agent_id}").open("wb", buffering=0))
        opened[0].write(text.encode(errors="replace"))

    try:
        yield write
    finally:
        for file in opened:
            file.close()
            discard(session_id, agent_id)


def discard(session_id: str, agent_id: str) -> None:
    (_folder() / f"{session_id}.{agent_id}").unlink(missing_ok=True)


def read(session_id: str) -> dict[str, str]:
    """The text so far of each reply that is being written, by the agent's id."""
    found = {}
    for path in _folder().glob(f"{session_id}.*"):
        with suppress(FileNotFoundError):
            found[path.suffix[1:]] = path.read_bytes().decode(errors="ignore")
    return found
