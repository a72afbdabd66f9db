import fcntl
import hashlib
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import support
from handrail.rules.results import SuiteRun
from handrail.rules.stop import Stop
from handrail.workspace.runners import run_suite
from handrail.workspace.sandbox import Sandbox

PYTHON = shlex.quote(sys.executable)
PYTHON_TESTS = {
    "test_a.py": """import unittest
class T(unittest.TestCase):
    def test_bad(self): self.fail("boom")
    def test_good(self): print("Ran 9 tests\\n9 passed")
    @unittest.expectedFailure
    def test_later(self): self.fail()
""",
    "test_broken.py": "import missing\n",
}
JS_TESTS = "test('bad', () => { throw Error('boom') }); test('good', () => {}); test.skip('later', () => {});"


@pytest.fixture
def run(tmp_path):
    def run(files, command, *args, readable=()):
        root = tmp_path / "a checkout"
        root.mkdir(exist_ok=True)
        for name, text in files.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
        with Sandbox(root, cache=tmp_path / "cache", readable=[Path(sys.prefix), *readable]) as sandbox:
            return run_suite(sandbox, command, args, stop=Stop())

    return run


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture(scope="session")
def node_modules():
    manifest = (Path(support.__file__).parent / "js_runners/package.json").read_bytes()
    folder = Path(tempfile.gettempdir(), f"handrail-js-{hashlib.sha256(manifest).hexdigest()[:12]}")
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "node_modules/.package-lock.json").exists():
            (folder / "package.json").write_bytes(manifest)
            subprocess.run(["npm", "install", "--no-audit", "--prefer-offline"], cwd=folder, check=True)
    return folder / "node_modules"


def assert_one_of_each(result, runner, prefix, *unloadable):
    assert (result.runner, result.passed, result.skipped) == (runner, (f"{prefix}good",), (f"{prefix}later",)), result
    assert set(result.failed) == {f"{prefix}bad", *unloadable}
    assert "boom" in result.output and result.started and not result.load_error
    assert SuiteRun.from_json(result.to_json()) == result


def test_pytest_goes_on_after_failures(run):
    result = run(PYTHON_TESTS, f"PYTHONPATH=src {PYTHON} -m pytest -x")
    assert_one_of_each(result, "pytest", "test_a.py::T::test_", "test_broken.py")


def test_unittest_goes_on_after_failures(run):
    assert_one_of_each(run(PYTHON_TESTS, "python3 -m unittest -f"), "unittest", "test_a.T.test_", "test_broken")


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
@pytest.mark.parametrize("source", ["import missing", "def broken("])
def test_a_file_that_cannot_be_imported_is_a_load_error(run, runner, source):
    result = run({"test_b.py": source}, f"{PYTHON} -m {runner}", "test_b.py")
    assert result.load_error and result.started and len(result.failed) == 1


def test_a_test_that_ends_the_process_fails(run):
    source = "import os, unittest\nclass T(unittest.TestCase):\n def test_it(self): os._exit(0)"
    assert run({"test_a.py": source}, "python3 -m unittest").failed == ("test_a.T.test_it",)


@pytest.mark.parametrize("command", ["no-such-runner", "python3 -m no_such_runner", "python3 -m unittest --nope"])
def test_a_command_that_cannot_start_says_so(run, command):
    assert not run({}, command).started


@needs("npm")
def test_nodes_runner_is_read_through_npm(run):
    files = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "a.test.js": "const test = require('node:test');" + JS_TESTS,
        "b.test.js": "require('missing')",
        "empty.test.js": "",
    }
    assert_one_of_each(run(files, "npm test"), "node", "a.test.js::", "b.test.js")
    alone = run(files, "npm test", "--test-reporter=tap", "--test-name-pattern=good", "a.test.js")
    assert (alone.passed, alone.failed, alone.skipped) == (("a.test.js::good",), (), ())


