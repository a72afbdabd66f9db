"""A folder of tasks, as its author wrote it."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from handrail.rules.errors import Refusal
from handrail.rules.text import some

Kind = Literal["run", "fix"]
KINDS: tuple[Kind, ...] = ("run", "fix")
_FILE = "task.toml"


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_min_length=1)

    request: str
    hidden_test: str
    kinds: set[Kind] | None = Field(None, min_length=1)
    test: str | None = None
    setup: str | None = None


@dataclass(frozen=True)
class Task:
    name: str
    request: str
    hidden_test: str
    kinds: tuple[Kind, ...]
    test: str | None
    setup: str | None
    start: Path | None
    hidden: Path
    solution: Path


def load(folder: Path, names: Sequence[str] = (), kind: Kind | None = None) -> list[Task]:
    """The tasks in `folder`, which may itself be one. Each keeps only the kinds that were asked for."""
    folder = folder.resolve()
    files = [folder / _FILE] if (folder / _FILE).is_file() else sorted(folder.glob(f"*/{_FILE}"))
    present = [file.parent.name for file in files]
    if not present:
        raise Refusal("invalid", f"{folder} holds no task. Name a folder whose subfolders each have a {_FILE}.")
    if unknown := [name for name in names if name not in present]:
        raise Refusal("invalid", f"There is no task {some(unknown)}. Choose from {some(present)}.")
    chosen = [_read(file, kind) for file in files if not names or file.parent.name in names]
    if not any(task.kinds for task in chosen):
        raise Refusal("invalid", f"None of these tasks is for `{kind}`. Leave out --kind.")
    return [task for task in chosen if task.kinds]


def _read(file: Path, wanted: Kind | None) -> Task:
    try:
        given = _Settings.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refusal("invalid", f"{file}: {fault['loc'][0]}: {fault['msg']}.") from error
    except ValueError as error:
        raise Refusal("invalid", f"{file}: {error}.") from error
    start, hidden, solution = (file.parent / name for name in ("start", "hidden", "solution"))
    for needed in (hidden, solution):
        if not needed.is_dir() or not any(needed.iterdir()):
            raise Refusal("invalid", f"{needed} is missing or empty. A task needs hidden tests and a solution.")
    has_start = start.is_dir()
    kinds = given.kinds or (KINDS if has_start else ("run",))
    if "fix" in kinds and not has_start:
        raise Refusal("invalid", f"{file}: `fix` needs code to start from. Put it in {start}.")
    return Task(
        name=file.parent.name,
        kinds=tuple(kind for kind in KINDS if kind in kinds and wanted in (None, kind)),
        start=start if has_start else None,
        hidden=hidden,
        solution=solution,
        **given.model_dump(exclude={"kinds"}),
    )
