"""The folders that the programs on PATH need, wherever they are installed."""

# os.path answers False where pathlib raises, as for a folder on PATH that belongs to another user.
# ruff: noqa: PTH112, PTH113
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from handrail.workspace.sandbox.layout import PYTHON, is_system

# An installation opens part by part, because credentials often lie beside its `bin`.
PARTS = (
    *("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "conda-meta", "ssl", "conf", "release"),
    *("shims", "versions", "version", "plugins", "pyenv.d", "rbenv.d", "installs"),
)
GO_PARTS = ("api", "go.env", "misc", "pkg", "src", "VERSION")
CREDENTIALS = (".env", ".git-credentials", ".netrc", ".npmrc", ".pypirc", "credentials", "credentials.toml")
# The variable that names each manager's folder, its usual place in the home folder, and what is needed of it.
MANAGERS = {
    "PYENV_ROOT": (".pyenv", PARTS),
    "RBENV_ROOT": (".rbenv", PARTS),
    "ASDF_DATA_DIR": (".asdf", PARTS),
    "MISE_DATA_DIR": (".local/share/mise", PARTS),
    "VOLTA_HOME": (".volta", ("bin", "tools", "layout.v3", "layout.v4")),
    "RUSTUP_HOME": (".rustup", (".",)),
    "UV_PYTHON_INSTALL_DIR": (".local/share/uv/python", (".",)),
    "GOROOT": (None, (*PARTS, *GO_PARTS)),
    "JAVA_HOME": (None, PARTS),
}


@dataclass(frozen=True)
class Toolchains:
    path: tuple[Path, ...]
    readable: tuple[Path, ...]
    secrets: tuple[Path, ...]
    variables: dict[str, str]
    user_sites: tuple[Path, ...]
    """Where `pip install --user` has put packages."""


def find() -> Toolchains:
    return _find(os.environ.get("PATH", os.defpath), Path.home(), tuple(map(os.environ.get, MANAGERS)))


@lru_cache(maxsize=1)
def _find(search: str, home: Path, named: tuple[str | None, ...]) -> Toolchains:
    entries = dict.fromkeys([*map(Path, search.split(os.pathsep)), PYTHON.parent])
    path = [entry for entry in entries if entry.is_absolute() and os.path.isdir(entry) and not _is_own(entry)]
    path = [entry for entry in path if not home.resolve().is_relative_to(entry.resolve())]
    sites = sorted(home.glob(".local/lib/python3*/site-packages"))
    readable, variables = set(sites), {}
    for entry in path:
        readable.update(_installation(entry, home))
        # Distributions link hundreds of programs here, all within the system folders.
        if str(entry) not in ("/usr/bin", "/usr/sbin", "/bin", "/sbin") and os.access(entry, os.R_OK):
            for link in filter(os.path.islink, entry.iterdir()):
                readable.update(_linked(link, home))
    for (variable, (usual, parts)), given in zip(MANAGERS.items(), named, strict=True):
        if (place := given or (usual and home / usual)) and os.path.isdir(place):
            variables[variable] = str(place)
            readable.update(Path(place, part) for part in parts)
    present = sorted(filter(os.path.exists, readable))
    secrets = filter(os.path.isfile, (folder / name for folder in present for name in CREDENTIALS))
    return Toolchains(tuple(path), tuple(present), tuple(secrets), variables, tuple(sites))


def _is_own(path: Path) -> bool:
    return sys.prefix != sys.base_prefix and path.resolve().is_relative_to(Path(sys.prefix).resolve())


def _installation(programs: Path, home: Path) -> Iterator[Path]:
    prefix = programs.parent
    if not is_system(programs):
        yield programs
        if programs.name in ("bin", "shims") and prefix.resolve() not in (home.resolve(), home.resolve() / ".local"):
            yield from (prefix / part for part in PARTS)
            if os.path.isdir(prefix / "pkg/tool"):
                yield from (prefix / part for part in GO_PARTS)
    if os.path.isfile(prefix / "pyvenv.cfg") and (python := programs / "python").is_symlink():
        yield python
        if (base := Path(os.path.realpath(python)).parent) != programs.resolve():
            yield from _installation(base, home)


def _linked(link: Path, home: Path) -> Iterator[Path]:
    """pipx, uv and npm put only a link on PATH."""
    target = Path(os.path.realpath(link))
    if os.path.isfile(target) and os.access(target, os.X_OK) and not _is_own(target):
        yield link
        if packages := [parent for parent in target.parents if parent.name == "node_modules"]:
            yield packages[-1]
        elif target.parent.name == "bin":
            yield from _installation(target.parent, home)
