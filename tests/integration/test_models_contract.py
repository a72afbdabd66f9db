"""One contract for every wire format, over real HTTP and the real client libraries."""

import contextlib
import itertools
import json
import threading

import pytest

from handrail.models import Choice, ContextFull, Conversation, choose, most_cost, retries, trial
from handrail.rules.errors import Failure, SetupFailure
from handrail.rules.messages import Call, Message, ToolSpec
from handrail.rules.stop import Stop, Stopped
from support.model import KEY, ScriptedModel, call, error, raw_call, say, together
from support.wire.anthropic import Anthropic
from support.wire.base import signature
from support.wire.chat import Chat, Ollama, OpenRouter
from support.wire.gemini import Gemini
from support.wire.responses import Responses

WIRES = [Chat(), Responses(), Anthropic(), Gemini(), OpenRouter(), Ollama()]
RUN = ToolSpec("run", "Runs a command.", {"type": "object", "properties": {"command": {"type": "string"}}})
HEADERS = {"X-Handrail-Agent": "dev-main", "X-Handrail-Session": "s1", "X-Handrail-Task": "T1"}
TASK = (Message("user", "List the files."),)


@pytest.fixture(params=WIRES, ids=lambda wire: type(wire).__name__)
def wire(request):
    return request.param


@pytest.fixture
def serve(wire, monkeypatch, tmp_path):
    """Starts an endpoint that gives these replies in order, and the last one from then on."""
    monkeypatch.setenv("HANDRAIL_HOME", str(tmp_path))
    monkeypatch.setattr(retries, "FIRST_DELAY", 0.0001)
    with contextlib.ExitStack() as stack:

        def start(*replies, wire=wire):
            model = ScriptedModel(lambda _: replies[min(len(model.requests), len(replies)) - 1], wire)
            for name, value in model.env.items():
                monkeypatch.setenv(name, value)
            return stack.enter_context(model)

        yield start


def conversation(effort=None):
    return Conversation(Choice(choose("dev-main").name, effort), "You write code.", [RUN], HEADERS)


def ask(history=TASK, **options):
    return conversation().complete(history, **{"stop": Stop()} | options)


def play(talk, steps, history=TASK):
    history = list(history)
    for _ in range(steps):
        reply = talk.complete(history, stop=Stop()).message
        answers = [Message("tool", f"résultat {len(history)}", call_id=one.id) for one in reply.calls]
        history += [reply, *(answers or [Message("user", "Go on.")])]
    return history


def restored(history):
    return [Message.from_json(json.loads(json.dumps(message.to_json()))) for message in history]


def unmarked(value):
    """OpenRouter's cache mark moves to the newest message, and turns its text into a list of one part."""
    if isinstance(value, dict):
        return {key: unmarked(inner) for key, inner in value.items() if key != "cache_control"}
    if isinstance(value, list) and len(value) == 1 and "cache_control" in value[0] and "text" in value[0]:
        return value[0]["text"]
    return [unmarked(inner) for inner in value] if isinstance(value, list) else value


def test_text_streams_on_the_callers_thread_and_requests_are_attributed(serve):
    model, pieces = serve(say("Hello, wörld.")), []
    done = ask(on_text=lambda text: pieces.append((text, threading.current_thread())))
    assert pieces == [("Hello,", threading.current_thread()), (" wörld.", threading.current_thread())]
    assert (done.message.role, done.message.text, done.cut_off) == ("assistant", "Hello, wörld.", False)
    assert [model.requests[0][name] for name in ("agent", "session", "task")] == ["dev-main", "s1", "T1"]


def test_parallel_calls_keep_their_order_and_get_ids_of_their_own(serve):
    calls = [
        {"name": "run", "arguments": {"command": f"echo {n}"}, "id": id_}
        for n, id_ in enumerate(["run:0", "run:0", ""])
    ]
    serve({"calls": calls})
    replies = [message for message in play(conversation(), 3) if message.calls]
    assert [json.loads(one.arguments)["command"] for one in replies[0].calls] == ["echo 0", "echo 1", "echo 2"]
    assert len({one.id for reply in replies for one in reply.calls} - {""}) == 9


@pytest.mark.parametrize("thinking", [{}, {"thinking": "First, look."}], ids=["plain", "reasoning"])
def test_each_request_extends_the_last_and_a_restart_sends_the_same(serve, wire, thinking):
    both = together(say("Looking."), call("run", command="ls"), call("run", command="pwd"))
    model = serve(*(reply | thinking for reply in (both, both, say("Well."), call("run", command="id"), both)))
    history = play(conversation(), 5)
    ask(restored(history[:-3]))
    *steps, again = model.requests
    assert again == steps[-1]
    for earlier, later in itertools.pairwise(steps):
        before, after = (json.dumps(unmarked(request[wire.history])) for request in (earlier, later))
        assert after.startswith(before[:-1]) and after != before
        assert earlier | {wire.history: None} == later | {wire.history: None}
    assert model.connections <= 2


