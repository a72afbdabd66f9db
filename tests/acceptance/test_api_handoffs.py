"""Offers, activation and the milestone, as a client sees them."""

import json
import threading

import pytest
import sqlalchemy as sa

from support.api import Desk, at_once
from support.model import call, results, say, script
from support.product import wait_for
from support.replies import MODULE_MAP, brief, stories

ON_BOTH_DATABASES = True


def play(desk, **steps):
    desk.server.model.answer = script(**steps)


def statuses(desk, **match):
    return [handoff["status"] for handoff in desk.list("handoffs", **match)]


@pytest.mark.parametrize("name", ["nobody", "", "dev-core", "qa-automation", "secops", "appsec", "psychologist"])
def test_an_offer_to_an_unaddressable_agent_writes_nothing(desk, name):
    before = desk.events()
    desk.api.refused(400, "agent_not_addressable", "POST", f"/sessions/{desk.session}/handoffs", to_agent=name)
    assert (desk.list("handoffs"), desk.events()) == ([], before)


def test_an_agents_offer_obeys_the_same_rules(desk):
    play(desk, staff=[call("offer_handoff", to_agent="secops"), call("offer_handoff", to_agent="qa")])
    offered = desk.offer("qa")["handoff"]
    desk.bring("staff")
    assert desk.list("handoffs", to_agent="secops") == []
    assert desk.list("handoffs", to_agent="qa") == [offered]


def test_an_active_agent_takes_no_offer_until_its_session_closes(desk):
    desk.bring("qa")
    other = desk.open()
    desk.api.refused(409, "agent_already_active", "POST", f"/sessions/{other}/handoffs", to_agent="qa")
    assert (statuses(desk), desk.events("handoff.offered", other)) == (["accepted"], [])
    desk.close()
    assert desk.offer("qa", other)["outcome"] == "created"


def test_an_agent_reads_the_refusal_of_its_offer(desk):
    play(desk, staff=[call("offer_handoff", to_agent="qa")])
    desk.bring("qa")
    refusal = desk.api.refused(409, "agent_already_active", "POST", f"/sessions/{desk.session}/handoffs", to_agent="qa")
    desk.bring("staff")
    assert refusal["detail"] in results(desk.asked("staff")[-1])[0]
    assert [event["payload"]["origin"] for event in desk.events() if "origin" in event["payload"]] == ["policy"]


def test_simultaneous_offers_make_one_row_and_one_event(desk):
    answers = at_once(8, lambda: desk.api.post(f"/sessions/{desk.session}/handoffs", to_agent="po"))
    assert sorted(answer["outcome"] for answer in answers) == ["already_offered"] * 7 + ["created"]
    assert {answer["handoff"]["id"] for answer in answers} == {handoff["id"] for handoff in desk.list("handoffs")}
    assert len(desk.events("handoff.offered")) == 1


def test_within_a_session_only_another_artifact_replaces_an_offer(desk):
    first, second = desk.map_modules()["id"], desk.map_modules()["id"]
    bodies = [{"artifact_id": first}, {"artifact_id": first}, {}, {"artifact_id": second}]
    outcomes = [desk.offer("po", **body)["outcome"] for body in bodies]
    assert outcomes == ["created", "already_offered", "already_offered", "replaced_offer"]
    assert (statuses(desk), len(desk.events("handoff.offered"))) == (["superseded", "offered"], 2)


@pytest.mark.parametrize("closed", [False, True])
def test_an_offer_from_another_session_supersedes_in_the_old_one(desk, closed):
    old, other = desk.offer("po")["handoff"], desk.open()
    if closed:
        desk.close()
    before = desk.events()
    new = desk.offer("po", other)
    *unchanged, event = desk.events()
    assert (new["outcome"], statuses(desk), unchanged) == ("replaced_offer", ["superseded", "offered"], before)
    assert (event["type"], event["actor"]) == ("handoff.superseded", {"kind": "system", "id": "handoff-lifecycle"})
    facts = {"handoff_id": old["id"], "to_agent": "po", "reason": "new_offer", "replaced_by": new["handoff"]["id"]}
    assert event["payload"] == facts


def test_an_offer_cannot_carry_another_projects_artifact(desk):
    foreign = Desk(desk.server).map_modules()["id"]
    desk.api.refused(404, "not_found", "POST", f"/sessions/{desk.session}/handoffs", to_agent="po", artifact_id=foreign)


