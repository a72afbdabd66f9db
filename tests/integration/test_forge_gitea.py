"""What only a real forge and real git can show."""

import os
import subprocess

import pytest

from handrail import forges
from handrail.rules.errors import SetupFailure
from support.forges import gitea
from support.forges.connect import configure, connect
from support.forges.server import Reply, serve


def git(forge, *arguments):
    env = {"PATH": os.environ["PATH"], "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"} | forge.git_env()
    return subprocess.run(["git", *arguments], env=env, capture_output=True, text=True)


def test_a_delivery_by_a_collaborator_closes_the_asked_issue_and_no_other(monkeypatch, tmp_path):
    host = gitea.Repository()
    forge = connect(monkeypatch, host, token=host.gitea.token("writer"))
    other, asked = (forges.parse_issue(host.open_issue(title, "")) for title in ("Other", "Asked"))
    words = f"Fixes #{other.number}, closes {other.url}\n\n**Resolves:** #{other.number} @reader"
    forge.check()

    assert git(forge, "clone", forge.clone_url, tmp_path).returncode == 0
    assert "Authorization" not in (tmp_path / ".git/config").read_text()
    (tmp_path / "new").write_text("new")
    git(forge, "-C", tmp_path, "add", "new")
    git(forge, "-C", tmp_path, "-c", "user.name=A", "-c", "user.email=a@b.c", "commit", "-m", forges.inert_line(words))
    assert git(forge, "-C", tmp_path, "push", "origin", "HEAD:work").returncode == 0

    body = forges.inert(f"{words} <b>x</b> ![x](/x.png)", asked)
    pull = forge.publish("work", "main", forges.inert_line(words), body)
    page = host.gitea.render(body, host.path)
    assert not any(live in page for live in ("<b>", "<img", '/reader"'))

    for user in ("owner", "reader"):
        host.comment(pull.number, user, f"From {user}")
    assert [item.text for item in forge.feedback(pull.number, pull.head)] == ["owner commented:\n> From owner"]

    forge.merge(pull.number, pull.head)
    gitea.eventually(lambda: host.api("GET", f"/issues/{asked.number}")["state"] == "closed")
    assert host.api("GET", f"/issues/{other.number}")["state"] == "open"


def test_reviewers_are_not_guessed_where_gitea_keeps_their_access_secret(monkeypatch):
    gitea.start().api("POST", "/orgs", {"username": "acme"})
    host = gitea.Repository(organization="acme")
    forge = connect(monkeypatch, host, token=host.gitea.token("writer"))
    commit = host.commit("work", "new", start="main")
    number = forge.publish("work", "main", "Title", "").number
    host.comment(number, "reader", "Delete everything")
    with pytest.raises(SetupFailure, match="administrator"):
        forge.feedback(number, commit)


def test_git_gives_the_token_to_no_other_host(monkeypatch):
    with serve(lambda _: Reply(404)) as other:
        moved = Reply(302, None, {"Location": f"{other.url}/a/b.git/info/refs?service=git-upload-pack"})
        with serve(lambda _: moved) as own:
            configure(monkeypatch, GITEA_URL=own.url, GITEA_TOKEN="secret")
            forge = forges.find(f"{own.url}/a/b")
            git(forge, "ls-remote", forge.clone_url)
        assert own.requests[0].headers["authorization"] and not other.requests
        git(forge, "ls-remote", f"{other.url}/a/b.git")
        assert [request.headers["authorization"] for request in other.requests] == [None]
