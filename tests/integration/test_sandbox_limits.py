import os
import subprocess
import sys

import pytest

from handrail.rules.errors import SetupFailure
from support.sandboxes import CONFINING, EVERY_KIND, bench, put, run

__all__ = ["bench"]


@CONFINING
@pytest.mark.parametrize("network", [False, True])
def test_only_the_worktree_the_cache_and_temp_are_open(bench, network):
    secrets = [put(path, "secret") for path in (bench.user / ".ssh/key", bench.home / "db", bench.root.parent / "2/a")]
    sandbox = bench.open()
    tries = "".join(f"cat '{path}'; echo x > '{path}'; rm -f '{path}'; " for path in secrets)
    assert "secret" not in run(sandbox, tries, network=network).output
    assert [path.read_text() for path in secrets] == ["secret"] * 3
    assert run(sandbox, f"touch a ~/b $TMPDIR/c {bench.cache}/d", network=network).exit_code == 0
    assert (sandbox.temp / "c").exists() and (bench.cache / "d").exists()
    assert run(sandbox, "grep CapEff /proc/self/status", network=network).output.split()[1] == "0" * 16


@CONFINING
def test_history_can_be_read_and_not_written(bench):
    clone, origin = bench.home / "clone.git", put(bench.user / "project/a", "one\n").parent
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "First"], ["clone", "--bare", ".", clone]):
        subprocess.run([*git, *step], cwd=origin, check=True, capture_output=True)
    subprocess.run([*git, "worktree", "add", bench.root], cwd=clone, check=True, capture_output=True)
    sandbox = bench.open(readable=[clone])
    result = run(sandbox, "echo two > a; git log --format=%s && git status --short && git diff | tail -1")
    assert result.output == "First\n M a\n+two\n"
    assert run(sandbox, "git branch other").exit_code != 0
    if bench.kind == "bubblewrap":
        assert run(sandbox, "echo x > .git || rm .git || mv .git other").exit_code != 0


@EVERY_KIND
def test_keys_and_tokens_stay_outside_even_if_config_names_them(bench, monkeypatch):
    given = {"OPENAI_API_KEY": "secret-one", "GITHUB_TOKEN": "secret-two", "COPY": "x secret-two", "OTHER": "secret-3"}
    for name, value in (given | {"WANTED": "yes"}).items():
        monkeypatch.setenv(name, value)
    sandbox = bench.open(variables=("OPENAI_API_KEY", "GITHUB_TOKEN", "COPY", "WANTED", "SET=a=b", "UNSET"))
    output = run(sandbox, "env", limit=10**6).output
    assert "secret-" not in output and "WANTED=yes\n" in output and "SET=a=b\n" in output


@CONFINING
def test_other_processes_keep_their_environment_to_themselves(bench):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"KEY": "secret"}) as other:
        assert "secret" not in run(bench.open(), f"cat /proc/{other.pid}/environ").output


@CONFINING
def test_toolchains_in_the_home_folder_work_without_what_lies_beside_them(bench, monkeypatch):
    user = bench.user
    for prefix, name in ((".cargo", "one"), (".nvm/versions/v1", "two"), (".local/share/uv/tools/three", "three")):
        put(user / prefix / "lib/word", f"{name}\n")
        put(user / prefix / "bin" / name, '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/word"\n', 0o755)
    names = ".cargo/credentials.toml", ".nvm/versions/v1/etc/npmrc", ".local/share/keyrings/a", ".local/bin/.env", "a"
    secrets = " ".join(str(put(user / name, "secret")) for name in names)
    (user / ".nvm/current").symlink_to("versions/v1")
    (user / ".local/bin/three").symlink_to(user / ".local/share/uv/tools/three/bin/three")
    entries = [user / ".cargo/bin", user / ".nvm/current/bin", user / ".local/bin", user, "."]
    monkeypatch.setenv("PATH", ":".join(map(str, [*entries, os.environ["PATH"]])))
    sandbox = bench.open()
    assert run(sandbox, "one; two; three").output == "one\ntwo\nthree\n"
    assert "secret" not in run(sandbox, f"cat {secrets}").output
    assert run(sandbox, f"touch {user}/.cargo/bin/new").exit_code != 0


@EVERY_KIND
def test_the_projects_programs_come_first_and_handrails_venv_not_at_all(bench, monkeypatch):
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PYTHONPATH", sys.prefix)
    path, *others = run(bench.open(), 'echo "$PATH"; echo "$VIRTUAL_ENV$PYTHONPATH"').output.splitlines()
    assert path.split(":")[:2] == [f"{bench.root}/.venv/bin", f"{bench.root}/node_modules/.bin"]
    assert others == [""]
    assert sys.prefix == sys.base_prefix or f"{sys.prefix}/bin" not in path.split(":")


@CONFINING
def test_configured_paths_are_readable_but_never_open_handrails_home(bench):
    data, database = put(bench.user / "data/a", "data\n"), put(bench.home / "db", "secret")
    sandbox = bench.open(paths=("~", str(database)))
    output = run(sandbox, f"cat {data} {database}; echo x > {data}; echo ok > a; cat a").output
    assert output.startswith("data\n") and output.endswith("ok\n") and "secret" not in output
    assert data.read_text() == "data\n"


@pytest.mark.parametrize(
    "extra",
    [
        {"paths": ("relative",)},
        {"paths": ("/no/such/folder",)},
        {"variables": ("A B=1",)},
        {"hosts": ("http://localhost:5000",)},
        {"hosts": ("localhost:port",)},
        {"hosts": ("localhost",)},
    ],
)
def test_a_bad_extra_names_config_toml(bench, extra):
    with pytest.raises(SetupFailure, match=r"config\.toml"):
        run(bench.open(**extra), "true")