def test_direct_activation_supersedes_an_offer_even_in_a_closed_session(desk):
    desk.offer("creative")
    other = desk.open()
    desk.close()
    desk.step(f"/sessions/{other}/agents/creative/activate")
    [event] = desk.events("handoff.superseded")
    assert statuses(desk) == ["superseded"]
    assert (event["payload"]["reason"], event["payload"]["replaced_by"]) == ("agent_activated", None)


def test_activating_execution_supersedes_offers_to_its_leads(desk):
    desk.map_modules()
    desk.step(f"{desk.project}/repository")
    for name in ("dev-lead", "qa", "staff"):
        desk.offer(name)
    desk.activate()
    assert statuses(desk) == ["superseded", "superseded", "offered"]
    assert {event["payload"]["reason"] for event in desk.events("handoff.superseded")} == {"agent_activated"}


def test_direct_activation_needs_an_accepted_handoff_in_that_session(desk):
    other = desk.open()
    desk.offer("qa")
    desk.api.refused(409, "handoff_required", "POST", f"/sessions/{desk.session}/agents/qa/activate")
    desk.accept("qa")
    desk.api.refused(409, "agent_already_active", "POST", f"/sessions/{other}/agents/qa/activate")
    desk.close()
    desk.api.refused(409, "handoff_required", "POST", f"/sessions/{other}/agents/qa/activate")


def test_creative_needs_no_handoff_and_waits_for_a_message(desk):
    desk.api.refused(409, "agent_not_active", "POST", f"/sessions/{desk.session}/agents/creative/messages", text="Hi")
    assert desk.step(f"/sessions/{desk.session}/agents/creative/activate")["status"] == "idle"
    assert desk.asked("creative") == []
    desk.say("creative", "A greeter, please")
    assert "A greeter, please" in json.dumps(desk.asked("creative")[0]["messages"])


def test_activating_an_active_agent_changes_nothing(desk):
    desk.bring("qa")
    agents, events = desk.api.items(f"/sessions/{desk.session}/agents"), desk.events()
    assert [desk.step(f"/sessions/{desk.session}/agents/qa/activate")] == agents
    assert (desk.events(), len(desk.asked("qa"))) == (events, 1)


def test_simultaneous_accepts_activate_once_and_start_one_turn(desk):
    offer = desk.offer("qa")["handoff"]
    answers = at_once(6, lambda: desk.api.send("POST", f"/handoffs/{offer['id']}/accept").json())
    desk.settle()
    assert [answer["code"] for answer in answers if "code" in answer] == ["handoff_not_offered"] * 5
    assert (statuses(desk), len(desk.events("agent.activated")), len(desk.asked("qa"))) == (["accepted"], 1, 1)


def test_only_an_offered_handoff_in_an_open_session_can_be_accepted(desk):
    rejected, superseded, stranded = (desk.offer(name)["handoff"]["id"] for name in ("po", "qa", "staff"))
    assert desk.step(f"/handoffs/{rejected}/reject")["status"] == "rejected"
    desk.offer("qa", desk.open())
    for gone in (rejected, superseded):
        desk.api.refused(409, "handoff_not_offered", "POST", f"/handoffs/{gone}/accept")
    desk.close()
    desk.api.refused(409, "session_closed", "POST", f"/handoffs/{stranded}/accept")
    assert desk.api.items("/inbox", id=stranded) == desk.events("agent.activated") == []


def test_a_persons_offer_comes_from_the_newest_agent_and_asks_nobody(desk):
    desk.bring("qa")
    desk.bring("staff")
    desk.offer("po")
    assert [handoff["from_agent"] for handoff in desk.list("handoffs")] == ["user", "qa", "staff"]
    person = {"kind": "user", "id": desk.api.get("/me")["id"]}
    assert [event["actor"] for event in desk.events("handoff.offered")] == [person] * 3
    assert desk.list("actions") == []


def test_the_reason_for_a_rejection_reaches_the_agent_that_offered(desk):
    play(desk, creative=[brief(), call("offer_handoff", to_agent="po")])
    desk.bring("creative")
    [offer] = desk.list("handoffs", to_agent="po")
    assert offer["artifact_id"] == desk.list("artifacts", kind="brief")[0]["id"]
    desk.step(f"/handoffs/{offer['id']}/reject", reason="Too polite.")
    assert "Too polite." in json.dumps(desk.asked("creative")[-1]["messages"])