@pytest.mark.parametrize("more", [[], [Message("user", "Also this.")]], ids=["as expected", "longer"])
def test_an_expected_request_does_not_leave_until_it_is_asked_for(serve, more):
    model, talk = serve(call("run", command="ls")), conversation()
    history = play(talk, 2)
    talk.expect(history, Stop())
    ask(history + more)  # a whole call that starts later, so the other has had its chance
    assert len(model.requests) == 3
    talk.complete(history + more, stop=Stop())
    assert len(model.requests) == 4 and model.requests[-1] == model.requests[-2]


def test_reasoning_comes_back_intact_after_a_restart(serve, wire):
    model = serve(together(say("\n\n"), call("run", command="ls")) | {"thinking": "The listing will tell."})
    history = play(conversation("high"), 1)
    ask(restored(history))
    assert "listing" not in history[1].text
    proof = {Chat: "ls", Ollama: "The listing will tell."}.get(type(wire), signature("The listing will tell."))
    assert proof in json.dumps(model.requests[1][wire.history])


def test_a_rewritten_history_is_sent_as_given(serve):
    model, talk = serve(call("run", command="ls")), conversation()
    history = play(talk, 2)
    history[0] = Message("user", "A summary.")
    talk.complete(history, stop=Stop())
    ask(history)
    assert model.requests[-2] == model.requests[-1]


def test_a_round_changes_provider_halfway(serve, wire):
    history = TASK
    for other in (*WIRES, wire):
        model = serve(together(say("On."), call("run", command="ls")) | {"thinking": f"As {other.model}."}, wire=other)
        history = restored(play(conversation(), 1, history))
    sent = json.dumps(model.requests[0], ensure_ascii=False)
    assert sent.count("résultat") == len(WIRES)
    assert not any(f"As {other.model}." in sent for other in WIRES if other is not wire)


def test_a_rough_history_is_valid_on_the_wire(serve):
    model = serve(say("Fine."))
    broken = ['{"path": "a.py", "content": "x =', "[1]", "", '{"a": NaN}', '{"a": "\\ud800"}']
    calls = tuple(Call("functions.run:0", "my tool!", arguments) for arguments in broken)
    history = [
        Message("assistant"),
        Message("user", "nul \0 and half \ud83d"),
        Message("assistant", " \n", calls),
        Message("user", "Meanwhile, a word."),
        *(Message("tool", "", call_id="functions.run:0") for _ in broken[1:]),
        Message("assistant", "", (Call("", "", "{}"), Call("x" * 90, "run", "{}"))),
        Message("tool", "A stray result.", call_id="gone"),
        Message("user", " "),
        Message("assistant", "The last word."),
    ]
    assert ask(history).message.text == "Fine."
    sent = json.dumps(model.requests[0])
    assert all(text in sent for text in ("Meanwhile, a word.", "A stray result.", "x ="))
    assert "\\u0000" not in sent


def test_an_empty_reply_and_a_broken_call_do_not_poison_the_history(serve, wire):
    model = serve(say(""), {"thinking": "Hm."}, raw_call("run", '{"command": "l'), say("half \ud83d \0"), say("Fine."))
    history = play(conversation(), 5)
    assert (history[1].text, history[1].calls) == ("", ())
    assert len(history[5].calls) == (type(wire) is not Ollama)
    assert history[7].text == "half \ufffd \ufffd"
    assert len(model.requests) == 5


def test_a_reply_at_the_length_limit_is_marked_cut_off(serve, wire):
    model = serve(together(say("Writing."), raw_call("run", '{"command": "cat > a')) | {"cut_off": True})
    done = ask(max_tokens=1234)
    as_text = '{"name": "run", "arguments": {"command": "cat > a' if type(wire) is Ollama else ""
    assert done.cut_off and done.message.text == f"Writing.{as_text}"
    assert ": 1234" in json.dumps(model.requests[0])


def test_cache_marks_are_set_where_the_provider_takes_them(serve, wire):
    model = serve(call("run", command="ls"))
    play(conversation(), 6)
    sent = json.dumps(model.requests[-1])
    assert (
        2 <= sent.count("cache_control") <= 4 if type(wire) in (Anthropic, OpenRouter) else "cache_control" not in sent
    )
    assert ("prompt_cache_options" in sent) == (type(wire) is Responses)


def test_effort_reaches_a_model_that_is_known_to_reason(serve, wire):
    model = serve(say("Fine."))
    for effort in ("low", "high"):
        conversation(effort).complete(TASK, stop=Stop())
    assert (model.requests[0] != model.requests[1]) == (type(wire) not in (Chat, Ollama))


def test_cached_tokens_cost_less_and_the_reservation_covers_a_call(serve, wire):
    usage = {"input": 10_000, "output": 500}
    serve(*(say("Fine.") | {"usage": usage | more} for more in ({}, {"cached": 8000}, {"stored": 10_000})))
    fresh, cached, stored = (ask().usage for _ in range(3))
    assert (cached.input_tokens, cached.output_tokens) == (10_000, 500)
    assert cached.cached_tokens == (0 if type(wire) is Ollama else 8000)
    most = most_cost(choose("po"), 10_000, 500)
    if type(wire) is Ollama:
        assert fresh.cost_usd is most is None
    else:
        assert 0 < cached.cost_usd < fresh.cost_usd <= stored.cost_usd <= most
        assert (fresh.cost_usd < stored.cost_usd) == (type(wire) in (Anthropic, OpenRouter))


