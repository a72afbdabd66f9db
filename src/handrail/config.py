"""Settings: the home folder, and `config.toml` inside it."""

import functools
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from handrail.rules.errors import SetupFailure

Effort = Literal["minimal", "low", "medium", "high"]


class Section:
    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}


@dataclass(frozen=True)
class AgentConfig(Section):
    model: str | None = None
    effort: Effort | None = None


@dataclass(frozen=True)
class Price(Section):
    """USD for a million tokens."""

    input: float
    output: float
    cached_input: float | None = None

    def __post_init__(self) -> None:
        if min(self.input, self.output, self.cached_input or 0) < 0:
            raise ValueError("a price cannot be negative")


@dataclass(frozen=True)
class SandboxConfig(Section):
    """What one project's sandbox gets beyond the defaults."""

    paths: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    """`NAME` passes handrail's own value on; `NAME=value` sets one."""
    hosts: tuple[str, ...] = ()
    """`host` or `host:port`."""


@dataclass(frozen=True)
class Config(Section):
    model: str | None = None
    agents: dict[str, AgentConfig] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)
    projects: dict[str, SandboxConfig] = field(default_factory=dict)
    """Keyed by the project's name, or by its repository's path or URL."""


def home() -> Path:
    if named := os.environ.get("HANDRAIL_HOME"):
        return Path(named).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("handrail")


def load() -> Config:
    """The present `config.toml`. An edit applies from the next call on."""
    path = home() / "config.toml"
    try:
        return _parse(path, path.stat().st_mtime_ns)
    except (FileNotFoundError, NotADirectoryError):
        return Config()
    except (OSError, ValueError) as error:
        raise SetupFailure(f"{path}: {error}") from error


@functools.lru_cache(maxsize=1)
def _parse(path: Path, _changed: int) -> Config:
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Config).validate_python(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        fault = error.errors()[0]
        why = "not a setting" if fault["type"] == "unexpected_keyword_argument" else fault["msg"]
        raise ValueError(f"{'.'.join(map(str, fault['loc']))}: {why}") from error
