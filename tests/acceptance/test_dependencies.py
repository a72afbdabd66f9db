"""A task adds a dependency with nobody there, from a registry of the test's own on loopback."""

import json
from collections import Counter

import pytest

from support.model import call, together
from support.packages import need, npm_registry, python_index
from support.replies import case, file, report, small_project, write
from support.repos import files, repository
from support.sandboxes import bench, put

__all__ = ["bench"]
USES_TINY = write(hello="import tiny\n\ndef hello():\n    return tiny.WORD\n", test_hello=case("hello"))


@pytest.fixture
def registry(bench):
    """Named in the user's own settings, which is all that opens it to the sandbox."""
    if bench.kind == "none":
        pytest.skip("no sandbox works here")
    server = bench.serve(served := python_index())
    url = f"http://localhost:{server.server_port}/"
    served |= npm_registry(url, "tiny")
    put(bench.user / ".config/pip/pip.conf", f"[global]\nindex-url = {url}simple\n")
    put(bench.user / ".config/uv/uv.toml", f'[[index]]\nurl = "{url}simple"\ndefault = true\n')
    put(bench.user / ".npmrc", f"registry={url}\n")
    return server


def deliver(shop, registry, repo, edits, tries, done):
    """The delivered files. The developer tries its work in its own worktree, and the gates in theirs."""
    before_gates = Counter()

    def downloads():
        return Counter(path for method, path, _ in registry.seen if method == "GET" and path.endswith((".whl", ".tgz")))

    def hand_in(_request):
        before_gates.update(downloads())
        return done

    round = shop.fix(repo, test=None, dev=[together(*edits, call("run", command=tries)), hand_in])
    assert (round["status"], round["tasks"][0]["corrections"]) == ("delivered", 0), round
    assert [criterion["status"] for criterion in round["criteria"]] == ["proven"]
    assert "it says hello" in shop.told()[-1]
    assert before_gates and downloads() == before_gates
    return files(repo, round["branch"])


def deliver_python(shop, registry, repo, manifest):
    tries = """python -c 'import hello; print("it says", hello.hello())'"""
    return deliver(shop, registry, repo, [manifest, USES_TINY], tries, report("hello"))


def test_a_task_adds_a_dependency_with_pip(registry, shop):
    repo = small_project(shop.folder / "repo")
    delivered = deliver_python(shop, registry, repo, file("requirements.txt", "tiny\n"))
    assert delivered.keys() - files(repo, "main").keys() == {"requirements.txt", "hello.py", "test_hello.py"}


def test_a_task_adds_a_dependency_with_uv_and_the_lock_file_follows(registry, shop):
    need("uv")
    manifest = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n'
    lock = 'version = 1\nrequires-python = ">=3.8"\n\n[[package]]\nname = "app"\nversion = "1"\n'
    project = {"pyproject.toml": manifest, "uv.lock": lock + 'source = { virtual = "." }\n'}
    repo = small_project(shop.folder / "repo", project)
    delivered = deliver_python(shop, registry, repo, file("pyproject.toml", manifest + 'dependencies = ["tiny"]\n'))
    assert "tiny-1.0-py3-none-any.whl" in str(delivered["uv.lock"])


def test_a_task_adds_a_dependency_with_npm_and_the_lock_file_follows(registry, shop):
    need("npm")
    package, test = {"name": "app", "scripts": {"test": "node --test"}}, "require('node:test')"
    project = {
        "package.json": json.dumps(package),
        "package-lock.json": json.dumps({"name": "app", "lockfileVersion": 3, "packages": {"": {"name": "app"}}}),
        "kept.test.js": f"{test}('kept', () => {{}})",
    }
    repo = repository(shop.folder / "repo", project)
    edits = [
        file("package.json", json.dumps(package | {"dependencies": {"tiny": "1.0.0"}})),
        file("hello.js", "module.exports = () => require('tiny').WORD"),
        file("hello.test.js", f"{test}('hello', () => require('assert').equal(require('./hello')(), 'hello'))"),
    ]
    proof = {"criterion": "S1.1", "args": ["hello.test.js"], "files": ["hello.test.js"]}
    done = call("report_done", summary="Adds hello().", proofs=[proof])
    delivered = deliver(shop, registry, repo, edits, """node -p '"it says " + require("./hello")()'""", done)
    assert delivered.keys() - project.keys() == {"hello.js", "hello.test.js"}
    assert "tiny.tgz" in str(delivered["package-lock.json"])
