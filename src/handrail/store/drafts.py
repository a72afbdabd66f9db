"""Model text as it arrives. It is not state, so it goes to a file that any process can read, and costs no commit."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from handrail import config


def _folder() -> Path:
    return config.home() / "drafts"


class Draft:
    def __init__(self, session_id: str, agent_id: str) -> None:
        self._name = f"{session_id}.{agent_id}"
        self._file: BinaryIO | None = None

    def write(self, text: str) -> None:
        if self._file is None:
            _folder().mkdir(exist_ok=True)
            self._file = (_folder() / self._name).open("wb", buffering=0)
        self._file.write(text.encode(errors="replace"))

    def clear(self) -> None:
        if self._file:
            self._file.close()
            (_folder() / self._name).unlink(missing_ok=True)
        self._file = None


def discard(session_id: str, agent_id: str) -> None:
    (_folder() / f"{session_id}.{agent_id}").unlink(missing_ok=True)


def read(session_id: str) -> dict[str, str]:
    """The text so far of each reply that is being written, by the agent's id."""
    found = {}
    for path in _folder().glob(f"{session_id}.*"):
        with suppress(FileNotFoundError):
            found[path.suffix[1:]] = path.read_bytes().decode(errors="ignore")
    return found
