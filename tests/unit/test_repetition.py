import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.rules.repetition import STOP_AT, Repetition, is_call_in_text

TOOLS = ("run", "write_file")


def counts(steps):
    repeats = Repetition()
    return [repeats.count(str(step)) for step in steps]


def test_the_same_step_counts_up():
    assert counts("AAAA") == [1, 2, 3, 4]


@settings(derandomize=True, deadline=None)
@given(before=st.lists(st.integers(0, 20)), cycle=st.lists(st.integers(0, 20), min_size=1))
def test_a_cycle_of_any_length_is_stopped_within_five_laps(before, cycle):
    assert max(counts(before + cycle * 5)) >= STOP_AT


@pytest.mark.parametrize(
    "result",
    ["Ran 1 test in 0.00{}s", "1 failed in {}.20s", "# duration_ms 4{}.2", "✖ adds (1.{}ms)", "FAIL\tm\t0.{}s"],
)
def test_a_result_is_the_same_however_long_it_took(result):
    repeats = Repetition()
    assert [repeats.count("run the tests", result.format(n)) for n in range(3)] == [1, 2, 3]
    assert [repeats.count("run the tests", f"{n} failed in 1s") for n in (3, 2)] == [1, 1]


def test_a_check_that_is_repeated_between_new_edits_is_no_loop():
    assert max(counts(step for edit in range(50) for step in (edit, "the tests fail"))) == 1


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"name": "run", "arguments": {"command": "ls"}}),
        'I will look.\n```json\n{"tool": "run", "input": {"command": "ls"}}\n```',
        '<tool_call>\n{"name": "write_file", "arguments": {"path": "a.py", "content": "x =',
        "{'function': {'name': 'run', 'parameters': {'command': 'ls'}}}",
        "<function=run>\n<parameter=command>ls</parameter>\n</function>",
    ],
)
def test_a_call_is_recognised_however_it_is_written(text):
    assert is_call_in_text(text, TOOLS)


@pytest.mark.parametrize(
    "text", ["", "I will run the tests.", '{"name": "run"}', '{"name": "greeter", "arguments": ["--loud"]}']
)
def test_prose_and_other_json_are_no_call(text):
    assert not is_call_in_text(text, TOOLS)
