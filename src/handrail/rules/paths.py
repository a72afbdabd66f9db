"""What a file in a repository is for, judged by its path. Paths are relative and use forward slashes."""

import configparser
import functools
import json
import re
import tomllib
from collections.abc import Callable
from fnmatch import translate
from typing import Any


def _named(patterns: str) -> Callable[[str], bool]:
    """Whether a path's last part matches one of the space-separated globs."""
    compiled = re.compile("|".join(translate(pattern) for pattern in patterns.split()))
    return lambda path: compiled.match(path.rpartition("/")[2]) is not None


# Every path of a repository is asked about again for each commit that a gate checks out.
_remembered = functools.lru_cache(maxsize=100_000)
_TEST_FOLDERS = {"test", "tests", "__tests__", "__mocks__", "__snapshots__", "spec", "testdata", "e2e"}
_test_name = _named(
    "test_* test-*.*[jt]s test.py tests.py test.*[jt]s conftest.py *_test.* *_tests.py *-test.*[jt]s *.test.* tests.rs "
    "*.spec.*[jt]s *.spec.[jt]sx *_spec.rb *Test.java *Tests.java *Test.kt *Test.php *Tests.cs *Tests.swift *.snap"
)
is_lock_file = _named(
    "*.lock *.lockb *-lock.json *-lock.yaml *.lock.json npm-shrinkwrap.json go.sum go.work.sum pylock*.toml"
)
_manifest_name = _named(
    "pyproject.toml setup.py setup.cfg *requirements*.txt *requirements*.in constraints*.txt Pipfile uv.toml "
    "poetry.toml environment.y*ml .python-version package.json pnpm-workspace.yaml .npmrc .yarnrc .yarnrc.yml "
    "go.mod go.work Cargo.toml rust-toolchain rust-toolchain.toml Gemfile *.gemspec composer.json pom.xml "
    "build.gradle build.gradle.kts *.csproj mix.exs"
)
_runner_setting_name = _named(
    "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py sitecustomize.py "
    "usercustomize.py jest.config.* jest.setup.* vitest.config.* vitest.workspace.* vitest.setup.* setupTests.* "
    ".mocharc* ava.config.* karma.conf.* playwright.config.* node.config.json nextest.toml phpunit.xml* .rspec"
)
_ci_name = _named(
    ".gitlab-ci.yml *.gitlab-ci.yml .travis.yml .drone.yml .woodpecker.y*ml .cirrus.yml Jenkinsfile* "
    "azure-pipelines*.y*ml bitbucket-pipelines.yml appveyor.yml .appveyor.yml cloudbuild.y*ml action.yml action.yaml"
)
_CI_FOLDER = re.compile(
    r"\.(github|gitea|forgejo)/(workflows|actions)/|\.(circleci|buildkite|woodpecker|ci|gitlab/ci)/"
)


@_remembered
def is_test(path: str) -> bool:
    """A test, or a file that exists only for tests."""
    return _test_name(path) or not _TEST_FOLDERS.isdisjoint(path.lower().split("/")[:-1])


@_remembered
def is_manifest(path: str) -> bool:
    """A manifest or lock file: set-up runs again when one changes."""
    listed = re.search(r"(^|/)requirements/[^/]+\.(txt|in)$", path)
    return _manifest_name(path) or is_lock_file(path) or listed is not None


def is_runner_setting(path: str) -> bool:
    """A file whose whole purpose is to steer a test runner."""
    return _runner_setting_name(path) or f"/{path}".endswith(("/.cargo/config.toml", "/.cargo/config"))


def is_ci(path: str) -> bool:
    return _ci_name(path) or _CI_FOLDER.match(path) is not None


def changes_runner_settings(path: str, before: bytes, after: bytes) -> bool:
    """Whether the change can alter which tests run, or how. A missing file is empty."""
    if before == after:
        return False
    if is_runner_setting(path) or _SHADOWS_A_RUNNER.fullmatch(path):
        return True
    name = path.rpartition("/")[2]
    settings = _SETTINGS_IN.get("vite.config" if name.startswith("vite.config.") else name)
    if settings is None:
        return False
    try:
        old, new = (settings(text.decode("utf-8-sig").replace("\r\n", "\n")) for text in (before, after))
    except (ValueError, configparser.Error):
        # What cannot be read cannot be cleared.
        return True
    return old != new


def dig(data: Any, *keys: str) -> Any:
    """The value under `keys` in a parsed manifest of any shape, or None."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _pyproject(text: str) -> object:
    data = tomllib.loads(text)
    return [dig(data, "tool", "pytest"), dig(data, "tool", "tox"), dig(data, "project", "entry-points", "pytest11")]


def _setup_cfg(text: str) -> object:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser if name.startswith(("tool:pytest", "tox:", "testenv"))}


def _package_json(text: str) -> object:
    data = json.loads(text or "{}")
    scripts = dig(data, "scripts")
    tests = {name: line for name, line in scripts.items() if "test" in name} if isinstance(scripts, dict) else {}
    return [tests, *(dig(data, runner) for runner in ("jest", "mocha", "ava", "tap"))]


def _cargo_toml(text: str) -> object:
    data = tomllib.loads(text)
    switches = [dig(data, "lib", key) for key in ("test", "doctest", "harness")]
    others = [("test",), ("package", "autotests"), ("profile", "test"), ("workspace", "default-members")]
    return [switches, *(dig(data, *keys) for keys in others)]


def _vite_config(text: str) -> object:
    return re.findall(r"\btest\s*:.*", text, re.DOTALL)


def _recipes(text: str) -> object:
    return re.findall(r"^[\w-]*(?:test|check)[\w -]*:.*(?:\n[\t ].*)*", text, re.MULTILINE)


# `python -m` looks in the current folder first.
_SHADOWS_A_RUNNER = re.compile(r"(unittest|pytest)(\.py|/__main__\.py)")
_SETTINGS_IN: dict[str, Callable[[str], object]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "package.json": _package_json,
    "Cargo.toml": _cargo_toml,
    "vite.config": _vite_config,
    **dict.fromkeys(("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile"), _recipes),
}
