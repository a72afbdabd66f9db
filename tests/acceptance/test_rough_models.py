"""What real models and providers do wrong, through whole rounds."""

import json
import os
import threading
import time
from contextlib import contextmanager
from itertools import pairwise
from unittest import mock

import pytest

from handrail.team import users, views, watching
from support import repos
from support.model import KEY, ScriptedModel, call, error, raw_call, say, script, together
from support.product import wait_for
from support.replies import TEST, build, report, small_project, team
from support.wire.anthropic import Anthropic
from support.wire.base import signature
from support.wire.chat import Chat, OpenRouter
from support.wire.gemini import Gemini
from support.wire.responses import Responses

FINISH = [build("hello"), report("hello")]
GIVE_UP = call("report_blocked", reason="That is all.")
APPROVE = call("give_verdict", verdict="approve", summary="The criteria are met.")
CUT = raw_call("write_file", '{"path": "a.py", "content": "x =')
REASONING = [Responses(), Anthropic(), Gemini(), OpenRouter()]


def each(*wires):
    return pytest.mark.parametrize("wire", wires, ids=lambda wire: type(wire).__name__)


@contextmanager
def provider(wire, answer):
    with ScriptedModel(answer, wire) as model, mock.patch.dict(os.environ, model.env):
        yield model


def fix(shop, *options):
    repo = small_project(shop.folder / "repo")
    return shop.json("fix", "Add hello()", "--repo", repo, "--test", TEST, "--yes", *options)


def in_order(*steps, agent="dev-main"):
    """Unlike `script`, it moves on after an error and does not lose its place in a compacted history."""
    left = list(steps)

    def answer(request):
        if not request.get("tools"):
            return say("Notes on the work so far.")
        return left.pop(0) if request["agent"] == agent else APPROVE

    return answer


def within(window, answer, wire=None):
    wire = wire or Chat()
    return lambda request: error(*wire.too_long) if len(json.dumps(request[wire.history])) > window else answer(request)


def counting(n):
    return call("run", command=f"seq {n}000 {n}999")


def outcome(round):
    return round["status"], *(task["corrections"] for task in round["tasks"])


def logged(kind):
    actor = users.administrator()
    events = watching.Tail(actor, views.newest_round(actor), from_start=True).read()
    return [event["payload"] for event in events if event["type"] == kind]


def test_each_broken_call_is_told_what_was_wrong_and_costs_no_correction(shop):
    wrong = {
        "cut off": CUT | {"cut_off": True},
        "no tool explode. Yours are": call("explode"),
        "run takes command": call("run", comand="ls"),
        "timeout: ": call("run", command="ls", timeout="soon"),
        "Wrong arguments": raw_call("run", '["ls"]'),
        "path: Field required": raw_call("read_file", ""),
        "no tool give_verdict": call("give_verdict", verdict="approve", summary="Mine is fine."),
        "no tool multi.tool use": call("multi.tool use"),
        "not valid JSON": raw_call("run", "[" * 5000),
    }
    shop.play(dev=[*wrong.values(), together(CUT, call("run", command="ls")), *FINISH])
    assert outcome(fix(shop)) == ("delivered", 0)
    told = shop.told()
    assert [(why, text) for why, text in zip(wrong, told, strict=False) if why not in text] == []
    assert "kept.py" in told[len(wrong) + 1] and "a.py" not in told[len(wrong) + 1]


@each(*REASONING)
def test_a_rough_history_stays_valid_for_each_provider_and_keeps_its_reasoning_after_a_restart(shop, wire):
    thought = call("run", command="ls") | {"thinking": "First I look around."}
    rough = [thought, CUT | {"cut_off": True}, call("explode"), say(""), say("Let me") | {"cut_off": True}]
    with provider(wire, in_order(*rough, error(*wire.bad_key), call("run", command="ls"), GIVE_UP)) as model:
        assert fix(shop)["exit"] == 2
        assert shop.json("resume")["tasks"][0]["reason"].endswith("That is all.")
    before, after, last = model.requests[-3:]
    assert before == after and signature("First I look around.") in json.dumps(after)
    assert "kept.py" in json.dumps(last[wire.history][-1]) and "x =" not in json.dumps(last[wire.history][-1])


