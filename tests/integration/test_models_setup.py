"""Choosing, checking and pricing a model, and what callers of one provider share."""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.models import (
    Choice,
    ContextFull,
    Conversation,
    channel,
    check,
    choose,
    context_window,
    most_cost,
    retries,
    warm,
)
from handrail.models.choice import PROVIDERS
from handrail.providers import process
from handrail.providers.transcript import Transcript
from handrail.rules.errors import Failure, SetupFailure
from handrail.rules.messages import Call, Message
from handrail.rules.stop import Stop, Stopped
from support.model import ScriptedModel, error, say

TASK = [Message("user", "Go.")]


@pytest.fixture(autouse=True)
def bare(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")) or name.startswith("HANDRAIL_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HANDRAIL_HOME", str(tmp_path))


@pytest.fixture
def use(monkeypatch):
    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.fixture
def new_process(monkeypatch):
    """The next call starts a provider process, with this test's variables and folder. Gives those that started."""
    process.end()
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1])
    yield started
    process.end()


def ask(agent="po", **options):
    talk = Conversation(choose(agent), "Be brief.", [], {"X-Handrail-Agent": agent})
    return talk.complete(TASK, **{"stop": Stop()} | options)


def test_the_most_specific_setting_chooses_the_model(tmp_path, use):
    (tmp_path / "config.toml").write_text(
        'model = "a:config"\n[agents]\ndev = {model = "a:dev", effort = "low"}\ndev-api = {effort = "high"}\n'
        'qa = {model = "a:qa"}\ninfra = {model = "a:infra"}\n'
    )
    assert choose("po") == Choice("a:config")
    use({"HANDRAIL_MODEL": "a:env"})
    agents = ["dev-lead", "dev-web", "dev-lead-time", "qa-automation", "infra-workflows"]
    assert [choose(agent).model for agent in agents] == ["env", "dev", "dev", "qa", "infra"]
    assert choose("dev-api") == Choice("a:dev", "high")
    assert choose("dev-web", "a:round") == Choice("a:round", "low")


@pytest.mark.parametrize(
    ("key", "provider"),
    [
        ("ANTHROPIC_API_KEY", "anthropic"),
        ("OPENAI_API_KEY", "openai"),
        ("GEMINI_API_KEY", "google"),
        ("OPENROUTER_API_KEY", "openrouter"),
    ],
)
def test_a_key_alone_gives_a_priced_model(use, key, provider):
    with pytest.raises(SetupFailure, match=f"HANDRAIL_MODEL.*{key}"):
        choose("po")
    use({key: "key"})
    choice = choose("po")
    check(choice)
    assert choice.provider == provider and most_cost(choice, 1000, 1000) > 0 and context_window(choice) > 100_000


