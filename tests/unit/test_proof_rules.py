"""A wrong proof is never accepted, and a right one never refused."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.rules import proof
from handrail.rules.results import SuiteRun

seeded = settings(derandomize=True, max_examples=150, deadline=None)
outcomes = st.dictionaries(st.sampled_from("abcde"), st.sampled_from(["passed", "failed", "skipped"]))


def ran(results=None, /, **more):
    results = (results or {}) | more
    lists = {kind: tuple(n for n in sorted(results) if results[n] == kind) for kind in ("passed", "failed", "skipped")}
    return SuiteRun("test", int(bool(lists["failed"])), "runner", **lists)


def unknown(status):
    return SuiteRun("test", status)


def unloadable(**results):
    return replace(ran(results, file="failed"), load_error=True)


def accepted(before, after):
    return not proof.passing_fault(after) and not proof.shown_by(before, after).fault


@pytest.mark.parametrize(
    ("named", "counted"),
    [("a.js", ("a.js::x", "pkg::T")), ("data.json", ("a.js::x", "b.js::x", "pkg::T"))],
    ids=["a test file", "only data"],
)
def test_a_failure_is_left_out_only_if_it_is_known_to_lie_in_another_file(named, counted):
    run = ran(dict.fromkeys(["a.js::x", "b.js::x", "pkg::T"], "failed"))
    assert proof.for_files(run, named.__eq__, ["a.js", "b.js", "data.json"]).failed == counted


@seeded
@given(outcomes, outcomes)
def test_the_suite_blocks_exactly_for_a_new_failure_or_when_nothing_ran(old, new):
    fresh = any(result == "failed" and old.get(name) != "failed" for name, result in new.items())
    assert bool(proof.suite_fault(ran(new), ran(old))) == (fresh or set(new.values()) <= {"skipped"})


@seeded
@given(outcomes, outcomes, st.booleans())
def test_an_accepted_proof_has_a_failure_before_and_a_test_that_newly_passes(old, new, load_error):
    before = replace(ran(old), load_error=load_error and "failed" in old.values())
    if accepted(before, ran(new)):
        shown = proof.shown_by(before, ran(new))
        assert before.failed and "failed" not in new.values() and shown.tests
        assert all(new[name] == "passed" and old.get(name, "failed") == "failed" for name in shown.tests)
        assert not any(new.get(name) == "skipped" for name in before.failed)
        assert shown.weak or set(shown.tests) & set(before.failed)


@seeded
@given(outcomes)
def test_mending_every_failure_is_a_proof(old):
    before = ran(old, mended="failed")
    after = ran({name: result.replace("failed", "passed") for name, result in old.items()}, mended="passed")
    assert accepted(before, after)
    assert proof.shown_by(before, after) == proof.Shown(tests=list(before.failed))


@seeded
@given(outcomes, st.sampled_from(["skipped", None]))
def test_skipping_or_deleting_every_failure_is_no_proof(old, fate):
    new = {name: kept for name, result in old.items() if (kept := fate if result == "failed" else result)}
    assert not accepted(ran(old), ran(new))
    assert proof.lost_tests(ran(new), ran(old)) == list(ran(old).failed)


@seeded
@given(outcomes, outcomes, outcomes)
def test_only_a_failure_that_does_not_repeat_is_flaky(old, one, other):
    for name in proof.flaky(ran(one), ran(other), ran(old)):
        assert {one[name], other[name]} == {"passed", "failed"}


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        pytest.param(unloadable(), ran(a="passed"), "weak", id="a new module"),
        pytest.param(unloadable(b="skipped"), ran(a="passed", b="skipped"), "weak", id="beside an old skip"),
        pytest.param(replace(ran(), timed_out=True, exit_code=None), ran(a="passed"), "weak", id="an endless loop"),
        pytest.param(replace(unknown(127), started=False), ran(a="passed"), "weak", id="a first manifest"),
        pytest.param(ran(a="failed"), replace(ran(a="passed"), exit_code=2), "proven", id="a coverage threshold"),
        pytest.param(unknown(1), unknown(0), "proven", id="an unknown runner"),
        pytest.param(unloadable(), ran(a="passed", b="skipped"), "refused", id="a new skip"),
        pytest.param(unloadable(a="passed"), ran(a="passed"), "refused", id="a broken file deleted"),
        pytest.param(replace(ran(), exit_code=5), ran(a="passed"), "refused", id="no test found before"),
        pytest.param(ran(a="failed", b="skipped"), ran(b="passed"), "refused", id="only skipped before"),
        pytest.param(ran(a="failed"), unknown(0), "refused", id="the runner replaced by true"),
        pytest.param(unknown(0), unknown(0), "refused", id="an unknown runner that always passes"),
    ],
)
def test_proofs_at_the_edges(before, after, verdict):
    weak = proof.shown_by(before, after).weak
    assert ("refused" if not accepted(before, after) else "weak" if weak else "proven") == verdict


@pytest.mark.parametrize(
    ("run", "before"),
    [
        pytest.param(unknown(0), ran(a="passed"), id="the runner replaced by true"),
        pytest.param(unknown(1), unknown(1), id="an unknown runner that was red"),
        pytest.param(unloadable(), unloadable(), id="still nothing loads"),
        pytest.param(replace(ran(a="passed"), exit_code=1), ran(a="passed"), id="another step fails"),
        pytest.param(*[ran({"a": "passed", "(unfinished run)": "failed"})] * 2, id="the run is cut short again"),
    ],
)
def test_a_suite_that_shows_nothing_blocks(run, before):
    assert proof.suite_fault(run, before)


@pytest.mark.parametrize("trouble", [{"exit_code": 1}, {"exit_code": None, "timed_out": True}])
def test_a_second_run_that_fails_in_another_way_excuses_nothing(trouble):
    assert proof.flaky(ran(a="failed"), ran(a="passed"), ran(a="passed")) == ["a"]
    assert proof.flaky(ran(a="failed"), replace(ran(a="passed"), **trouble), ran(a="passed")) == []


@pytest.mark.parametrize(
    ("now", "holds"),
    [(ran(renamed="passed", b="passed"), True), (ran(b="passed"), False), (ran(a="skipped", b="passed"), False)],
)
def test_a_proof_survives_a_new_name_but_not_a_deletion_or_a_skip(now, holds):
    assert proof.still_holds(["a"], ["a", "b"], now) == holds
