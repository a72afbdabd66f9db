"""What each agent is first sent, as snapshots. After a deliberate change: UPDATE_SNAPSHOTS=1 pytest -k prompts."""

import json
import os
from pathlib import Path

import pytest

from support.cli import workplace
from support.inprocess import Shop
from support.model import call, script, together
from support.replies import build, case, function, report, small_project, stories, team

SNAPSHOTS = Path(__file__).with_name("prompts")
GUIDE = {"AGENTS.md": "Keep functions short.\n"}


def as_text(request):
    tools = [json.dumps(tool["function"]) for tool in request["tools"]]
    messages = [f"[{message['role']}]\n{message['content']}" for message in request["messages"]]
    return "\n\n".join([*messages, "[tools]\n" + "\n".join(tools)]) + "\n"


def tokens(request):
    return len(json.dumps([request["messages"], request["tools"]])) // 4


@pytest.fixture(scope="module")
def first_requests(tmp_path_factory):
    """From one round that brings in the whole pipeline."""
    folder = tmp_path_factory.mktemp("prompts")
    marked = together(stories("hello", security=True, performance=True), call("offer_handoff", to_agent="architect"))
    threats = [{"threat": "A name leaks", "mitigation": "Return only its own"}]
    steps = team("hello") | {"po": [marked], "appsec": [call("write_threat_model", story="S1", threats=threats)]}
    with workplace(folder, script()) as model:
        assert Shop(folder, model).run(small_project(folder / "app", GUIDE), **steps)["status"] == "delivered"
    return {request["agent"]: request for request in reversed(model.requests)}


@pytest.mark.parametrize(
    "agent",
    ["creative", "po", "architect", "appsec", "infra", "dev-lead", "dev-core", "qa-automation", "qa-performance"],
)
def test_the_first_request_is_as_reviewed(first_requests, agent):
    snapshot, sent = SNAPSHOTS / f"{agent}.txt", as_text(first_requests[agent])
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(sent)
    assert sent == snapshot.read_text()


def test_a_developers_first_prompt_stays_small_in_a_large_repository(shop):
    many = {f"src/package_{n // 40}/module_{n}.py": "" for n in range(2000)}

    shop.fix(small_project(shop.folder / "app", many), dev=[build("hello"), report("hello")])

    assert tokens(shop.model.asked("dev-")[0]) <= 1500


def test_a_two_task_round_takes_few_tokens(shop):
    round = shop.run(shop.folder / "app", **team("hello", "bye"))

    assert round["status"] == "delivered" and round["usage"]["input_tokens"] <= 25_000


def test_the_persons_answer_reaches_the_agents_that_come_later(shop):
    steps = team("hello")
    steps["creative"].insert(0, call("ask_user", question="In which language?"))
    [question] = shop.run(shop.folder / "app", yes=False, **steps)["waiting"]

    shop.json("answer", question["id"], "In Cornish.", "--yes")

    assert all("In Cornish." in shop.shown(agent) for agent in ("po", "architect", "dev-lead", "qa-automation"))


def test_a_developer_is_told_which_tests_failed_before(shop):
    red = {"red.py": function("red", "blue"), "test_red.py": case("red")}

    shop.fix(small_project(shop.folder / "app", red), request="--colour red says blue", dev=[build("hi"), report("hi")])

    opening = shop.model.asked("dev-")[0]["messages"][1]["content"]
    assert "test_red.Case.test_name" in opening and opening.count("--colour red says blue") == 1
