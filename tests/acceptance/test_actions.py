"""An action suspends the turn that proposed it, and its decision is that call's result."""

import pytest

from handrail.rules.actors import PACE
from handrail.rules.artifacts import ModuleMap
from handrail.team import decisions, execution, listings, projects, repository, rounds, sessions
from support.crew import refused
from support.model import call, say, together
from support.replies import MODULE_MAP, plan, stories, team

PLAN = "propose_execution_plan"


def online(command):
    return call("run", command=command, network=True)


def up_to_the_plan(crew, *replies):
    crew.chat(**team("a", "b") | {"po": [stories("a", "b")], "dev_lead": replies or [plan("a", "b")]})
    crew.bring("po")
    projects.set_module_map(crew.admin, crew.project, ModuleMap(**MODULE_MAP).model_dump())
    crew.bring("dev-lead")


def test_a_pending_plan_suspends_the_turn_and_a_message_is_no_approval(crew):
    up_to_the_plan(crew)
    crew.say("yes, go ahead")
    assert (crew.status("dev-lead"), crew.waiting()) == ("awaiting_approval", [PLAN])
    assert not crew.events("agent.done", agent="dev-lead") + crew.events("tool.result", agent="dev-lead")
    assert len(crew.calls("dev-lead")) == len(crew.events("agent.error", agent="dev-lead", origin="policy")) == 1
    crew.approve(PLAN)
    assert "approved" in crew.told("dev-lead")[0]
    assert crew.calls("dev-lead")[-1]["messages"][-1]["content"] == "yes, go ahead"
    assert ([action["status"] for action in crew.actions(PLAN)], crew.tasks()) == (["approved"], {})


def test_a_faulty_plan_goes_back_to_its_author_and_is_never_proposed(crew):
    up_to_the_plan(crew, plan("a"), plan("a", "b", after={"T1": ["T2"], "T2": ["T1"]}))
    uncovered, cycle = crew.told("dev-lead")
    assert "S2.1" in uncovered
    assert "cycle" in cycle
    assert not crew.actions(PLAN)


def test_a_denial_carries_its_reason_and_the_later_calls_are_not_run(crew):
    up_to_the_plan(crew, together(plan("a", "b"), call("offer_handoff", to_agent="qa")))
    crew.deny(PLAN, "Split it.")
    denial, later = crew.told("dev-lead")
    assert denial == "Denied: Split it."
    assert later.startswith("not run")
    assert crew.waiting() == ["stopped_short"]


def test_two_gated_calls_take_two_decisions_in_order(crew):
    crew.chat(architect=[together(online("echo first"), call("read_project"), online("echo second"))])
    crew.bring("architect")
    for command in ("echo first", "echo second"):
        assert [item["payload"]["command"] for item in crew.view()["waiting"]] == [command]
        crew.approve("run_command")
    assert [result.strip() for result in crew.told("architect")] == ["first", "There is none yet.", "second"]
    assert [action["status"] for action in crew.actions("run_command")] == ["executed"] * 2


def test_an_approval_covers_one_call_and_always_adds_a_rule_for_that_command(crew):
    crew.chat(architect=[online("echo a")] * 3 + [online("echo a && echo b")])
    crew.bring("architect")
    crew.approve("run_command")
    crew.approve("run_command", always=True)
    rule = {"action": "run_command", "effect": "allow", "agent": None, "match": "echo a"}
    assert listings.policy_rules(crew.admin, crew.project) == [rule]
    deciders = [action["decided_by"] for action in crew.actions("run_command")]
    assert deciders == [crew.admin.id, crew.admin.id, "policy", None]


def test_a_developer_may_approve_a_command_but_not_add_a_rule(crew):
    crew.chat(architect=[online("echo a")])
    crew.bring("architect")
    developer, action = crew.member("developer"), crew.item("run_command")["id"]
    with refused("forbidden"):
        decisions.approve(developer, action, always=True)
    assert decisions.approve(developer, action).decided_by == developer.id


def test_rules_decide_at_birth(crew):
    crew.set_policy(("run_command", "allow", None, "echo *"), ("*", "deny", "architect", "rm *"))
    crew.chat(architect=[online("echo a"), together(online("echo b; rm c"), online("echo d")), online("echo $(id)")])
    crew.bring("architect")
    assert [action["status"] for action in crew.actions("run_command")] == ["executed", "denied", "pending"]
    ran, denial, later = crew.told("architect")
    assert (ran.strip(), "policy" in denial, later.startswith("not run")) == ("a", True, True)


