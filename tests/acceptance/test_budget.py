"""A round's budget: reserved before each call, and raised only by its owner."""

import pytest

from handrail.team import conversation, decisions, listings, resuming, retro, sessions
from support.crew import refused
from support.model import call, error, say
from support.replies import brief, team

GIVE_UP = call("report_blocked", reason="No idea.")
# At the scripted model's price the longest reply costs 0.16 USD, so 0.25 USD holds one reservation and not two.
ONE_CALL = 0.25


def costly(reply):
    return reply | {"usage": {"input": 10, "output": 15_000}}


def test_at_the_limit_the_round_pauses_and_goes_on_when_the_owner_approves(crew):
    paused = crew.start({"creative": [costly(brief())]}, budget_usd=ONE_CALL, allow=("*",))
    assert (paused["status"], crew.waiting(), len(crew.model.requests)) == ("over_budget", ["spend"], 1)
    with refused("forbidden"):
        decisions.approve(crew.member("maintainer"), crew.item("spend")["id"])
    resuming.resume(crew.admin, crew.round)
    assert crew.run()["waiting"] == paused["waiting"]
    assert crew.approve("spend")["budget_usd"] == 2 * ONE_CALL
    assert (crew.waiting(), len(crew.artifacts("brief")), len(crew.model.requests)) == (["po"], 1, 2)
    assert listings.project(crew.admin, crew.project)["budget_usd"] == 20


def test_one_approval_is_enough_for_a_budget_far_too_small(crew):
    crew.start({"creative": [say("Which?")]}, budget_usd=0.0001, token_budget=5)
    assert not crew.model.requests
    crew.approve("spend")
    assert crew.waiting() == ["stopped_short"]


def test_agents_that_work_at_once_cannot_overshoot_and_share_one_action(crew):
    names = "a", "b", "c"
    steps = team(*names) | {f"T{n}": [costly(GIVE_UP)] for n in (1, 2, 3)}
    paused = crew.start(steps, budget_usd=ONE_CALL, max_parallel=3, unattended=True)
    assert paused["usage"]["cost_usd"] <= ONE_CALL
    assert (paused["status"], len(crew.calls("dev-core")), len(crew.actions("spend"))) == ("over_budget", 1, 1)
    assert crew.approve("spend")["usage"]["cost_usd"] <= 2 * ONE_CALL
    assert len(crew.calls("dev-core")) == 3


def test_a_failed_or_stopped_call_holds_no_reservation(crew):
    def stops(_request):
        conversation.stop(crew.admin, crew.session, "staff")
        return say("Too late.")

    crew.start({"creative": [error(400)], "staff": [stops]}, budget_usd=ONE_CALL)
    crew.bring("staff")
    crew.bring("qa")
    assert (len(crew.calls("qa")), crew.actions("spend")) == (1, [])


@pytest.mark.parametrize("by_rule", [False, True])
def test_a_denial_fails_the_round_and_resume_passes_no_checkpoint(crew, by_rule):
    crew.set_policy(*[("spend", "deny")] * by_rule)
    crew.start({"creative": [costly(brief())]}, budget_usd=ONE_CALL)
    failed = crew.view() if by_rule else crew.deny("spend")
    assert (failed["status"], failed["waiting"]) == ("failed", [])
    crew.set_policy()
    crew.play()
    resuming.resume(crew.admin, crew.round)
    crew.run()
    crew.approve("spend")
    assert (crew.waiting(), crew.calls("po")) == (["po"], [])


@pytest.mark.parametrize("act", ["stop", "close"])
def test_the_action_lapses_with_the_last_agent_that_waits_for_it(crew, act):
    crew.start({}, budget_usd=0.01)
    crew.bring("staff")
    conversation.stop(crew.admin, crew.session, "creative")
    assert crew.run()["status"] == "over_budget"
    conversation.stop(crew.admin, crew.session, "staff") if act == "stop" else sessions.close(crew.admin, crew.session)
    assert crew.run()["status"] == "waiting"
    assert [action["status"] for action in crew.actions("spend")] == ["cancelled"]


def test_an_unknown_cost_is_not_zero_and_its_tokens_are_limited(crew):
    huge = brief() | {"usage": {"input": 9_990_000, "output": 10}}
    paused = crew.start({"creative": [huge]}, model="openai-chat:unlisted")
    assert (paused["status"], paused["usage"]["cost_usd"]) == ("over_budget", None)
    assert "from 10,000,000 to 20,000,000 tokens" in crew.item("spend")["summary"]


def test_a_retrospective_pauses_on_the_rounds_budget_and_a_denial_ends_only_itself(crew):
    crew.start({"creative": [costly(say("Which?"))]}, budget_usd=ONE_CALL)
    retro.start(crew.admin, crew.round)
    assert crew.run()["status"] == "waiting"
    assert crew.deny("spend")["status"] == "waiting"
    assert (crew.waiting(), crew.calls("psychologist")) == (["stopped_short"], [])
    retro.start(crew.admin, crew.round)
    crew.run()
    crew.approve("spend")
    assert len(crew.calls("psychologist")) == 1


@pytest.mark.parametrize(("team_is_stopped", "status"), [(False, "failed"), (True, "waiting")])
def test_a_denial_fails_the_round_only_while_its_team_waits_too(crew, team_is_stopped, status):
    crew.start({"creative": [costly(say("Which?"))]}, budget_usd=ONE_CALL)
    retro.start(crew.admin, crew.round)
    crew.run()
    harmless = crew.item("spend")["id"]
    crew.bring("staff")
    assert crew.run()["status"] == "over_budget"
    with refused("already_decided"):
        decisions.deny(crew.admin, harmless)
    if team_is_stopped:
        conversation.stop(crew.admin, crew.session, "staff")
        crew.run()
    assert crew.deny("spend")["status"] == status
