"""What each pace does by itself, and what it leaves to a person."""

import pytest

from handrail.team import conversation, execution, inbox, projects, repository, resuming, sessions
from support.crew import meanwhile, refused
from support.model import call, error, say, together
from support.replies import MODULE_MAP, brief, plan, stories, team

THREAT = call("write_threat_model", story="S1", threats=[{"threat": "Guessed ids", "mitigation": "Random ids"}])
ADR = call("open_adr_pr", title="One file each", body="Simple.")
GIVES_UP = {"T1": [call("report_blocked", reason="No idea.")]}


def test_checkpoints_takes_the_brief_the_plan_and_the_merge(crew):
    crew.start(team("hello") | {"creative": [brief()], "po": [stories("hello")]})
    assert crew.waiting() == ["po"]
    crew.approve("po")
    assert crew.waiting() == ["propose_execution_plan"]
    assert crew.approve("propose_execution_plan")["status"] == "delivered"
    assert crew.approve("merge_protected")["status"] == "merged"
    route = [("creative", "po"), ("po", "architect"), ("architect", "infra"), ("architect", "dev-lead")]
    assert crew.handoffs() == [(*step, "completed") for step in route]
    assert [event["actor"]["id"] for event in crew.events("handoff.accepted")] == [crew.admin.id, *["pace"] * 3]
    for kind in ("architecture.readiness_confirmed", "execution.activated"):
        assert [event["actor"] for event in crew.events(kind)] == [{"kind": "system", "id": "pace"}]
    assert crew.waiting() == []
    assert len(crew.events("session.closed")) == 2


def test_guided_leaves_every_step_to_a_person_and_always_names_it(crew):
    steps = {"creative": [brief()], "architect": [call("write_module_map", **MODULE_MAP), ADR]}
    crew.start(team("hello") | steps | GIVES_UP, pace="guided")
    for step in ("bring", "architect", "open_adr_pr", "architecture_ready"):
        assert crew.waiting() == [step]
        crew.approve(step)
    assert crew.waiting() == ["infra", "dev-lead"]
    crew.approve("dev-lead")
    assert crew.approve("propose_execution_plan")["tasks"] == []
    assert crew.waiting() == ["infra", "start_execution"]
    crew.approve("start_execution")
    assert crew.tasks() == {"T1": "blocked"}
    assert "pace" not in {event["actor"]["id"] for event in crew.events("handoff.accepted")}


def test_other_offers_wait_for_a_person(crew):
    crew.start(team("hello") | {"po": [together(stories("hello"), call("offer_handoff", to_agent="ux-designer"))]})
    crew.approve("po")
    assert crew.waiting() == ["ux-designer"]
    crew.approve("ux-designer")
    assert crew.waiting() == ["bring"]
    crew.answer("bring", "One more story, please.")
    assert "One more story" in crew.shown("po")


def test_a_rejected_brief_is_not_offered_again_until_it_is_rewritten(crew):
    crew.start({"creative": [brief("First"), say("Here."), brief("Second")]})
    crew.deny("po")
    assert crew.waiting() == ["bring"]
    crew.say("Shorter.")
    assert [status for *_, status in crew.handoffs()] == ["rejected", "offered"]


@pytest.mark.parametrize("ending", [THREAT, say("No threats."), error(400)], ids=["finishes", "gives_up", "fails"])
def test_the_builders_come_once_appsec_has_finished_or_failed(crew, ending):
    crew.start(team("hello") | {"po": [stories("hello", security=True)], "appsec": [ending]})
    crew.approve("po")
    [*_, last] = crew.events("agent.status", agent="appsec")
    assert last["seq"] < crew.events("agent.activated", agent="infra")[0]["seq"]
    assert "propose_execution_plan" in crew.waiting()
    assert ("Guessed ids" in crew.shown("dev-lead")) == (ending is THREAT)
    assert bool(crew.events("agent.error", agent="appsec")) == (ending is not THREAT)