def test_no_rule_flag_or_system_actor_passes_a_ceiling(crew):
    crew.set_policy(("*", "allow"))
    crew.start({"creative": [call("ask_user", question="Which?")]}, allow=("*",))
    action = execution.parallelize(crew.admin, crew.project, 5)
    with refused("ceiling"):
        decisions.approve(PACE, action.id)
    with refused("ceiling"):
        decisions.approve(crew.admin, action.id, always=True)
    assert crew.item("parallelize")["ceiling"]


def test_an_allow_flag_holds_for_its_round_only(crew):
    repository.provision(crew.admin, crew.project)
    crew.start({"creative": [online("echo a")]}, allow=("run_command",))
    rounds.cancel(crew.admin, crew.round)
    crew.start({"creative": [online("echo a")]})
    assert [action["status"] for action in crew.actions("run_command")] == ["executed", "pending"]


def test_the_suspended_step_counts_toward_the_cap(crew):
    reads = [call("read_project", kind=f"kind {n}") for n in range(39)]
    up_to_the_plan(crew, *reads, plan("a", "b"), say("Never asked for."))
    crew.deny(PLAN, "No.")
    assert len(crew.calls("dev-lead")) == 40
    assert "all 40 model calls" in crew.item("stopped_short")["text"]


@pytest.mark.parametrize("ending", ["close", "cancel"])
def test_closing_or_cancelling_cancels_the_pending_action(crew, ending):
    up_to_the_plan(crew)
    action = crew.item(PLAN)["id"]
    sessions.close(crew.admin, crew.session) if ending == "close" else rounds.cancel(crew.admin, crew.round)
    with refused("already_decided"):
        decisions.approve(crew.admin, action)
    assert (crew.actions(PLAN)[0]["status"], crew.status("dev-lead")) == ("cancelled", "idle")


def test_a_pull_request_that_secops_objects_to_fails_and_its_author_reads_why(crew):
    leak = {"path": "deploy.env", "content": "GITHUB_TOKEN=ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6" + "\n"}
    crew.chat(infra=[call("open_infra_pr", title="Deploy", files=[leak])])
    repository.provision(crew.admin, crew.project)
    crew.bring("infra")
    crew.approve("open_infra_pr")
    assert [action["status"] for action in crew.actions("open_infra_pr")] == ["failed"]
    assert "deploy.env" in crew.told("infra")[0]


def test_a_newer_plan_replaces_only_the_tasks_that_have_not_begun(crew):
    waits, gives_up = {"T2": ["T1"]}, [call("report_blocked", reason="No idea.")]
    replanned = plan("a", "b")
    replanned["calls"][0]["arguments"]["tasks"][1]["title"] = "b, alone"
    crew.start(team("a", "b", after=waits) | {"T1": gives_up, "T2": gives_up}, allow=(PLAN,))
    crew.approve("po")
    crew.say("Mind the edge.", to="T2")
    crew.play(dev=gives_up, dev_lead=[plan("other work", "b"), replanned])
    crew.say("Plan again.", to="dev-lead")
    assert "T1 (a)" in crew.told("dev-lead")[0]
    assert [(task["title"], task["status"]) for task in crew.view()["tasks"]] == [
        ("a", "blocked"),
        ("b, alone", "blocked"),
    ]
    assert "Mind the edge." in crew.shown("dev-core")


def test_a_plan_approved_after_delivery_withdraws_the_merge_and_skips_what_needs_a_skipped_task(crew):
    gives_up = [call("report_blocked", reason="No idea.")]
    crew.start(team("a", "b") | {"T2": gives_up}, allow=(PLAN,))
    crew.approve("po")
    assert crew.deny("blocked_task")["status"] == "delivered"
    longer = plan("a", "b")
    more = {"title": "More", "module": "core", "criteria": []}
    longer["calls"][0]["arguments"]["tasks"] += [more | {"key": "T3"}, more | {"key": "T4", "after": ["T2"]}]
    crew.play(dev_lead=[longer], T3=gives_up)
    crew.say("Add more.")
    assert crew.tasks() == {"T1": "merged", "T2": "skipped", "T3": "blocked", "T4": "skipped"}
    assert [action["status"] for action in crew.actions("merge_protected")] == ["cancelled"]