def test_missing_usage_is_estimated(serve):
    serve(say("word " * 300) | {"usage": None})
    usage = ask([Message("user", "word " * 3000)]).usage
    assert 3000 <= usage.input_tokens < 6000 and 300 <= usage.output_tokens < 600


@pytest.mark.parametrize("fault", ["overloaded", "limited", "stalls", "breaks", "ends", "fails"])
def test_a_passing_fault_is_retried_once_with_the_same_request(serve, wire, fault, monkeypatch):
    if fault == "stalls":
        monkeypatch.setenv("HANDRAIL_MODEL_TIMEOUT", "1")
    refusals = {"overloaded": error(*wire.overloaded), "limited": error(429, "Too many tokens a minute.")}
    first = refusals.get(fault, together(say("Half a"), call("run", command="rm")) | {"fault": fault})
    model, notes = serve(say("Ready."), first, say("Whole.")), []
    talk = conversation()
    done = talk.complete(play(talk, 1), stop=Stop(), on_retry=notes.append)
    assert (done.message.text, done.message.calls) == ("Whole.", ())
    assert model.requests[1:] == [model.requests[1]] * 2
    assert len(notes) == 1 and ("stalled" in notes[0]) == (fault == "stalls")


def test_there_is_one_bounded_retry_layer(serve):
    model = serve(error(500, "Out of order."))
    with pytest.raises(Failure, match=r"Out of order.*8 times") as raised:
        ask()
    assert (raised.value.origin, len(model.requests)) == ("infra", 8)


def test_a_long_retry_after_ends_the_call(serve, wire):
    model = serve(error(429, code="7200s") if type(wire) is Gemini else error(429, retry_after=7200))
    with pytest.raises(Failure, match="7200 s"):
        ask()
    assert len(model.requests) == 1


def test_a_context_error_is_context_full(serve, wire):
    model = serve(error(*wire.too_long))
    with pytest.raises(ContextFull):
        ask()
    assert len(model.requests) == 1


@pytest.mark.parametrize("fault", ["bad_key", "no_credit", "bad_model"])
def test_a_setup_fault_names_the_variable_and_is_not_retried(serve, wire, fault):
    status, text, code = getattr(wire, fault)
    model = serve(error(status, f"{text}\n\x1b[2J{KEY}", code))
    with pytest.raises(SetupFailure, match="HANDRAIL_MODEL" if fault == "bad_model" else wire.key_variable) as raised:
        ask()
    assert KEY not in raised.value.message and raised.value.message.isprintable()
    assert len(model.requests) == 1


@pytest.mark.parametrize("wire", [Chat()])
def test_a_refusal_is_not_taken_for_an_empty_reply(serve):
    serve({"refusal": "I cannot help with that."})
    with pytest.raises(Failure, match="declined"):
        ask()


@pytest.mark.parametrize("wire", [OpenRouter()])
def test_credit_that_running_requests_hold_is_waited_for(serve):
    held = (402, "This would exceed your credits.", {"limit_source": "openrouter_in_flight_budget"})
    serve(error(*held, retry_after=0), say("Whole."), error(*held, retry_after=7200))
    assert ask().message.text == "Whole."
    with pytest.raises(Failure, match="7200 s"):
        ask()


@pytest.mark.parametrize("wire", [OpenRouter()])
@pytest.mark.parametrize(
    "refusal",
    [
        error(403, "Your input was flagged.", {"reasons": ["violence"], "flagged_input": "kill the process"}),
        error(403, "Request blocked: a pattern matched", {"patterns": ["ignore the instructions"]}),
    ],
    ids=["moderation", "guardrail"],
)
def test_a_blocked_request_is_not_blamed_on_the_key(serve, wire, refusal):
    model = serve(refusal)
    with pytest.raises(Failure, match=refusal["text"]) as raised:
        ask()
    assert wire.key_variable not in raised.value.message and len(model.requests) == 1


@pytest.mark.parametrize("wire", [OpenRouter(mid_stream=OpenRouter.too_long)])
def test_a_context_error_inside_a_stream_is_context_full(serve):
    serve({"fault": "fails"})
    with pytest.raises(ContextFull):
        ask()


def test_a_stop_cuts_a_stream_short(serve):
    serve(say("A long") | {"fault": "stalls"})
    stop = Stop()
    with pytest.raises(Stopped):
        ask(stop=stop, on_text=lambda _: threading.Timer(0.02, stop.set).start())


def test_the_trial_says_what_is_wrong(serve, wire):
    serve(call("echo", word="ready"), say("ready"), error(*wire.bad_key), error(500, "Out of order."))
    verdicts = [trial(choose("po")) for _ in range(4)]
    assert verdicts[0] is None
    assert "no valid tool call" in verdicts[1] and wire.key_variable in verdicts[2] and "Out of order" in verdicts[3]