def test_simultaneous_confirmations_record_one_milestone_and_call_no_model(desk):
    module_map = desk.map_modules()["id"]
    answers = at_once(6, lambda: desk.api.post(f"/sessions/{desk.session}/architecture-ready"))
    desk.settle()
    served = {"infra": "offered", "dev-lead": "offered"}
    assert answers.count({"outcome": "created", "offered": ["infra", "dev-lead"], "already_served": {}}) == 1
    assert answers.count({"outcome": "already_offered", "offered": [], "already_served": served}) == 5
    assert [event["type"] for event in desk.events()[1:]] == ["architecture.readiness_confirmed"] + [
        "handoff.offered"
    ] * 2
    assert [handoff["artifact_id"] for handoff in desk.list("handoffs")] == [module_map] * 2
    assert desk.asked("") == []


def test_the_milestone_skips_an_active_agent_but_not_an_offer_that_cannot_be_accepted(desk):
    desk.map_modules()
    desk.bring("infra")
    other = desk.open()
    desk.offer("dev-lead", other)
    desk.close(other)
    answer = desk.step(f"/sessions/{desk.session}/architecture-ready")
    assert (answer["offered"], answer["already_served"]) == (["dev-lead"], {"infra": "active"})


def test_the_milestone_needs_a_module_map_and_an_architect_at_rest(desk):
    ready, release = f"/sessions/{desk.session}/architecture-ready", threading.Event()
    desk.api.refused(400, "no_module_map", "POST", ready)
    desk.map_modules()
    play(desk, architect=[lambda _: release.wait(60) and say("Done.")])
    desk.api.post(f"/handoffs/{desk.offer('architect')['handoff']['id']}/accept")
    wait_for(lambda: desk.asked("architect"), "the model call")
    desk.api.refused(409, "turn_in_progress", "POST", ready)
    release.set()
    desk.settle()
    assert desk.step(ready)["outcome"] == "created"


def threat_models(count):
    threats = [{"threat": "Guessed ids", "mitigation": "Random ids"}]
    return [call("write_threat_model", story=f"S{n}", threats=threats) for n in range(1, count + 1)]


def test_ten_threat_models_make_three_offers(desk):
    play(desk, po=[stories(*"abcdefghij", security=True)], appsec=threat_models(10))
    desk.bring("po")
    desk.map_modules()
    written, offers = desk.list("artifacts", kind="threat_model"), desk.list("handoffs", from_agent="appsec")
    assert len(written) == 10
    assert [(offer["to_agent"], offer["artifact_id"], offer["status"]) for offer in offers] == [
        (name, written[0]["id"], "offered") for name in ("architect", "infra", "dev-lead")
    ]


def test_an_offer_that_fails_is_reported_and_the_other_recipients_still_get_theirs(desk):
    url = desk.server.env["HANDRAIL_DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:")
    engine = sa.create_engine(url or f"sqlite:///{desk.server.home}/handrail.db", poolclass=sa.NullPool)
    with engine.begin() as connection:
        # The database now refuses this project's offer to infra, which comes between the other two.
        either = f"project_id = '{desk.id}' AND to_agent IN ('architect', 'infra')"
        connection.exec_driver_sql(f"CREATE UNIQUE INDEX fault_{desk.id} ON handoffs (project_id) WHERE {either}")
    play(desk, po=[stories("greet", security=True)], appsec=threat_models(1))
    desk.bring("po")
    desk.map_modules()
    assert [offer["to_agent"] for offer in desk.list("handoffs", from_agent="appsec")] == ["architect", "dev-lead"]
    [error] = desk.events("agent.error")
    assert error["payload"]["message"].startswith("The offer to infra failed")
    assert len(desk.list("artifacts", kind="threat_model")) == 1


def test_appsec_skips_who_is_active_or_has_an_offer_and_that_is_no_error(desk):
    architect = [call("write_module_map", **MODULE_MAP)]
    play(desk, po=[stories("greet", security=True)], architect=architect, appsec=threat_models(1))
    desk.bring("po")
    standing = desk.offer("infra")["handoff"]
    desk.bring("architect")
    assert [offer["to_agent"] for offer in desk.list("handoffs", from_agent="appsec")] == ["dev-lead"]
    assert (desk.list("handoffs", to_agent="infra"), desk.events("agent.error")) == ([standing], [])
