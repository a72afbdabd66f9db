"""A runner can be killed at any byte of its report. What is left must never look better than the truth."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.workspace.runners.cargo import read_cargo
from handrail.workspace.runners.events import read_events
from handrail.workspace.runners.go import read_go
from handrail.workspace.runners.junit import read_junit
from handrail.workspace.runners.report import settled


def events(truth):
    lines = [{"runner": "pytest"}, *({"id": name, "outcome": outcome} for name, outcome in truth.items()), {"end": 1}]
    return "".join(json.dumps(line) + "\n" for line in lines)


def go(truth):
    verbs = {"passed": "pass", "failed": "fail", "skipped": "skip"}
    steps = [(name, action) for name, outcome in truth.items() for action in ("run", verbs[outcome])]
    return "".join(json.dumps({"Package": "p", "Test": name, "Action": action}) + "\n" for name, action in steps)


def cargo(truth):
    words = {"passed": "ok", "failed": "FAILED", "skipped": "ignored"}
    results = "".join(f"test {name} ... {words[outcome]}\n" for name, outcome in truth.items())
    return f"   Running unittests src/lib.rs (target/deps/p-1f)\nrunning {len(truth)} tests\n{results}"


def junit(truth):
    marks = {"passed": "", "failed": "<failure/>", "skipped": "<skipped/>"}
    cases = "".join(f'<testcase name="{name}">{marks[outcome]}</testcase>' for name, outcome in truth.items())
    return f"<testsuite>{cases}</testsuite>"


FORMATS = st.sampled_from([(events, read_events), (go, read_go), (cargo, read_cargo), (junit, read_junit)])
TRUTHS = st.dictionaries(
    st.from_regex("t_[a-z]{1,6}", fullmatch=True), st.sampled_from(["passed", "failed", "skipped"]), min_size=1
)


def outcomes(report):
    return {case.id.rpartition("::")[2]: case.outcome for case in settled(report.cases if report else [])}


@settings(derandomize=True, deadline=None)
@given(FORMATS, TRUTHS, st.floats(0, 1))
def test_a_whole_report_is_read_exactly_and_a_cut_one_passes_nothing_more(pair, truth, share):
    write, read = pair
    whole = write(truth)

    assert outcomes(read(whole)) == truth
    cut = outcomes(read(whole[: int(len(whole) * share)]))
    assert all(truth[name] == "passed" for name, outcome in cut.items() if outcome == "passed")
