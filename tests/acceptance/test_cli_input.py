import os
import socket
import subprocess
import sys

import pytest

from support import repos
from support.cli import handrail, workplace
from support.model import call, error, say
from support.product import COMMAND
from support.replies import small_project


@pytest.fixture
def model(tmp_path):
    with workplace(tmp_path, lambda _: say("Who is it for?")) as scripted:
        yield scripted


def refused(result, *words):
    assert (result.status, result.out, len(result.err.splitlines())) == (2, "", 1), result
    return all(word in result.err for word in words)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", " \n"], "empty"),
        (["run", "-"], "empty"),
        (["run", "@missing.md"], "missing.md"),
        (["run", "@."], "directory"),
        (["run", "@/dev/zero"], "1 MB"),
        (["run", "A", "--budget", "-1"], "budget"),
        (["run", "A", "--budget", "nan"], "budget"),
        (["run", "A", "--budget", "much"], "--budget"),
        (["run", "A", "--max-parallel", "0"], "agents"),
        (["run", "A", "--pace", "fast"], "guided"),
        (["run", "A", "--model", "nonsense"], "provider:model"),
        (["run", "A", "--allow", "merge_protected"], "always takes a person"),
        (["run", "A", "--publish"], "origin"),
        (["run", "https://forge.invalid/acme/app/issues/1"], "GITEA_URL"),
        (["fix", "A", "--repo", "nowhere"], "no git repository"),
        (["fix"], "REQUEST"),
        (["status"], "no round yet"),
        (["resume"], "no round yet"),
        (["approve", "act_1"], "no round yet"),
        (["approve", "hnd_1", "--always"], "no action"),
        (["frobnicate"], "frobnicate"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(model, tmp_path, words, said):
    assert refused(handrail(*words, "--json"), said)
    assert not list(tmp_path.iterdir()) and not model.requests


@pytest.mark.parametrize(
    ("variable", "value"),
    [("HANDRAIL_SANDBOX", "chroot"), ("HANDRAIL_HOME", "/dev/null/home"), ("HANDRAIL_DATABASE_URL", "mysql://x")],
)
def test_a_bad_setting_is_named(model, tmp_path, variable, value):
    os.environ[variable] = value
    assert refused(handrail("run", "A greeter"), variable)
    assert not list(tmp_path.iterdir())


def test_with_no_model_it_says_what_to_set(model):
    del os.environ["HANDRAIL_MODEL"], os.environ["OPENAI_API_KEY"]
    assert refused(handrail("run", "A greeter"), "HANDRAIL_MODEL", "ANTHROPIC_API_KEY")


def test_a_file_that_is_not_utf8_is_refused(model, tmp_path):
    (tmp_path / "idea.txt").write_text("A greeter", encoding="utf-16")
    assert refused(handrail("run", "@idea.txt"), "Save it as UTF-8")


@pytest.mark.parametrize("given", ["@my idea.txt", "-"])
def test_a_request_is_read_as_people_save_it(model, tmp_path, given):
    saved = "\ufeffA café\r\nwith a menu\r\n".encode()
    (tmp_path / "my idea.txt").write_bytes(saved)
    assert handrail("run", given, "--json", stdin=saved).json["title"] == "A café"
    assert any("A café\nwith a menu" in message["content"] for message in model.requests[0]["messages"])


def test_it_says_what_work_does_not_start_from(model, tmp_path):
    repo = small_project(tmp_path / "app")
    repos.git(repo, "checkout", "--detach")
    (repo / "draft.py").touch()
    said = handrail("run", "A greeter", "--repo", repo).err
    assert "HEAD is detached" in said and "draft.py" in said


def test_an_unknown_id_is_refused(model):
    assert handrail("inbox", "--json").json == {"items": []}
    for words in (["status"], ["log"], ["cancel"], ["approve"], ["deny"], ["instructions", "--revert"]):
        assert refused(handrail(*words, "nope"), "nope")


def test_doctor_tries_the_model_and_keeps_tokens_to_itself(tmp_path):
    replies = [call("echo", word="ready"), error(401)]
    with workplace(tmp_path, lambda _: replies.pop(0)):
        os.environ["GITHUB_TOKEN"] = "token-marker"
        healthy, locked_out = handrail("doctor"), handrail("doctor", "--json")
    assert healthy.status == 0 and "private loopback" in healthy.out
    assert "GITHUB_TOKEN" in healthy.out and "token-marker" not in healthy.out
    [failed] = [check for check in locked_out.json["checks"] if check["status"] == "fail"]
    assert locked_out.status == 2 and "OPENAI_API_KEY" in failed["detail"]


@pytest.mark.parametrize(
    ("commands", "unwanted"),
    [("--help", {"sqlalchemy", "rich", "pydantic"}), ("inbox status", {"dbos", "rich", "pydantic_ai"})],
)
def test_looking_loads_no_heavy_library(model, commands, unwanted):
    handrail("run", "A greeter")
    code = (
        "import sys; from handrail.cli.app import invoke\n"
        "assert not any(invoke([word]) for word in sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code, *commands.split()], capture_output=True, text=True, check=True)
    assert not unwanted & set(done.stderr.split())


def test_a_message_leaves_in_one_write_even_unbuffered(model):
    """A second write would fail, and end the command, once a reader like `head -1` has gone."""
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    with ours, theirs:
        subprocess.run([COMMAND, "token"], stdout=theirs, env=os.environ | {"PYTHONUNBUFFERED": "1"}, check=True)
        assert ours.recv(4096).endswith(b"\n")