def test_neither_appsec_nor_the_pace_overrides_a_rejection(crew):
    second = call("write_threat_model", story="S2", threats=[{"threat": "Floods", "mitigation": "Limits"}])
    rejects = meanwhile(lambda: inbox.deny(crew.admin, crew.item("infra")["id"]), second)
    crew.start(team("a", "b") | {"po": [stories("a", "b", security=True)], "appsec": [THREAT, rejects]})
    crew.approve("po")
    assert crew.handoffs()[2:] == [("appsec", "infra", "rejected"), ("appsec", "dev-lead", "accepted")]


def test_after_a_stop_the_pace_waits_until_the_round_is_resumed(crew):
    stops = meanwhile(lambda: conversation.stop(crew.admin, crew.session, "architect"), say("Too late."))
    crew.start(team("hello") | {"architect": [call("write_module_map", **MODULE_MAP), stops]})
    crew.approve("po")
    assert (crew.status("architect"), crew.waiting()) == ("idle", ["architecture_ready"])
    resuming.resume(crew.admin, crew.round)
    crew.run()
    assert crew.waiting() == ["propose_execution_plan"]


def test_a_change_of_pace_takes_effect_at_once(crew):
    crew.chat(**team("hello"))
    crew.bring("po")
    projects.change(crew.admin, crew.project, pace="checkpoints")
    crew.run()
    assert crew.waiting() == ["propose_execution_plan"]


def test_an_approved_plan_starts_once_the_missing_repository_is_provisioned(crew, tmp_path):
    crew.project = projects.create(crew.admin, "blocked", str(tmp_path / "parent" / "repo")).id
    (tmp_path / "parent").write_text("a file where a folder is needed")
    crew.start(team("hello") | GIVES_UP, unattended=True)
    assert "could not be created" in crew.item("start_execution")["text"]
    (tmp_path / "parent").unlink()
    repository.provision(crew.admin, crew.project)
    assert crew.run()["tasks"]


def test_the_next_step_keeps_its_id_and_lapses_when_it_is_taken_another_way(crew):
    crew.start({"creative": [brief()]}, pace="guided")
    step = crew.item("bring")
    resuming.resume(crew.admin, crew.round)
    assert crew.run()["waiting"] == [step]
    crew.bring("po")
    with refused("already_decided"):
        inbox.approve(crew.admin, step["id"])


@pytest.mark.parametrize(("rules", "aside"), [([], ["parallelize"]), ([("parallelize", "deny")], [])])
def test_a_decision_on_the_side_does_not_hide_the_next_step(crew, rules, aside):
    crew.set_policy(*rules)
    crew.start({"creative": [brief()]}, pace="guided")
    execution.parallelize(crew.admin, crew.project, 5)
    crew.run()
    assert crew.waiting() == ["bring", *aside]


def test_a_round_whose_session_was_closed_says_who_is_missing(crew):
    crew.start({"creative": [brief()]})
    sessions.close(crew.admin, crew.session)
    crew.run()
    assert crew.item("bring")["agent"] == "po"
    crew.approve("bring")
    assert crew.waiting() == ["stopped_short"]


def test_a_fix_round_whose_session_was_closed_is_started_again(crew):
    repository.provision(crew.admin, crew.project)
    crew.start(GIVES_UP, kind="fix", test_command="true")
    with refused("invalid"):
        crew.bring("po")
    sessions.close(crew.admin, crew.session)
    crew.run()
    assert crew.waiting() == ["start_execution"]
    crew.approve("start_execution")
    assert (crew.waiting(), len(crew.calls("dev-main"))) == (["blocked_task"], 2)


