"""Works out a project's test and set-up commands from the files at its root."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from handrail.rules.paths import dig, is_test

_TEST_GROUPS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = re.compile(
    r"requirements([-_.](dev|tests?|testing))?\.txt|(dev|tests?)[-_]requirements\.txt"
    r"|requirements/(base|common|dev|tests?|testing)\.txt|tests?/requirements\.txt"
)
_PYTHON_TEST = re.compile(r"(.*/)?(test[^/]*|[^/]*_test)\.py")
_VENV = "{ test -x .venv/bin/pip || python3 -m venv .venv; }"
_PIP = ".venv/bin/python -m pip install -q --disable-pip-version-check"
_SAMPLED_TESTS = 30


@dataclass(frozen=True)
class Commands:
    test: str | None = None
    setup: str | None = None
    frugal: str | None = None
    """The same set-up from downloads that it keeps, for a tool that would fetch them again."""

    @property
    def script(self) -> str:
        return f"({self.frugal}) >/dev/null 2>&1 || {{ {self.setup}; }}" if self.frugal else self.setup or ""


@dataclass(frozen=True)
class _Tree:
    files: dict[str, None]
    """A set that keeps its order, which is also much faster to go through."""
    read: Callable[[str], bytes | None]

    @cached_property
    def tests(self) -> list[str]:
        return list(filter(is_test, self.files))

    @cached_property
    def python(self) -> list[str]:
        return sorted(path for path in self.files if path.endswith(".py"))

    def has(self, *paths: str) -> bool:
        return any(path in self.files for path in paths)

    def text(self, path: str) -> str:
        return ((self.has(path) and self.read(path)) or b"").decode("utf-8-sig", "replace")

    def parsed(self, path: str) -> Any:
        """A broken manifest counts as empty: the trial run then shows the tool's own message."""
        try:
            return (json.loads if path.endswith(".json") else tomllib.loads)(self.text(path))
        except (ValueError, RecursionError):
            return {}