def test_a_call_written_as_text_is_not_run_and_is_no_finish(shop):
    text = json.dumps({"name": "run", "arguments": {"command": "echo ran-$((6*7))"}})
    shop.play(dev=[say(text), say(f"<tool_call>{text}") | {"cut_off": True}, say(f"```json\n{text}\n```"), *FINISH])
    assert outcome(fix(shop)) == ("delivered", 0)
    assert shop.shown("dev-").count("Make a real tool call") == 3 and "ran-42" not in shop.shown("dev-")


def test_a_reply_cut_off_at_the_length_limit_is_no_finish(shop):
    shop.play(creative=[say("The brief is") | {"cut_off": True}, say("What is it for?")])
    round = shop.json("run", "Build it", "--repo", "new")
    assert "cut off" in shop.shown("creative") and round["waiting"][0]["text"] == "What is it for?"


@pytest.mark.parametrize(
    ("lap", "calls"),
    [
        ([call("run", command="ls")], 4),
        ([call("run", command="ls"), call("read_file", path="kept.py")], 8),
        ([call("run", command="echo Ran 1 test in 0.$((RANDOM))s")], 4),
        ([CUT], 4),
        ([say(f'Try {n}: {{"name": "run", "arguments": {{}}}}') for n in range(9)], 4),
    ],
    ids=["A A", "A B A B", "all but the time", "broken", "text"],
)
def test_a_loop_is_stopped_and_blocks_the_task(shop, lap, calls):
    shop.play(dev=lap * 50)
    round = fix(shop)
    assert (round["status"], round["exit"], len(shop.model.requests)) == ("failed", 1, calls)
    assert "loop" in round["tasks"][0]["reason"] and {fault["origin"] for fault in logged("agent.error")} == {"model"}
    assert shop.shown("dev-").count("Once more ends your turn") == 1


def test_an_agent_is_warned_before_its_last_call_and_stopped_after_it(shop):
    shop.play(dev=[call("read_file", path=f"{n}.py") for n in range(200)])
    round = fix(shop)
    warned = ["last model call" in str(request["messages"][-1]) for request in shop.model.requests]
    assert warned == [False] * 99 + [True]
    assert round["status"] == "failed" and "all 100 model calls" in round["tasks"][0]["reason"]


def test_a_claim_that_the_tests_pass_counts_for_nothing(shop):
    claim = call("report_done", **report("hello")["calls"][0]["arguments"] | {"summary": "All tests pass."})
    shop.play(dev=[build("hello", returns="bye"), say("All tests pass."), claim, GIVE_UP])
    assert outcome(fix(shop)) == ("failed", 1) and "test_hello" in shop.told()[-1] and not shop.model.asked("qa-")


def test_four_agents_share_one_pause_after_a_429(shop):
    usual, together_now, times = script(**team("a", "b", "c", "d")), threading.Barrier(4, timeout=60), []
    paused = threading.Event()

    def answer(request):
        if not request["task"] or not request["agent"].startswith("dev-"):
            return usual(request)
        if paused.is_set():
            times.append(time.monotonic())
            return GIVE_UP
        if together_now.wait() == 0:
            times.append(time.monotonic())
            return error(429, retry_after=2)
        # The others hear back once the product has noted the refusal, and would go on at once if they could.
        wait_for(lambda: logged("agent.retrying"), "the retry")
        paused.set()
        return call("read_file", path="kept.py")

    shop.model.answer = answer
    round = shop.json("run", "Build it", "--repo", "new", "--yes", "--max-parallel", 4)
    refused, *later = times
    assert later and min(later) - refused >= 2 and {task["corrections"] for task in round["tasks"]} == {0}


@pytest.mark.parametrize(("refusal", "setting"), [(Chat.bad_key, "OPENAI_API_KEY"), (Chat.bad_model, "HANDRAIL_MODEL")])
def test_a_wrong_setting_is_named_not_retried_and_loses_nothing(shop, refusal, setting):
    shop.model.answer = in_order(build("hello"), error(*refusal), report("hello"))
    round = fix(shop)
    assert (round["exit"], round["status"], len(shop.model.requests)) == (2, "waiting", 2)
    assert setting in round["err"] and KEY not in round["err"]
    assert outcome(shop.json("resume")) == ("delivered", 0)