@pytest.mark.parametrize(
    ("name", "variables", "named"),
    [
        ("gpt-4o", {}, "HANDRAIL_MODEL"),
        ("openai:", {}, "HANDRAIL_MODEL"),
        ("openai:a\nb", {}, "HANDRAIL_MODEL"),
        ("nobody:model", {}, "HANDRAIL_MODEL.*anthropic, openai"),
        ("anthropic:claude", {}, "ANTHROPIC_API_KEY"),
        ("anthropic:claude", {"ANTHROPIC_API_KEY": "secret\nkey"}, "ANTHROPIC_API_KEY"),
        ("deepseek:deepseek-chat", {}, "DEEPSEEK_API_KEY"),
        ("ollama:qwen3", {"OLLAMA_BASE_URL": "localhost:11434"}, "OLLAMA_BASE_URL"),
        ("ollama:qwen3", {"HANDRAIL_MODEL_TIMEOUT": "soon"}, "HANDRAIL_MODEL_TIMEOUT"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line(use, new_process, name, variables, named):
    use(variables)
    with pytest.raises(SetupFailure, match=named) as raised:
        check(Choice(name))
    assert raised.value.message.isprintable() and "secret" not in raised.value.message


def test_choosing_and_checking_load_no_provider_library(use):
    use({provider.keys[0]: "key" for name, provider in PROVIDERS.items() if name != "ollama"})
    program = (
        "import sys; from handrail.models import Choice, check, choose; choose('po')\n"
        f"for name in {list(PROVIDERS)}: check(Choice(name + ':model'))\n"
        "print(*{'pydantic', 'pydantic_ai', 'openai', 'anthropic', 'genai_prices', 'httpx2'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip() == b""


def test_configured_prices_win_and_an_unknown_price_is_not_zero(tmp_path):
    assert most_cost(Choice("openai-chat:relay"), 1000, 1000) is context_window(Choice("ollama:qwen3")) is None
    assert most_cost(Choice("openai-chat:gpt-4o"), 1_000_000, 1_000_000) == 12.5
    (tmp_path / "config.toml").write_text(
        '[prices]\n"openai-chat:gpt-4o" = {input = 4, output = 1}\nqwen3 = {input = 0, output = 0}\n'
    )
    assert most_cost(Choice("openai-chat:gpt-4o"), 1_000_000, 1_000_000) == 6
    assert most_cost(Choice("ollama:qwen3"), 1000, 1000) == 0


def test_a_long_prompt_is_reserved_at_its_higher_tier():
    choice = Choice("openai:gpt-6.2-sol")
    assert most_cost(choice, 400_000, 0) > 4 * most_cost(choice, 100_000, 0)


def test_another_provider_that_pydantic_ai_knows_works(use, new_process):
    with ScriptedModel(lambda _: error(500) if len(model.requests) == 1 else say("Here.")) as model:
        use({"HANDRAIL_MODEL": "vllm:local", "VLLM_BASE_URL": model.url})
        notes = []
        assert ask(on_retry=notes.append).message.text == "Here."
    assert len(notes) == 1


def test_another_provider_is_not_called_for_a_request_that_is_only_expected(use, new_process):
    with ScriptedModel(lambda _: say("Here.")) as model, closing(Conversation(Choice("vllm:m"), "", [], {})) as talk:
        use({"HANDRAIL_MODEL": "vllm:m", "VLLM_BASE_URL": model.url})
        talk.expect([*TASK, talk.complete(TASK, stop=Stop()).message, *TASK], Stop())
        ask()
    assert len(model.requests) == 2


def test_the_output_limit_is_lowered_to_the_models(use):
    def answer(request):
        too_many = request["max_completion_tokens"] > 5000
        return error(400, "This model supports at most 5000 completion tokens.") if too_many else say("Fine.")

    with ScriptedModel(answer) as model:
        for name in ("gpt-4-turbo", "other", "other"):
            use(model.env | {"HANDRAIL_MODEL": f"openai-chat:{name}"})
            ask()
    assert [request["max_completion_tokens"] for request in model.requests] == [4096, 16000, 5000, 5000]


@pytest.mark.parametrize(
    ("status", "text"),
    [
        (400, "This model's maximum context length is 15000 tokens."),
        (500, "the request exceeds the available context size"),
        (413, "Too big."),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000."),
    ],
)
def test_a_context_error_without_a_code_is_recognised(use, status, text):
    with ScriptedModel(lambda _: error(status, text)) as model, pytest.raises(ContextFull):
        use(model.env)
        ask()


def test_retry_after_pauses_every_agent_and_a_stop_ends_the_wait(use):
    arrivals, paused, stop = [], threading.Event(), Stop()

    def answer(_):
        arrivals.append(time.monotonic())
        return error(429, retry_after=1) if len(arrivals) == 1 else say("Fine.")

    with ScriptedModel(answer) as model, ThreadPoolExecutor(5) as pool:
        use(model.env)
        first = pool.submit(ask, on_retry=lambda _: paused.set())
        assert paused.wait(60)
        others, stopped = [pool.submit(ask, f"dev-{n}") for n in range(3)], pool.submit(ask, stop=stop)
        stop.set()
        assert [each.result().message.text for each in (first, *others)] == ["Fine."] * 4
    assert isinstance(stopped.exception(), Stopped)
    assert len(arrivals) == 5 and min(arrivals[1:]) >= arrivals[0] + 1


def test_two_hundred_calls_are_in_flight_at_once(use):
    everyone = threading.Barrier(200, timeout=60)

    def answer(request):
        everyone.wait()
        return say(request["agent"])

    agents = [f"dev-{n}" for n in range(200)]
    with ScriptedModel(answer) as model, ThreadPoolExecutor(200) as pool:
        use(model.env)
        assert [done.message.text for done in pool.map(ask, agents)] == agents


def test_a_server_that_is_down_is_named(use, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_DELAY", 0.0001)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use({"HANDRAIL_MODEL": "ollama:qwen3", "OLLAMA_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"})
        with pytest.raises(Failure, match=r"[^.]; see OLLAMA_BASE_URL"):
            ask()


def test_a_provider_process_that_dies_is_replaced_and_the_history_sent_again(use, new_process):
    def answer(_):
        if len(model.requests) == 2:
            new_process[-1].kill()
        return say(f"Reply {len(model.requests)}.")

    with ScriptedModel(answer) as model, closing(Conversation(Choice("openai-chat:m"), "", [], {})) as talk:
        use(model.env)
        notes, history = [], [*TASK, talk.complete(TASK, stop=Stop()).message, Message("user", "More.")]
        assert talk.complete(history, stop=Stop(), on_retry=notes.append).message.text == "Reply 3."
    assert model.requests[1]["messages"] == model.requests[2]["messages"]
    assert len(notes) == 1 and "provider process" in notes[0]


def test_a_frozen_provider_process_holds_up_no_stop_and_is_replaced(use, new_process, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_DELAY", 0.0001)
    with ScriptedModel(lambda _: say("Here.")) as model:
        use(model.env)
        patient, hasty = (Conversation(choose("po"), "", [], {}) for _ in range(2))
        history = [*TASK, patient.complete(TASK, stop=Stop()).message, Message("user", "Long. " * 200_000)]
        with monkeypatch.context() as briefly:
            briefly.setattr(channel, "GRACE", 2 - 6 * 300)
            hasty.complete(TASK, stop=Stop())
        new_process[0].send_signal(signal.SIGSTOP)
        threading.Timer(0.1, (stop := Stop()).set).start()
        with pytest.raises(Stopped):
            patient.complete(history, stop=stop)
        notes = []
        assert hasty.complete(history, stop=Stop(), on_retry=notes.append).message.text == "Here."
    assert "fell silent" in notes[0] and new_process[0].wait(60) == -signal.SIGKILL


@pytest.mark.parametrize(
    ("name", "value"), [("SSL_CERT_FILE", "/no/such.pem"), ("HTTPS_PROXY", "http://me:secret@127.0.0.1:port")]
)
def test_a_wrong_network_setting_is_named(use, new_process, name, value):
    use({name: value, name.lower(): value, "OLLAMA_BASE_URL": "https://127.0.0.1:1/v1"})
    with pytest.raises(SetupFailure, match=name) as raised:
        warm(Choice("ollama:qwen3"))
    assert "secret" not in raised.value.message


def test_the_provider_process_imports_from_nowhere_that_handrail_does_not(tmp_path):
    (tmp_path / "asyncio.py").write_text("open('imported', 'w')")
    program = "from handrail import models; models.warm(models.Choice('ollama:qwen3'))"
    settings = os.environ | {"PYTHONPATH": "."}
    subprocess.run([sys.executable, "-EP", "-c", program], cwd=tmp_path, env=settings, check=True)
    assert not (tmp_path / "imported").exists()


def test_a_provider_process_that_cannot_start_says_why(use, new_process, tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_DELAY", 0.0001)
    (tmp_path / "pydantic_ai.py").write_text("raise ImportError('half installed')")
    use({"PYTHONPATH": str(tmp_path), "HANDRAIL_MODEL": "ollama:qwen3"})
    with pytest.raises(Failure, match=r"ended \(exit status 1; ImportError: half installed\), 3 times"):
        ask()


def test_the_provider_process_ends_with_a_killed_handrail():
    program = (
        "import os, sys; from handrail.providers import process; process.start()\n"
        "print(open(f'/proc/self/task/{os.getpid()}/children').read(), flush=True); sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = os.pidfd_open(int(parent.stdout.readline()))
        assert not select.select([child], [], [], 0)[0]
        parent.kill()
    assert select.select([child], [], [], 60)[0]
    os.close(child)


IDS = st.sampled_from(["", "a", "b", "a b"])
CALLS = st.lists(st.builds(Call, IDS, st.just("run"), st.sampled_from(["{}", "{"])), max_size=3).map(tuple)
MESSAGES = st.one_of(
    st.just(Message("user", "Hi.")),
    st.builds(Message, st.just("assistant"), st.sampled_from(["", "Yes."]), CALLS),
    st.builds(Message, st.just("tool"), st.just("Out."), call_id=IDS),
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(MESSAGES, max_size=10))
def test_any_history_is_paired_and_maps_alike_in_steps_and_at_once(history):
    whole, stepwise = Transcript("a:b"), Transcript("a:b")
    whole.extend(history)
    replies = [index for index, message in enumerate(history) if message.role == "assistant"]
    for start, end in pairwise([0, *replies, len(history)]):
        stepwise.extend(history[start:end])
    assert whole.messages == stepwise.messages
    waiting = set()
    for message in whole.messages:
        assert message.call_id in waiting if message.role == "tool" else not waiting
        waiting = waiting - {message.call_id} | {one.id for one in message.calls}
    assert not waiting and whole.messages[0].role == "user" and whole.messages[-1].role != "assistant"
