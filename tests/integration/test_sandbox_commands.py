import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.rules.errors import Refusal, SetupFailure
from handrail.rules.stop import Stop, Stopped
from handrail.workspace.sandbox import CommandResult, kind
from support.sandboxes import EVERY_KIND, bench, eventually, put, run, running, sleeper

__all__ = ["bench"]


@EVERY_KIND
def test_each_command_gets_a_fresh_shell_at_the_root(bench):
    sandbox = bench.open()
    first = run(sandbox, 'echo "$A"; echo err >&2; cd /; export B=1; exit 3', env={"A": "it's $x\n"})
    assert first == CommandResult(3, "it's $x\n\nerr\n", False)
    assert run(sandbox, 'echo "$PWD[$A$B]"').output == f"{bench.root}[]\n"
    assert run(sandbox, "kill -TERM $$").exit_code == 143
    assert run(sandbox, "if then").exit_code == 2
    assert run(sandbox, f"wc -c <<'END'\n{'x' * 200_000}\nEND").output.strip() == "200001"


def test_nothing_waits_for_input_an_editor_or_a_pager(bench):
    commit = "git init -q . && git -c user.name=a -c user.email=a@example.com commit --allow-empty"
    result = run(bench.open(), f"cat; read line; yes | head -1; {commit}")
    assert (result.exit_code, result.output[:2]) == (1, "y\n")
    assert "Broken pipe" not in result.output


@EVERY_KIND
def test_a_time_out_kills_that_commands_children_and_no_others(bench):
    sandbox, earlier, child = bench.open(), sleeper(), sleeper()
    assert run(sandbox, f"{earlier} & echo done") == CommandResult(0, "done\n", False)
    result = run(sandbox, f"echo so far; {child} & (setsid {child} &); env -i setsid {child} & {child}", timeout=0.5)
    assert result == CommandResult(None, "so far\n", True)
    assert eventually(lambda: not running(child))
    assert running(earlier) == 1


@EVERY_KIND
@pytest.mark.parametrize("how", ["stop", "close"])
def test_another_thread_can_end_a_command(bench, how):
    sandbox, stop, child = bench.open(), Stop(), sleeper()
    with ThreadPoolExecutor() as pool:
        result = pool.submit(sandbox.run, child, timeout=60, stop=stop)
        assert eventually(lambda: running(child))
        stop.set() if how == "stop" else sandbox.close()
        assert isinstance(result.exception(), Stopped)
    assert eventually(lambda: not running(child))
    if how == "stop":
        assert run(sandbox, "echo next").output == "next\n"


@EVERY_KIND
def test_background_children_live_until_close(bench):
    sandbox, child = bench.open(), sleeper()
    run(sandbox, f"(until [ -e go ]; do sleep 0.01; done; seq 100000 && exec env -i setsid {child}) &")
    assert run(sandbox, "touch go").output == ""
    assert eventually(lambda: running(child))
    assert run(sandbox, "mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a").output == ""
    sandbox.close()
    assert not running(child)
    assert not sandbox.temp.exists()


@EVERY_KIND
def test_everything_dies_with_a_killed_worker(bench):
    child = sleeper()
    script = f"""
import sys, pathlib
from handrail.rules.stop import Stop
from handrail.workspace.sandbox import Sandbox
root, cache = map(pathlib.Path, sys.argv[1:])
Sandbox(root, cache=cache).run("(setsid {child} &); {child}", timeout=60, stop=Stop())
"""
    env = os.environ | {"TMPDIR": str(bench.user)}
    with subprocess.Popen([sys.executable, "-c", script, bench.root, bench.cache], env=env) as worker:
        started = eventually(lambda: running(child) == 2)
        worker.kill()
    assert started
    assert eventually(lambda: not running(child))


def test_a_sandbox_outlives_the_thread_that_made_it(bench):
    made, child = [], sleeper()
    thread = threading.Thread(target=lambda: (made.append(bench.open()), run(made[0], f"{child} &")))
    thread.start()
    thread.join()
    assert run(made[0], "sleep 0.1").exit_code == 0
    assert eventually(lambda: running(child))


@EVERY_KIND
@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_the_next_command_works_after_one_that_kills_the_server(bench, signal):
    sandbox = bench.open()
    assert not run(sandbox, f"echo kept > $TMPDIR/note; kill -{signal} $PPID; sleep 0.1").timed_out
    assert run(sandbox, "cat $TMPDIR/note").output == "kept\n"


@EVERY_KIND
def test_the_next_command_works_after_one_that_kills_the_shell_that_waits_for_it(bench):
    sandbox = bench.open()
    siblings = 'grep -ls "^PPid:.$PPID$" /proc/[0-9]*/status | cut -d/ -f3 | grep -vx $$'
    for _ in range(15):  # the shell is sometimes dead by the next command, and sometimes dying
        assert run(sandbox, f"until next=$({siblings}); do :; done; kill -KILL $next").exit_code == 0
        assert run(sandbox, "echo again") == CommandResult(0, "again\n", False)


def test_a_flood_keeps_its_head_its_tail_and_its_size(bench):
    sandbox = bench.open()
    output = run(sandbox, "echo first; head -c 100000000 /dev/zero; printf '\\xff last'").output
    assert output.startswith("first\n") and output.endswith("\ufffd last") and "100,000,012 bytes" in output
    assert len(output) <= 29_000 and "\0" not in output
    assert run(sandbox, "printf '😀%.0s' {1..200}", limit=200).output == "😀" * 200
    assert len(run(sandbox, "printf '😀%.0s' {1..201}", limit=200).output) <= 200


def test_a_command_with_a_nul_is_refused(bench):
    with pytest.raises(Refusal, match="NUL"):
        run(bench.open(), "echo a\0b")


def test_no_stale_bytecode_survives_an_edit_of_the_same_size(bench):
    sandbox, python = bench.open(), os.path.realpath(sys.executable)
    put(bench.root / "m.py", "print(1)")
    use = f"touch -d @1000 m.py; {python} -S -c 'import m'"
    assert run(sandbox, f"{use}; echo -n 'print(2)' > m.py; {use}; {python} -S -m py_compile m.py").output == "1\n2\n"
    sandbox.edit_file("m.py", "2", "3")
    assert run(sandbox, use).output == "3\n"


@pytest.mark.parametrize("value", ["docker", "landlock" if sys.platform == "darwin" else "seatbelt"])
def test_a_sandbox_that_cannot_be_had_names_the_variable(bench, monkeypatch, value):
    monkeypatch.setenv("HANDRAIL_SANDBOX", value)
    with pytest.raises(SetupFailure, match="HANDRAIL_SANDBOX"):
        kind()
    with pytest.raises(SetupFailure, match="HANDRAIL_SANDBOX"):
        run(bench.open(), "true")


def test_a_sandbox_that_confines_nothing_fails_its_probe(bench):
    fake = put(bench.user / "bin/sandbox-exec", '#!/bin/sh\nshift 2\nexec "$@"\n', 0o755)
    env = os.environ | {"PATH": f"{fake.parent}:{os.environ['PATH']}"}
    script = "from handrail.workspace.sandbox import survey; print(survey()['seatbelt'])"
    said = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=True)
    assert said.stdout == "it does not block a read\n"
