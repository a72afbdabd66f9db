"""The agents beside the way from brief to plan, each doing its job."""

import re

import pytest

from handrail.rules.roster import ADDRESSABLE
from handrail.team import conversation, listings, repository, retro, rounds
from support.crew import meanwhile, refused
from support.model import call, say, together
from support.replies import brief, build, report, stories, team
from support.repos import files

PATCH = "instruction_patch"
WORKFLOW = {"path": ".github/workflows/ci.yml", "content": "on: push\npermissions: {}\njobs: {}\n"}


def diagnoses(request):
    number = int(re.search(r"^(\d+) user\.message", request["messages"][1]["content"], re.MULTILINE)[1])
    return call("write_diagnosis", summary="It dithered.", claims=[{"claim": "It was asked.", "events": [number]}])


def patch(agent="creative", text="Never ask about colours."):
    return call("propose_instruction_patch", agent=agent, instructions=text)


def look_back(crew, **steps):
    crew.play(**steps)
    retro.start(crew.admin, crew.round)
    crew.run()


def test_every_addressable_agent_holds_a_conversation_and_four_owe_something(crew):
    crew.chat()
    for name in ADDRESSABLE:
        crew.bring(name)
        crew.say(f"A word for {name}.", to=name)
        assert crew.calls(name)[-1]["messages"][-1]["content"] == f"A word for {name}."
    assert [item["agent"] for item in crew.view()["waiting"]] == ["creative", "po", "architect", "dev-lead"]
    assert len({crew.calls(name)[0]["messages"][0]["content"] for name in ADDRESSABLE}) == 8


@pytest.mark.parametrize(
    ("author", "tool", "reader"), [("ux-designer", "write_prototype", "po"), ("staff", "write_rfc", "architect")]
)
def test_the_next_agent_starts_from_the_artifact_and_not_the_transcript(crew, author, tool, reader):
    writes = together(say("Thinking aloud."), call(tool, title="Tabs", body="<p>Two tabs</p>"))
    crew.chat(**{author.replace("-", "_"): [writes, call("offer_handoff", to_agent=reader, note="Keep both.")]})
    crew.bring(author)
    assert crew.item(reader)["artifact_id"]
    crew.approve(reader)
    assert [words in crew.shown(reader) for words in ("Two tabs", "Keep both.", "aloud")] == [True, True, False]


def test_an_agent_has_only_its_own_tools(crew):
    crew.chat(qa=[brief()])
    crew.bring("qa")
    assert "no tool write_brief" in crew.told("qa")[0]
    assert not crew.artifacts("brief")


def test_a_rule_that_no_story_covers_is_shown_with_the_plan(crew):
    crew.start(team("a") | {"creative": [call("write_brief", title="A", summary="B", rules=["Kept.", "Forgotten."])]})
    crew.approve("po")
    assert crew.item("propose_execution_plan")["payload"]["uncovered_rules"] == ["Forgotten."]


def test_infra_delegates_workflows_and_the_area_answers_with_one_pull_request(crew):
    delegates = call("delegate_workflows", task="Test on push.")
    opens = call("open_infra_pr", title="Ship", files=[{"path": "Makefile", "content": "all:\n"}])
    crew.chat(infra=[delegates, opens, delegates], infra_workflows=[call("write_workflows", files=[WORKFLOW])])
    repository.provision(crew.admin, crew.project)
    crew.bring("infra")
    assert "Test on push." in crew.shown("infra-workflows")
    crew.play(infra=[delegates, opens, delegates])
    tip = crew.approve("open_infra_pr")["commit"]
    assert {WORKFLOW["path"], "Makefile"} <= files(repository.clone(crew.project).path, tip).keys()
    assert len(crew.actions("open_infra_pr")) == 1
    assert "It drafted nothing." in crew.told("infra")[-1]