def detect(files: Sequence[str], read: Callable[[str], bytes | None]) -> Commands:
    """Where several languages share the root, the one with the most test files wins."""
    tree = _Tree(dict.fromkeys(files), read)
    languages = [
        (_rust(tree), (".rs",)),
        (_go(tree), (".go",)),
        (_node(tree), (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx")),
        (_python(tree), (".py",)),
    ]
    found = [(commands, sum(path.endswith(ends) for path in tree.tests)) for commands, ends in languages if commands]
    if found:
        return max(found, key=lambda pair: (pair[0].test is not None, pair[1]))[0]
    return Commands("make test" if re.search(r"^test\s*:", tree.text("Makefile"), re.MULTILINE) else None)


def _leaving_no(lock: str, tree: _Tree, command: str) -> str:
    """For tools that always write a lock file, in a project that keeps none."""
    return command if tree.has(lock) else f"(trap 'rm -f {lock}' EXIT; {command})"


def _rust(tree: _Tree) -> Commands | None:
    if not tree.has("Cargo.toml"):
        return None
    test = "cargo test --workspace" if "workspace" in tree.parsed("Cargo.toml") else "cargo test"
    if not tree.has("Cargo.lock"):
        test += " {args}"
    return Commands(_leaving_no("Cargo.lock", tree, test), _leaving_no("Cargo.lock", tree, "cargo fetch"))


def _go(tree: _Tree) -> Commands | None:
    if tree.has("go.mod"):
        needs_modules = "require" in tree.text("go.mod") and not tree.has("vendor/modules.txt")
        # Unlike `go mod download`, this adds the sums of a requirement that is new in go.mod.
        mode = "" if tree.has("go.work") else " -mod=mod"
        return Commands("go test ./...", f"go list{mode} -e -deps -test ./... >/dev/null" if needs_modules else None)
    if tree.has("go.work"):
        modules = sorted(path.removesuffix("go.mod") for path in tree.files if path.endswith("/go.mod"))
        used = [f"./{module}..." for module in modules if module.rstrip("/") in tree.text("go.work")]
        return Commands(shlex.join(["go", "test", *used]), "go mod download")
    return None


def _node(tree: _Tree) -> Commands | None:
    has_tests = any(path.endswith((".js", ".mjs", ".cjs")) for path in tree.tests)
    if not tree.has("package.json"):
        named = any(re.search(r"\.test\.[cm]?js$", path) for path in tree.tests)
        return Commands("node --test") if named else None
    package = tree.parsed("package.json")
    declared = str(dig(package, "packageManager"))
    if tree.has("pnpm-lock.yaml", "pnpm-workspace.yaml") or declared.startswith("pnpm@"):
        lock = "--no-frozen-lockfile" if tree.has("pnpm-lock.yaml") else "--no-lockfile"
        manager, setup = "pnpm", f"pnpm install --prefer-offline {lock}"
    elif tree.has(".yarnrc.yml") or re.match(r"yarn@(?!1\.)", declared):
        manager, setup = "yarn", "yarn install --no-immutable"
    elif tree.has("yarn.lock") or declared.startswith("yarn@"):
        manager, setup = "yarn", "yarn install --prefer-offline" + ("" if tree.has("yarn.lock") else " --no-lockfile")
    else:
        lock = "" if tree.has("package-lock.json", "npm-shrinkwrap.json") else " --no-package-lock"
        manager, setup = "npm", f"npm install --no-audit --no-fund --prefer-offline{lock}"

    script = dig(package, "scripts", "test")
    listed = [name for name in ("vitest", "jest", "mocha") if dig(package, "devDependencies", name)]
    if isinstance(script, str) and script.strip() and "no test specified" not in script:
        test: str | None = f"{manager} test"
    elif listed:
        test = listed[0].replace("vitest", "vitest run")
    else:
        test = "node --test" if has_tests else None
    return Commands(test, setup)


def _python(tree: _Tree) -> Commands | None:
    tests = list(filter(_PYTHON_TEST.fullmatch, tree.python))
    requirements = sorted(path for path in tree.files if "requirements" in path and _REQUIREMENTS.fullmatch(path))
    pyproject = tree.parsed("pyproject.toml")
    is_package = tree.has("setup.py") or "project" in pyproject or dig(pyproject, "build-system") is not None
    declares = is_package or requirements or tree.has("uv.lock", "poetry.lock") or dig(pyproject, "tool", "poetry")
    if not (declares or tests or any("/" not in path for path in tree.python)):
        return None
    uses_pytest = _uses_pytest(tree, tests, requirements)
    test = "python3 -m pytest" if uses_pytest else _unittest(tree, tests)
    if not is_package and any(path.startswith("src/") for path in tree.python):
        test = f"PYTHONPATH=src {test}"

    extras = [name for name in _TEST_GROUPS if _has_extra(tree, pyproject, name)]
    groups = [name for name in _TEST_GROUPS if dig(pyproject, "dependency-groups", name)]
    if tree.has("uv.lock") or (dig(pyproject, "tool", "uv") is not None and "project" in pyproject):
        options = [*(f"--extra {name}" for name in extras[:1]), *(f"--group {name}" for name in groups[:1])]
        if dig(pyproject, "tool", "uv", "workspace"):
            options.append("--all-packages")
        setup = _leaving_no("uv.lock", tree, " ".join(["uv sync -q --inexact", *options]))
        return Commands(test, setup + (" && { test -x .venv/bin/pytest || uv pip install -q pytest; }" * uses_pytest))
    if tree.has("poetry.lock") or dig(pyproject, "tool", "poetry"):
        # Poetry uses a .venv that exists, and refuses a lock file that is behind the manifest.
        install = "{ poetry check --lock -q || poetry lock -n; } && poetry install -n"
        install += "".join(f" --extras {name}" for name in extras[:1])
        setup = f"{_VENV} && {_leaving_no('poetry.lock', tree, install)}"
        return Commands(test, setup + (f" && {{ test -x .venv/bin/pytest || {_PIP} pytest; }}" * uses_pytest))

    # A list of development tools often pins the very package that is being tested.
    if any("test" in path for path in requirements):
        requirements = [path for path in requirements if "dev" not in path]
    wanted = [word for path in requirements for word in ("-r", path)]
    if is_package:
        wanted += ["-e", f".[{extras[0]}]" if extras else "."]
    wanted += [name for group in groups[:1] for name in _group(pyproject, group)]
    if uses_pytest and "pytest" not in wanted:
        wanted.append("pytest")
    if not wanted:
        return Commands(test)
    return Commands(test, f"{_VENV} && {_PIP} {shlex.join(wanted)}", _frugal_pip(wanted, pyproject, is_package))


def _frugal_pip(wanted: list[str], pyproject: Any, is_package: bool) -> str:
    """pip's own cache keeps nothing from a registry that sends no caching headers, and many mirrors send none."""
    kept = '"$PIP_CACHE_DIR/downloads"'
    builders = _strings(dig(pyproject, "build-system", "requires")) or ["setuptools", "wheel"]
    builders += ["editables"] * any(name.startswith("hatchling") for name in builders)
    needed = [word for word in wanted if word != "-e"] + builders * is_package
    install = f"{_PIP} --no-index -f {kept} {shlex.join(wanted)}"
    download = f".venv/bin/python -m pip download -q -d {kept} {shlex.join(needed)}"
    return f"{_VENV} && {{ {install} || {{ {download} && {install}; }}; }}"


def _strings(value: Any) -> list[str]:
    """All the strings in a manifest's list, or in its table of lists."""
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _strings(item)]
    return [value] if isinstance(value, str) else []


def declared(files: Sequence[str], read: Callable[[str], bytes | None]) -> set[str]:
    """The Python and Node packages that the manifests ask for, in lower case."""
    tree = _Tree(dict.fromkeys(files), read)
    pyproject, package = tree.parsed("pyproject.toml"), tree.parsed("package.json")
    lines = [line for path in files if _REQUIREMENTS.fullmatch(path) for line in tree.text(path).splitlines()]
    for keys in (("project", "dependencies"), ("project", "optional-dependencies"), ("dependency-groups",)):
        lines += _strings(dig(pyproject, *keys))
    tables = [dig(package, "dependencies"), dig(package, "devDependencies")]
    tables.append(dig(pyproject, "tool", "poetry", "dependencies"))
    lines += [name for table in tables if isinstance(table, dict) for name in table]
    return {found[0].lower() for line in lines if (found := re.match(r"[@\w][\w./-]*", line.strip()))}


def _has_extra(tree: _Tree, pyproject: Any, name: str) -> bool:
    in_setup = re.search(
        rf"""(?s)extras_require.*(["']{name}["']\s*:|\n{name}\s*=)""", tree.text("setup.py") + tree.text("setup.cfg")
    )
    return bool(dig(pyproject, "project", "optional-dependencies", name) or in_setup)


def _group(pyproject: Any, name: str, within: tuple[str, ...] = ()) -> list[str]:
    """A dependency group, spelled out because the pip that comes with Python may not know `--group`."""
    entries = dig(pyproject, "dependency-groups", name)
    if name in within or not isinstance(entries, list):
        return []
    return [
        requirement
        for entry in entries
        for requirement in (
            [entry] if isinstance(entry, str) else _group(pyproject, str(dig(entry, "include-group")), (*within, name))
        )
    ]


def _uses_pytest(tree: _Tree, tests: list[str], requirements: list[str]) -> bool:
    if tree.has("pytest.ini", ".pytest.ini", "pytest.toml") or any(
        path.endswith("conftest.py") for path in tree.python
    ):
        return True
    if any(
        "pytest" in tree.text(path) for path in ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", *requirements)
    ):
        return True
    # unittest finds neither bare functions nor files with this ending.
    if any(not path.rpartition("/")[2].startswith("test") for path in tests):
        return True
    style = re.compile(r"^(import pytest|from pytest|(async )?def test_|class Test\w*:)", re.MULTILINE)
    return any(style.search(tree.text(path)) for path in tests[:_SAMPLED_TESTS])


def _unittest(tree: _Tree, tests: list[str]) -> str:
    if tree.has("manage.py"):
        return "python3 manage.py test"
    # Discovery enters only packages.
    folders = {path.rpartition("/")[0] for path in tests}
    outermost = min(folders, key=lambda folder: (not is_test(f"{folder}/x"), len(folder), folder), default="")
    if "" in folders or not outermost or tree.has(f"{outermost.partition('/')[0]}/__init__.py"):
        return "python3 -m unittest"
    return f"python3 -m unittest discover -s {shlex.quote(outermost)}"
