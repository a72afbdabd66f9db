"""What a backup holds, and under which names."""

from typing import Annotated

from pydantic import BaseModel, Field

NAME = "handrail-backup.json"
CONFIG = "config.toml"

_Name = Annotated[str, Field(pattern=r"^\w[^/]*$")]
_Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class Files(BaseModel):
    """Of one project."""

    has_clone: bool = False
    has_repository: bool = False
    repository: list[Annotated[str, Field(pattern=r"^([^./]|\.[^./]|\.\.[^/])[^/]*$")]] = []
    """The steps from the home folder to its repository, if that lies inside or is to be born there."""
    work: dict[_Name, tuple[_Commit, _Commit]] = {}
    """For each task's worktree, its HEAD and a commit of its files. Both are in the clone."""
    leftovers: dict[_Name, str] = {}
    """For each worktree, the record of what its set-up wrote."""


class Version(BaseModel):
    """The part that every later format keeps."""

    revision: str


class Manifest(Version):
    rows: dict[str, int]
    projects: dict[_Name, Files]
    has_config: bool


def table(name: str) -> str:
    return f"tables/{name}.jsonl"


def clone(project_id: str) -> str:
    return f"clones/{project_id}.tar"


def repository(project_id: str) -> str:
    return f"repositories/{project_id}.tar"
