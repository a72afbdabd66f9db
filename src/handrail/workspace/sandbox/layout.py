"""Which paths a sandbox sees."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from handrail import config

Access = Literal["hide", "read", "write"]
INSIDE = Path(__file__).resolve().with_name("inside")
PYTHON = Path(sys.executable).resolve()
if (Path(sys.prefix) / "pyvenv.cfg").exists() and PYTHON.is_relative_to(Path(sys.prefix).resolve()):
    # A venv made with --copies holds an interpreter of its own, which needs that venv to start.
    PYTHON = Path(sys.base_prefix, "bin", f"python3.{sys.version_info.minor}").resolve()

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/etc/resolv.conf"),
    *("/nix/store", "/run/current-system", "/home/linuxbrew/.linuxbrew", "/var/lib/ca-certificates"),
    *("/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple"),
    *("/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Applications/Xcode.app"),
    *("/private/var/select", "/private/var/db/timezone", "/private/var/db/dyld"),
)
SYSTEM_SECRETS = ("/etc/handrail", "/etc/handrail.env", "/etc/environment", "/etc/ssh")


@dataclass(frozen=True)
class Layout:
    rules: dict[Path, Access]
    """Real paths, outermost first. The innermost rule that covers a path decides."""
    links: dict[Path, Path]
    """The symlinks by which those paths are also known."""


def plan(
    *, tools: Iterable[Path], secrets: Iterable[Path], readable: Iterable[Path], writable: Iterable[Path]
) -> Layout:
    """`tools` never open handrail's home folder; `readable` and `writable` may lie within it."""
    own = config.home().resolve()
    rules: dict[Path, Access] = {}
    links: dict[Path, Path] = {}
    groups: list[tuple[Iterable[Path], Access]] = [
        ([Path.home()] if Path.home() != Path("/") else [], "hide"),
        ([*map(Path, SYSTEM), Path(sys.base_prefix, "lib"), PYTHON], "read"),
        ((path for path in tools if not _real(path).is_relative_to(own) and _real(path) != Path("/")), "read"),
        ([own, *_system_secrets(), *secrets], "hide"),
        ([INSIDE, *readable], "read"),
        (writable, "write"),
    ]
    for paths, access in groups:
        for path in filter(os.path.exists, paths):
            rules[real := _real(path)] = access
            if access != "hide" and real != path:
                links |= _links_to(path)
    needed: dict[Path, Access] = {}
    for path in sorted(rules, key=lambda path: path.parts):
        if rules[path] != next((needed[parent] for parent in path.parents if parent in needed), "hide"):
            needed[path] = rules[path]
    return Layout(needed, links)


def is_system(path: Path) -> bool:
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in SYSTEM)) and not path.is_relative_to(Path.home())


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _links_to(path: Path) -> dict[Path, Path]:
    links: dict[Path, Path] = {}
    for step in (path, *path.parents):
        if step.is_symlink():
            place, target = _real(step.parent) / step.name, step.readlink()
            links |= {place: target} | _links_to(place.parent / target)
    return links


@cache
def _system_secrets() -> list[Path]:
    """What /etc keeps from other users, handrail's user may own: root does, even with no capabilities."""
    found = list(map(Path, SYSTEM_SECRETS))
    for folder, folders, names in os.walk("/etc"):
        for path in (Path(folder, name) for name in (*folders, *names)):
            if os.access(path, os.R_OK) and not path.lstat().st_mode & 0o004:
                found.append(path)
        if folder != "/etc":
            folders.clear()
    return found