@pytest.mark.parametrize("agent", ["creative", "po", "architect", "dev-lead"])
def test_stopping_short_ends_the_turn_and_is_a_question_that_a_message_answers(crew, agent):
    crew.chat(**{agent.replace("-", "_"): [say("Which colour?"), say("Which shade?")]})
    crew.bring(agent)
    question = crew.item("stopped_short")
    assert (question["kind"], question["text"], crew.status(agent)) == ("question", "Which colour?", "awaiting_answer")
    assert len(crew.events("agent.done")) == 1
    crew.say("Blue.")
    assert "Blue." in crew.shown(agent)
    assert [item["text"] for item in crew.view()["waiting"]] == ["Which shade?"]
    with refused("already_decided"):
        inbox.answer(crew.admin, question["id"], "Red.")


def test_a_question_lapses_when_a_person_supplies_what_was_owed(crew):
    crew.chat()
    crew.bring("architect")
    projects.set_module_map(crew.admin, crew.project, {"modules": [], "test_command": "true"})
    crew.run()
    assert (crew.status("architect"), crew.waiting()) == ("idle", ["architecture_ready"])


def test_unattended_nobody_is_asked_and_the_merge_stays_pending(crew):
    asks = call("ask_user", question="Which language?")
    online = call("run", command="echo online", network=True)
    astray = together(brief(), call("offer_handoff", to_agent="staff"))
    steps = {"creative": [asks, astray], "dev_lead": [online, plan("hello")]}
    assert crew.start(team("hello") | steps, unattended=True)["status"] == "delivered"
    assert "decide, and record the assumption" in crew.told("creative")[0]
    assert crew.told("dev-lead")[0].startswith("Denied: Nobody attends")
    assert crew.waiting() == ["merge_protected"]


def test_unattended_an_agent_is_reminded_twice_and_resume_goes_on_from_there(crew):
    failed = crew.start(team("hello") | {"po": [say("Hm.")] * 3}, unattended=True)
    assert (failed["status"], len(crew.calls("po")), failed["waiting"]) == ("failed", 3, [])
    assert "po wrote no stories" in failed["reason"]
    assert crew.events("agent.error", agent="po", origin="model")
    crew.play(**team("hello"))
    resuming.resume(crew.admin, crew.round)
    crew.run()
    assert (crew.waiting(), len(crew.calls("creative"))) == (["propose_execution_plan"], 1)


def test_unattended_a_blocked_task_is_not_retried(crew):
    failed = crew.start(team("hello") | GIVES_UP, unattended=True)
    assert (failed["status"], len(crew.calls("dev-core"))) == ("failed", 1)
    assert "No idea." in failed["reason"]


@pytest.mark.parametrize(
    ("steps", "waiting"),
    [
        ({"creative": [call("ask_user", question="Which?"), brief()]}, "question"),
        ({"creative": [say("Which?"), brief()]}, "stopped_short"),
        ({"creative": [brief()]}, "po"),
    ],
)
def test_resuming_unattended_settles_what_already_waited(crew, steps, waiting):
    crew.start(steps)
    assert crew.waiting() == [waiting]
    resuming.resume(crew.admin, crew.round, unattended=True)
    assert "po wrote no stories" in crew.run()["reason"]


def test_resuming_unattended_denies_a_waiting_command_and_approves_a_waiting_plan(crew):
    crew.start(team("hello") | {"infra": [call("run", command="echo online", network=True)]} | GIVES_UP)
    crew.approve("po")
    assert sorted(crew.waiting()) == ["propose_execution_plan", "run_command"]
    resuming.resume(crew.admin, crew.round, unattended=True)
    assert crew.run()["tasks"]
    assert crew.told("infra")[0].startswith("Denied: Nobody attends")


def test_resuming_unattended_reminds_an_agent_that_was_stopped(crew):
    crew.start({"creative": [call("ask_user", question="Which?")]})
    conversation.stop(crew.admin, crew.session, "creative")
    crew.run()
    assert crew.waiting() == ["message"]
    resuming.resume(crew.admin, crew.round, unattended=True)
    assert "after 2 reminders" in crew.run()["reason"]