@pytest.mark.parametrize(("stopped", "infra_calls"), [("infra", 1), ("infra-workflows", 2)])
def test_stopping_a_lead_stops_its_subagent_and_stopping_the_subagent_returns_to_the_lead(crew, stopped, infra_calls):
    stops = meanwhile(lambda: conversation.stop(crew.admin, crew.session, stopped), say("Too late."))
    crew.chat(infra=[call("delegate_workflows", task="Test on push.")], infra_workflows=[stops])
    crew.bring("infra")
    assert (crew.status("infra"), crew.status("infra-workflows")) == ("idle", "idle")
    assert len(crew.calls("infra")) == infra_calls


def test_marked_stories_get_a_threat_model_and_a_second_reviewer_whose_objection_counts(crew):
    def measures(request):
        verdict = "approve" if len(crew.calls("qa-performance")) > 1 else "request_changes"
        return call("give_verdict", verdict=verdict, summary="It took a minute.")

    threats = [{"threat": "Guessed ids", "mitigation": "Random ids"}]
    steps = {
        "po": [stories("a", security=True, performance=True)],
        "appsec": [call("write_threat_model", story=key, threats=threats) for key in ("S9", "S1")],
        "T1": [build("a"), report("a"), call("write_file", path="NOTES.md", content="Faster.\n"), report("a")],
        "qa_performance": [measures],
    }
    assert crew.start(team("a") | steps, unattended=True)["status"] == "delivered"
    assert "marked security: S1" in crew.told("appsec")[0]
    assert all("Random ids" in crew.shown(agent) for agent in ("dev-core", "qa-automation"))
    assert [verdict["verdict"] for verdict in crew.artifacts("verdict")] == ["request_changes", "approve"]
    assert "It took a minute." in crew.shown("dev-core")
    assert not crew.calls("qa")
    crew.say("How did it go?", to="qa")
    assert "It took a minute." in crew.shown("qa")


def test_an_approved_patch_changes_the_next_prompt_until_it_is_reverted(crew):
    def prompt():
        crew.say("Go on.")
        return crew.calls("creative")[-1]["messages"][0]["content"]

    crew.start({})
    before = prompt()
    invents = call("write_diagnosis", summary="Hm.", claims=[{"claim": "Made up.", "events": [10**6, 10**30]}])
    look_back(crew, psychologist=[invents, diagnoses], anamnesis=[patch("nobody"), patch()])
    assert "no event 1000000" in crew.told("psychologist")[0]
    [diagnosis] = crew.artifacts("diagnosis")
    [cited] = diagnosis["claims"][0]["events"]
    assert cited == {"session_id": crew.session, "seq": crew.events("user.message")[0]["seq"]}
    assert all(words in crew.shown("anamnesis") for words in ("It dithered.", "Go on.", "agent must be one of"))
    assert crew.item(PATCH)["payload"]["diff"].endswith("@@\n+Never ask about colours.\n")
    with refused("turn_in_progress"):
        retro.start(crew.admin, crew.round)
    assert prompt() == before
    crew.approve(PATCH)
    assert prompt().endswith("Never ask about colours.")
    crew.bring("staff")
    assert "colours" not in crew.shown("staff")
    retro.revert(crew.admin, listings.patches(crew.admin, crew.project)[0]["id"])
    assert prompt() == before


def test_an_ended_round_can_be_looked_back_on_and_a_denied_patch_changes_nothing(crew):
    crew.start({}, unattended=True)
    rounds.cancel(crew.admin, crew.round)
    look_back(crew, psychologist=[diagnoses], anamnesis=[patch()])
    assert crew.deny(PATCH, "Too narrow.")["status"] == "cancelled"
    assert crew.told("anamnesis") == ["Denied: Too narrow."]
    assert not listings.patches(crew.admin, crew.project)
    look_back(crew)
    assert len(crew.events("agent.activated", agent="anamnesis")) == 1
    assert crew.events("agent.error", agent="psychologist", origin="model")
