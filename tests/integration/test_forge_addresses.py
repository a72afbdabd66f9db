import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from handrail import forges
from handrail.rules.errors import Refusal, SetupFailure
from support.forges.connect import configure


@pytest.fixture(autouse=True)
def sites(monkeypatch):
    configure(monkeypatch, GITEA_URL="https://git.example:3000/tea/", GITHUB_TOKEN="secret")


@pytest.mark.parametrize(
    ("remote", "clone_url"),
    [
        ("https://github.com/acme/app", "https://github.com/acme/app.git"),
        ("https://me:pw@GitHub.com:443/acme/app.js.git/", "https://github.com/acme/app.js.git"),
        ("git@github.com:acme/app.git", "https://github.com/acme/app.git"),
        ("ssh://git@ssh.github.com:443/acme/app.git", "https://github.com/acme/app.git"),
        ("git@gitlab.com:a/b/c/app.git", "https://gitlab.com/a/b/c/app.git"),
        ("https://git.example:3000/tea/acme/app", "https://git.example:3000/tea/acme/app.git"),
        ("ssh://git@git.example:2222/acme/app.git", "https://git.example:3000/tea/acme/app.git"),
    ],
)
def test_each_spelling_of_a_remote_finds_its_forge(remote, clone_url):
    assert forges.find(remote).clone_url == clone_url


@pytest.mark.parametrize(
    "remote",
    [
        "/home/me/github.com/acme/app",
        "file:///acme/app",
        "https://github.com.other.example/acme/app",
        "https://github.com@other.example/acme/app",
        "https://github.com:8443/acme/app",
        "https://github.com/acme",
        "https://github.com/acme/..",
        "https://github.com/acme/app/pull/1",
        "https://git.example/tea/acme/app",
        "https://git.example:3000/teapot/acme/app",
        "https://[broken/acme/app",
    ],
)
def test_any_other_remote_has_no_forge(remote):
    assert forges.find(remote) is None


def test_an_enterprise_token_stays_away_from_the_public_site(monkeypatch):
    monkeypatch.setenv("GITHUB_URL", "https://code.example")
    assert forges.find("https://code.example/acme/app").has_token
    public = forges.find("https://github.com/acme/app")
    assert not public.has_token and public.git_env() == {}
    with pytest.raises(SetupFailure, match="GITHUB_URL"):
        public.check()


@pytest.mark.parametrize(("name", "value"), [("GITLAB_URL", "code.example"), ("GITHUB_TOKEN", "sec\nret")])
def test_a_malformed_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupFailure, match=name):
        forges.find("https://github.com/acme/app")


@pytest.mark.parametrize(
    ("text", "repository", "url"),
    [
        (" https://me:pw@github.com/a/b/issues/12/?x=1#issuecomment-3\n", "https://github.com/a/b", "/issues/12"),
        ("https://gitlab.com/a/b/c/-/issues/12", "https://gitlab.com/a/b/c", "/-/issues/12"),
        ("https://gitlab.com/a/b/-/work_items/12", "https://gitlab.com/a/b", "/-/issues/12"),
        ("https://git.example:3000/tea/a/issues/issues/12", "https://git.example:3000/tea/a/issues", "/issues/12"),
    ],
)
def test_an_issue_url_names_its_repository(text, repository, url):
    assert forges.parse_issue(text) == forges.IssueRef(f"{repository}.git", 12, repository + url)


@pytest.mark.parametrize("text", ["", "See https://github.com/a/b/issues/1", "https://github.com/a/b", "issues/1"])
def test_other_text_is_no_issue(text):
    assert forges.parse_issue(text) is None


def test_an_issue_on_an_unknown_host_names_the_variable():
    with pytest.raises(Refusal, match=r"Set GITLAB_URL .* https://code.example,") as caught:
        forges.parse_issue("https://me:secret@code.example/a/b/-/issues/1")
    assert caught.value.code == "invalid" and "secret" not in caught.value.detail


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["https://", "git@", "github.com", "x.example", "a", "..", *":/@#?[]\\ \n"])))
def test_a_token_is_only_ever_meant_for_its_own_site(parts):
    forge = forges.find("".join(parts) + "/a/b")
    assert forge is None or forge.git_env()["GIT_CONFIG_KEY_1"] == "http.https://github.com/.extraHeader"


def test_importing_loads_no_heavy_library():
    code = "import sys, handrail.forges; sys.exit(bool({'httpx', 'markdown_it'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
