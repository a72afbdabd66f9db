"""What reaches the user's repository and remotes, and what never does."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from handrail.rules.errors import Failure
from handrail.rules.stop import Stop, Stopped
from handrail.workspace.git import Clone, Source
from support.repos import commit, files, git, repository, write


@pytest.fixture
def work(tmp_path):
    repo = repository(tmp_path / "repo", {"a": "1\n", "b": "1\n", ".gitignore": "*.env\n"})
    clone, source = Clone(tmp_path / "clone.git"), Source(str(repo))
    base = clone.fetch(source, "main")
    done = clone.commit_files(base, {"a": b"2\n", "new/c": b"2\n", "x.env": b"2\n"}, "Work")
    return SimpleNamespace(
        repo=repo,
        clone=clone,
        source=source,
        base=base,
        done=done,
        land=lambda: clone.land(source, done, "main", expect=base),
    )


def everything(repo):
    paths = (path for path in repo.rglob("*") if not path.is_dir() and "objects" not in path.parts)
    return {str(path.relative_to(repo)): path.read_bytes() for path in paths}


def script(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return str(path)


def test_push_changes_one_branch_and_only_from_where_it_is_expected(work):
    before = everything(work.repo)
    for _ in range(2):
        work.clone.push(work.source, work.done, "handrail/x", expect=None)
    after = everything(work.repo)
    assert {name for name in after if after[name] != before.get(name)} == {
        ".git/refs/heads/handrail/x",
        ".git/logs/refs/heads/handrail/x",
    }
    with pytest.raises(Failure, match="left alone"):
        work.clone.push(work.source, work.base, "handrail/x", expect=None)
    with pytest.raises(Failure, match="checked out"):
        work.clone.push(work.source, work.done, "main", expect=work.base)
    assert everything(work.repo) == after


def test_landing_keeps_unrelated_work_and_the_users_line_ends(work):
    git(work.repo, "config", "core.autocrlf", "true")
    write(work.repo, {"b": "staged\n"})
    git(work.repo, "add", "b")
    write(work.repo, {"b": "edited\n", "new/mine": ""})
    os.utime(work.repo / "a", (1, 1))
    work.land()
    work.land()
    assert git(work.repo, "rev-parse", "HEAD") == work.done
    assert (work.repo / "a").read_bytes() == b"2\r\n"
    assert git(work.repo, "status", "--porcelain") == "MM b\n?? new/mine"


@pytest.mark.parametrize(
    ("path", "said"),
    [
        *((path, f": {path}. Nothing") for path in ("a", "new/c", "new", "x.env", "x.env/inner")),
        (".git/MERGE_HEAD", "merge is under way"),
        (".git/rebase-merge/head-name", "rebase of main"),
        (".git/index.lock", "index.lock exists"),
        (".git/refs/heads/main.lock", "main.lock exists"),
    ],
)
def test_landing_changes_nothing_when_something_is_in_the_way(work, path, said):
    write(work.repo, {path: "refs/heads/main\n"})
    before = everything(work.repo)
    with pytest.raises(Failure, match=said):
        work.land()
    assert everything(work.repo) == before


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_landing_keeps_an_edit_that_git_was_told_to_overlook(work, flag):
    git(work.repo, "update-index", flag, "a")
    write(work.repo, {"a": "local setting\n"})
    before = everything(work.repo)
    with pytest.raises(Failure, match=r"'a'.*Commit, stash"):
        work.land()
    assert everything(work.repo) == before


def test_landing_never_drops_the_users_commits(work):
    newer = commit(work.repo, {"b": "3\n"})
    with pytest.raises(Failure, match="left alone"):
        work.land()
    with pytest.raises(Failure, match="lacks commits"):
        work.clone.land(work.source, work.done, "main", expect=work.clone.fetch(work.source, "main"))
    assert git(work.repo, "rev-parse", "main") == newer


def test_files_follow_only_where_the_branch_is_checked_out(work, tmp_path):
    git(work.repo, "checkout", "-qb", "other")
    git(work.repo, "worktree", "add", "-q", tmp_path / "linked", "main")
    work.land()
    assert ((work.repo / "a").read_text(), (tmp_path / "linked/a").read_text()) == ("1\n", "2\n")
    assert git(tmp_path / "linked", "status", "--porcelain") == ""


def test_no_hook_filter_or_driver_runs_anywhere(tmp_path, monkeypatch):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
    repo = repository(tmp_path / "repo", {".gitattributes": "* filter=a=b diff=x merge=x", "a": "1\n", "big": pointer})
    telltale = script(tmp_path / "telltale", f"touch {tmp_path}/ran")
    for hook in ("reference-transaction", "post-index-change", "post-checkout", "post-merge", "pre-receive"):
        script(repo / ".git/hooks" / hook, telltale)
    keys = ["filter.a=b.clean", "filter.a=b.smudge", "filter.a=b.process", "diff.x.textconv", "diff.external"]
    for key in [*keys, "merge.x.driver", "core.fsmonitor", "gpg.program"]:
        git(repo, "config", key, telltale)
    git(repo, "config", "filter.a=b.required", "true")
    git(repo, "config", "--file", tmp_path / "global", "core.hooksPath", repo / ".git/hooks")
    git(repo, "config", "--file", tmp_path / "global", "filter.a=b.smudge", telltale)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    os.utime(repo / "a", (1, 1))

    clone, source = Clone(tmp_path / "clone.git"), Source(str(repo))
    assert source.left_out() is None
    base = clone.fetch(source, "main")
    checkout = clone.checkout(tmp_path / "work", base)
    write(checkout.path, {"a": "2\n", ".git": f"gitdir: {repo}/.git"})
    done = checkout.snapshot(base, "Work")
    assert checkout.rebase(done, clone.commit_files(base, {"a": b"3\n"}, "Other")) == ["a"]
    assert "+2" in clone.diff(base, done)
    clone.push(Source(repo.as_uri()), done, "handrail/x", expect=None)
    clone.land(source, done, "main", expect=base)
    assert (repo / "a").read_text() == "2\n"
    assert (checkout.path / "big").read_text() == pointer
    assert not (tmp_path / "ran").exists()


def test_a_remote_is_read_and_moved_only_from_where_it_is_expected(tmp_path):
    remote = repository(tmp_path / "remote.git", None, "--bare", "--initial-branch=trunk")
    ssh = script(tmp_path / "ssh", 'for last; do :; done; exec sh -c "$last"')
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.sshCommand", "GIT_CONFIG_VALUE_0": ssh}
    clone, source = Clone(tmp_path / "clone.git"), Source(f"git@forge.invalid:{remote}", env | {"GIT_SSH_COMMAND": ssh})
    assert (source.default_branch(), clone.fetch(source, "trunk")) == ("trunk", None)
    first = clone.commit_files(clone.empty_root(), {"a": b"1"}, "First")
    second = clone.commit_files(first, {"a": b"2"}, "Second")
    for _ in range(2):
        clone.push(source, first, "trunk", expect=None)
    with pytest.raises(Failure, match="left alone"):
        clone.push(source, second, "trunk", expect=None)
    script(remote / "hooks/pre-receive", "echo protected >&2; exit 1")
    with pytest.raises(Failure, match="protected"):
        clone.land(source, second, "trunk", expect=first)
    (remote / "hooks/pre-receive").unlink()
    clone.land(source, second, "trunk", expect=first)
    assert files(remote) == {"a": "2"}
    assert (source.default_branch(), Clone(tmp_path / "other.git").fetch(source, "trunk")) == ("trunk", second)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_ASKPASS", "")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener


def test_a_refused_login_says_what_to_do_and_shows_no_secret(server, tmp_path):
    source = Source(f"http://me:hunter2@127.0.0.1:{server.getsockname()[1]}/a.git")
    with ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(Clone(tmp_path / "clone.git").fetch, source, "main")
        with server.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        with pytest.raises(Failure, match="Set the forge's token") as failed:
            fetching.result()
    assert "hunter2" not in f"{failed.value} {source}"


def test_a_silent_remote_can_be_stopped(server, tmp_path):
    source, stop = Source(f"http://127.0.0.1:{server.getsockname()[1]}/a.git"), Stop()
    with ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(Clone(tmp_path / "clone.git").fetch, source, "main", stop=stop)
        with server.accept()[0], pytest.raises(Stopped):
            stop.set()
            fetching.result()
