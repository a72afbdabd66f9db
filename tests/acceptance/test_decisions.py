"""Decisions that race, and messages that arrive at awkward moments."""

import threading
from functools import partial

import pytest

from handrail.rules.errors import Failure
from handrail.rules.stop import Stop
from handrail.store import tables
from handrail.store.db import snapshot
from handrail.team import conversation, decisions, endings, inbox, repository, rounds, tasks
from support.crew import Crew, at_once, meanwhile, refused
from support.model import call, error, say, together
from support.replies import TEST, brief, build, report, team

ADR = call("open_adr_pr", title="One file each", body="Simple.")
GIVE_UP = call("report_blocked", reason="No idea.")


@pytest.fixture
def any_crew(shop, any_home):
    return Crew(shop.model)


def fix(crew, **steps):
    repository.provision(crew.admin, crew.project)
    return crew.start(steps, kind="fix", test_command=TEST)


def test_of_simultaneous_decisions_one_takes_effect(any_crew):
    crew = any_crew
    crew.chat(architect=[ADR, ADR])
    crew.bring("architect")
    approve = partial(decisions.approve, crew.admin, crew.item("open_adr_pr")["id"])
    assert sorted(at_once(*[approve] * 6)) == ["already_decided"] * 5 + ["done"]
    crew.run()
    assert len(crew.artifacts("adr")) == len(crew.events("action.approved")) == 1

    action = crew.item("open_adr_pr")["id"]
    approved, denied = at_once(*(partial(act, crew.admin, action) for act in (decisions.approve, decisions.deny)))
    assert sorted([approved, denied]) == ["already_decided", "done"]
    crew.run()
    assert len(crew.told("architect")) == 2
    assert len(crew.artifacts("adr")) == 1 + (approved == "done")


def test_of_simultaneous_answers_one_becomes_the_result(any_crew):
    crew = any_crew
    crew.start({"creative": [call("ask_user", question="Which?", options=["Red", "Blue"]), brief()]}, pace="guided")
    question = crew.item("question")
    assert (question["options"], crew.status("creative")) == (["Red", "Blue"], "awaiting_answer")
    assert not crew.events("agent.done")
    outcomes = at_once(*(partial(inbox.answer, crew.admin, question["id"], word) for word in question["options"]))
    assert sorted(outcomes) == ["already_decided", "done"]
    crew.run()
    assert crew.told("creative")[0] == question["options"][outcomes.index("done")]

    step = partial(inbox.approve, crew.admin, crew.item("bring")["id"])
    assert sorted(at_once(*[step] * 4)) == ["already_decided"] * 3 + ["done"]
    assert len(crew.handoffs()) == 1


def test_a_stop_between_a_call_and_its_result_cancels_it_and_the_next_message_works(crew):
    crew.chat(architect=[together(ADR, call("read_project")), say("Understood.")])
    crew.bring("architect")
    conversation.stop(crew.admin, crew.session, "architect")
    assert [action["status"] for action in crew.actions("open_adr_pr")] == ["cancelled"]
    crew.say("No ADR, please.")
    assert [result.partition(":")[0] for result in crew.told("architect")] == ["cancelled"] * 2
    assert crew.item("stopped_short")["text"] == "Understood."


def test_a_failure_after_the_turn_began_to_wait_leaves_the_decision_in_force(crew):
    crew.chat(architect=[ADR])
    crew.bring("architect")
    with snapshot() as tx:
        job = tx.last(tables.agents, name="architect")
    endings.halt(job, Failure("infra", "The checkout could not be removed."))
    crew.approve("stopped")
    assert crew.waiting() == ["open_adr_pr"]
    crew.approve("open_adr_pr")
    assert crew.told("architect") == ["Merged into the delivery branch."]


@pytest.mark.parametrize("act", ["skip", "cancel"])
def test_a_commit_that_waits_in_the_queue_is_not_merged_after(crew, monkeypatch, act):
    from handrail.delivery import merge_queue

    with monkeypatch.context() as held:
        held.setattr(merge_queue, "advance", lambda key, stop: None)
        base = fix(crew, T1=[build("hello"), report("hello")])["commit"]
    with snapshot() as tx:
        assert tx.last(tables.submissions).status == "queued"
    tasks.skip(crew.admin, crew.round, "T1") if act == "skip" else rounds.cancel(crew.admin, crew.round)
    merge_queue.advance(f"mrq_{crew.round}", Stop())
    ended = crew.run()
    assert (ended["commit"], ended["status"]) == (base, "cancelled")


def test_a_message_during_the_last_call_starts_another_turn(crew):
    speaks = meanwhile(lambda: conversation.say(crew.admin, crew.round, "And in Welsh."), say("Done."))
    crew.start({"creative": [brief(), speaks]})
    assert crew.calls("creative")[-1]["messages"][-1]["content"] == "And in Welsh."


def test_a_developer_and_a_reviewer_read_a_message_before_their_work_counts(crew):
    def says(text, to=None):
        conversation.say(crew.admin, crew.round, text, to)

    approves = call("give_verdict", verdict="approve", summary="Fine.")
    objects = call("give_verdict", verdict="request_changes", summary="Too slow.")
    steps = {
        "T1": [meanwhile(partial(says, "No comments."), build("hello")), report("hello"), GIVE_UP],
        "qa_automation": [meanwhile(partial(says, "Be strict.", "qa-automation"), approves), objects],
    }
    fix(crew, **steps)
    assert "No comments." in str(crew.calls("dev-main")[1]["messages"])
    assert "No comments." in crew.shown("qa-automation")
    assert "Be strict." in crew.shown("qa-automation")
    assert [verdict["summary"] for verdict in crew.artifacts("verdict")] == ["Too slow."]


def test_every_message_to_a_blocked_task_is_read_once(crew):
    fix(crew, T1=[GIVE_UP] * 3)
    conversation.say(crew.admin, crew.round, "Try the first way.")
    crew.say("Or the second.", to="T1")
    crew.approve("blocked_task")
    assert [crew.shown("dev-main").count(words) for words in ("the first way", "the second")] == [1, 1]


def test_stopping_a_developer_blocks_its_task(crew):
    fix(crew, T1=[meanwhile(lambda: conversation.stop(crew.admin, crew.session, "T1"), build("hello"))])
    assert (crew.tasks(), crew.item("blocked_task")["origin"]) == ({"T1": "blocked"}, "policy")
    assert not crew.events("tool.result")


def test_a_message_with_no_addressee_is_refused_while_several_work(crew):
    both = threading.Barrier(2, timeout=60)

    def tries():
        both.wait()
        with refused("invalid") as caught:
            conversation.say(crew.admin, crew.round, "Hurry.")
        assert "T1, T2" in caught.value.detail
        both.wait()

    crew.start(team("a", "b") | dict.fromkeys(["T1", "T2"], (meanwhile(tries, GIVE_UP),)), unattended=True)
    assert not crew.events("user.message", text="Hurry.")


def test_a_message_to_an_agent_whose_call_failed_tries_again(crew):
    crew.start({"creative": [error(400)]})
    assert crew.waiting() == ["stopped"]
    crew.play(creative=[brief()])
    crew.say("Once more.")
    assert (crew.waiting(), "Once more." in crew.shown("creative")) == (["po"], True)
