import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.agents.compaction import shorten, size
from handrail.models import ContextFull
from handrail.rules.errors import Failure
from handrail.rules.messages import Call, Message

OPENING = Message("user", "The task")


def step(name, *lengths, arguments="{}"):
    calls = tuple(Call(f"{name}-{n}", "run", arguments) for n in range(len(lengths)))
    answers = (Message("tool", name.ljust(n, "."), call_id=call.id) for call, n in zip(calls, lengths, strict=True))
    return [Message("assistant", "", calls, opaque={"signature": name}), *answers]


def steps(count, length=1000):
    return [message for n in range(count) for message in step(f"step{n}", length)]


def total(messages):
    return sum(map(size, messages))


def text(messages):
    return "\n".join(message.text for message in messages)


SIZES = st.sampled_from([0, 10, 500, 30_000])
PIECES = st.lists(SIZES, min_size=1, max_size=40) | SIZES


@settings(derandomize=True, deadline=None)
@given(st.lists(PIECES, min_size=1, max_size=12), SIZES)
def test_repeating_it_shrinks_any_history_and_ends_with_every_call_answered(pieces, summary):
    rest = []
    for n, piece in enumerate(pieces):
        rest += step(f"s{n}", *piece) if isinstance(piece, list) else [Message("user", "m" * piece)]
    with pytest.raises(Failure, match="larger window"):
        for _ in range(12):
            shorter = shorten([OPENING, *rest], lambda _: "n" * summary)
            assert 0 < total(shorter) <= total(rest) * 0.6
            asked = [call.id for message in shorter for call in message.calls]
            assert asked == [message.call_id for message in shorter if message.role == "tool"]
            rest = shorter


def test_notes_replace_the_older_steps_and_the_newest_stays_without_its_reasoning():
    asked = []
    notes, reply, result = shorten([OPENING, *steps(20)], lambda told: asked.append(told) or "What I learned")
    assert "What I learned" in notes.text and "The task" in asked[0] and "step0" in asked[0]
    assert (reply.calls[0].id, reply.opaque, result.text) == ("step19-0", None, "step19".ljust(1000, "."))


def test_one_huge_result_is_cut_without_a_model_call():
    _, result = shorten([OPENING, *step("head", 30_000)], pytest.fail)
    assert result.text.startswith("head") and "left out" in result.text and len(result.text) <= 10_000


def test_the_newest_result_is_still_read_when_its_call_is_too_long_to_keep():
    history = [OPENING, *steps(3), *step("Objection", 50, arguments="x" * 30_000)]
    assert "Objection" in text(shorten(history, lambda _: "Notes"))


def test_what_the_person_said_outlives_notes_that_forget_it():
    history = [OPENING, *steps(5), Message("user", "Use tabs."), *steps(20)]
    for _ in range(3):
        history = [OPENING, *shorten(history, lambda _: "Notes"), *steps(20)]
        assert text(history).count("Use tabs.") == 1 and text(history).count("Notes") == 1


def test_the_steps_themselves_stand_in_for_empty_notes():
    assert "step0" in shorten([OPENING, *steps(20)], lambda _: " ")[0].text


def test_the_request_for_notes_shrinks_until_it_fits():
    def summarise(told):
        if len(told) > 3000:
            raise ContextFull("Too long.")
        return "It fitted"

    assert "It fitted" in shorten([OPENING, *steps(100)], summarise)[0].text