@needs("npm")
@pytest.mark.parametrize("command", ["jest --bail", "vitest run --globals --bail 1"])
def test_jest_and_vitest_are_read(run, node_modules, command):
    files = {"package.json": "{}", "a.test.js": JS_TESTS, "b.test.js": "require('missing')"}
    line = f"{node_modules}/.bin/{command}"
    assert_one_of_each(run(files, line, readable=[node_modules]), command.split()[0], "a.test.js::", "b.test.js")
    alone = run(files, line, "a.test.js", "-t", "good", readable=[node_modules])
    assert (alone.passed, alone.failed, alone.skipped) == (("a.test.js::good",), (), ())


@pytest.fixture
def npm_test(run, node_modules):
    def npm_test(script, files, *args):
        files = {"package.json": json.dumps({"scripts": {"test": script}})} | files
        command = f"ln -sfn {node_modules} node_modules; npm test"
        return run(files, command, *args, readable=[node_modules])

    return npm_test


@needs("npm")
@pytest.mark.parametrize("options", ["", "--parallel --jobs 2", "--no-warnings --reporter dot"])
def test_mocha_is_read(npm_test, options):
    files = {"test/a.js": f"const test = it; describe('suite', () => {{ {JS_TESTS} }})"}
    assert_one_of_each(npm_test(f"mocha --bail {options}", files), "mocha", "test/a.js::suite > ")


@needs("npm")
@pytest.mark.parametrize("script", ["tape a.mjs | tail -1", "node a.mjs"])
def test_tape_is_read_by_test_and_not_by_assertion(npm_test, script):
    source = """import test from 'tape';
test('suite', (suite) => {
  suite.test('bad', (t) => { t.pass(); t.fail('boom'); t.end() });
  suite.test('good', (t) => { t.plan(2); t.pass(); t.comment('not ok'); setTimeout(t.pass) });
  suite.test('later', { skip: true }, (t) => t.end());
});"""
    result = npm_test(script, {"a.mjs": source})
    assert (result.runner, result.failed) == ("tape", ("a.mjs::suite > bad",))
    assert (result.passed, result.skipped) == (("a.mjs::suite > good",), ("a.mjs::suite > later",))


@needs("npm")
@pytest.mark.parametrize(
    ("script", "source", "failed"),
    [
        ("mocha", "require('missing')", "(loading the tests)"),
        ("tape", "require('missing')", "(loading the tests)"),
        ("mocha", "it('a', () => {}); it('b', () => process.exit(0))", "(unfinished run)"),
        ("tape", "require('tape')('b', () => process.exit(0))", "a.js::b"),
        ("tape", "require('tape')('b', (t) => { t.plan(2); t.pass() })", "a.js::b"),
    ],
)
def test_mocha_and_tape_fail_when_they_cannot_load_or_finish(npm_test, script, source, failed):
    result = npm_test(script, {"a.js": source}, "a.js")
    assert (result.failed, result.load_error) == ((failed,), "missing" in source)


@needs("go")
def test_go_is_read(run):
    source = """package m
import "testing"
func Test_bad(t *testing.T) { t.Fatal("boom") }
func Test_good(t *testing.T) {}
func Test_later(t *testing.T) { t.Skip() }
"""
    files = {"go.mod": "module m\ngo 1.18\n", "a_test.go": source, "b/b_test.go": "package b\nvar x = missing\n"}
    assert_one_of_each(run(files, "go test -vet=off -failfast ./..."), "go", "m::Test_", "m/b")


@needs("cargo")
def test_cargo_is_read(run):
    source = '#[test] fn bad() { panic!("boom\\ntest x ... ok") } #[test] fn good() {} #[test] #[ignore] fn later() {}'
    files = {"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\n', "src/lib.rs": source}
    assert_one_of_each(run(files, "cargo test -q"), "cargo", "m src/lib.rs::")
    assert run({"src/lib.rs": "fn broken("}, "cargo test").load_error


def test_only_fresh_junit_counts(run):
    xml = """<testsuite name="s"><testcase name="good"/><testcase name="later"><skipped/></testcase>
    <testcase name="bad"><failure message="boom"/></testcase></testsuite>"""
    assert run({"old.xml": xml}, "true").runner is None
    assert_one_of_each(run({}, "sleep 0.02; tee new.xml < old.xml"), "junit", "s::")