def test_a_round_can_change_its_model_halfway(shop):
    first = in_order(build("hello") | {"thinking": "Only mine."}, error(*Anthropic.no_credit))
    with provider(Anthropic(), first):
        assert fix(shop)["exit"] == 2
    with provider(Gemini(), in_order(report("hello"))) as second:
        round = shop.json("resume", "--model", Gemini.model)
    assert outcome(round) == ("delivered", 0), round["err"]
    sent = json.dumps(second.requests[0])
    assert "def hello" in sent and signature("Only mine.") not in sent and second.asked("qa-")


def test_each_agent_can_have_its_own_model_and_each_request_extends_its_last(shop):
    settings = '[agents]\narchitect.model = "openai-chat:deep"\ndev.model = "openai-chat:quick"\n'
    repos.write(shop.home, {"config.toml": settings})
    rough = [CUT, say("Done, naïvely \u2028."), build("a", returns="wrong"), report("a"), build("a"), report("a")]
    steps = team("a", "b") | {"T1": rough}
    shop.play(**steps)
    round = shop.json("run", "Build it", "--repo", "new")
    assert outcome(shop.json("resume", round["id"], "--yes")) == ("delivered", 1, 0)
    chosen = {(request["agent"], request["model"]) for request in shop.model.requests if request["model"] != "gpt-4o"}
    assert chosen == {("architect", "deep"), ("dev-core", "quick")}
    lines = {}
    for request in shop.model.requests:
        sent = json.dumps([request["tools"], request["messages"]]).removesuffix("]]")
        lines.setdefault((request["agent"], request["task"]), []).append(sent)
    pairs = [pair for line in lines.values() for pair in pairwise(line)]
    assert len(pairs) > 6 and all(later.startswith(earlier) for earlier, later in pairs)


@each(Chat(), Anthropic(), Gemini())
def test_a_long_history_is_compacted_and_stays_so_after_a_restart(shop, wire):
    steps = [counting(n) | {"thinking": f"Step {n}."} for n in range(1, 15)]
    with provider(wire, within(30_000, in_order(*steps, error(*wire.bad_key), GIVE_UP), wire)) as model:
        assert fix(shop)["exit"] == 2
        assert shop.json("resume")["tasks"][0]["reason"].endswith("That is all.")
    before, after = model.requests[-2:]
    assert before == after and 1 < sum(not request.get("tools") for request in model.requests) < 6
    assert all(text in json.dumps(after) for text in ("Add hello()", "S1.1", "Notes on the work", "14999"))


def test_one_result_larger_than_the_window_keeps_its_head_and_tail(shop):
    shop.model.answer = within(8000, in_order(call("run", command="seq 100000 200000"), *FINISH))
    assert outcome(fix(shop)) == ("delivered", 0)
    assert "100001" in shop.told()[0] and "200000" in shop.told()[0]


def test_a_known_window_is_never_overrun(shop):
    steps = [counting(n) | {"usage": {"input": 20_000 * n}} for n in range(1, 7)]
    shop.model.answer = in_order(*steps, GIVE_UP)
    fix(shop)
    assert [bool(request.get("tools")) for request in shop.model.requests] == [True] * 6 + [False, True]


def test_a_window_too_small_for_the_task_stops_the_round_and_says_what_to_do(shop):
    shop.model.answer = within(100, script())
    [stopped] = fix(shop)["waiting"]
    assert stopped["origin"] == "model" and "larger window" in stopped["text"] and len(shop.model.requests) == 1


def test_a_lead_still_knows_its_team_after_compaction(shop):
    steps = team("hello")
    others, lead = script(**steps), in_order(*map(counting, range(1, 9)), *steps["dev_lead"], agent="dev-lead")
    shop.model.answer = within(25_000, lambda request: (lead if request["agent"] == "dev-lead" else others)(request))
    round = shop.json("run", "Build it", "--repo", "new")
    while not any(item["type"] == "propose_execution_plan" for item in round["waiting"]):
        round = shop.json("approve", round["waiting"][0]["id"])
    first, *_, last = shop.model.asked("dev-lead")
    assert last["messages"][:2] == first["messages"] and last["tools"] == first["tools"]
    assert all(text in shop.shown("dev-lead") for text in ("Notes on the work", "core", "S1.1", "architect"))
