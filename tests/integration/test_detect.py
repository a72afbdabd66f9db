import pytest

from handrail.workspace.detect import detect


@pytest.mark.parametrize(
    ("files", "test", "setup"),
    [
        ({"test_a.py": "import unittest"}, "python3 -m unittest", None),
        ({"pyproject.toml": "\ufeff[project]\r\n", "test_a.py": "def test_a(): ..."}, "python3 -m pytest", "-e ."),
        ({"uv.lock": "", "conftest.py": ""}, "python3 -m pytest", "uv sync"),
        ({"poetry.lock": "", "pyproject.toml": "[broken"}, "python3 -m unittest", "poetry install"),
        ({"package.json": '{"scripts": {"test": "jest"}}'}, "npm test", "--no-package-lock"),
        ({"package.json": "[", "yarn.lock": ""}, None, "yarn install"),
        ({"go.mod": "module m"}, "go test ./...", None),
        ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo test", "cargo fetch"),
        ({}, None, None),
    ],
)
def test_commands_follow_the_manifests(files, test, setup):
    found = detect(list(files), lambda path: files[path].encode())
    assert found.test == test
    assert setup in found.setup if setup else found.setup is None


def test_requirements_for_tests_are_preferred_to_those_for_development():
    files = ["requirements/dev.txt", "requirements/tests.txt", "test_a.py"]

    assert "-r requirements/dev.txt" in detect(files[::2], lambda _: b"").setup
    setup = detect(files, lambda _: b"").setup
    assert "-r requirements/tests.txt" in setup and "dev.txt" not in setup
