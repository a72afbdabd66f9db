"""Whole rounds through the API."""

import json
import threading

from support import repos
from support.api import Desk, problem
from support.model import call, say, script, together
from support.product import wait_for
from support.replies import TEST, brief, build, plan, report, small_project, stories, write

ON_BOTH_DATABASES = True

WORK = [build("greet"), report("greet")]
STUCK = call("report_blocked", reason="No idea.")


def state(repo):
    kept = {name: (repo / name).read_bytes() for name in (".git/index", ".git/config", ".git/HEAD", "notes.txt")}
    return kept, sorted(path.name for path in repo.iterdir()), repos.git(repo, "rev-parse", "main")


def test_a_guided_round_delivers_a_branch_and_changes_nothing_else_until_the_merge(api_server, tmp_path):
    repo = small_project(tmp_path / "app", {"notes.txt": "old\n"})
    (repo / "notes.txt").write_text("not committed\n")
    before = state(repo)
    api_server.model.answer = script(po=[stories("greet")], dev_lead=[plan("greet")], T1=WORK, T2=[STUCK])
    desk = Desk(api_server, repository=str(repo))
    api = desk.api
    desk.step(f"/actions/{desk.plan()['id']}/approve")
    api.refused(409, "not_delivered", "POST", f"{desk.round}/revise", request="Louder")
    session = desk.activate()

    round = api.get(desk.round)
    assert (round["status"], [each["status"] for each in round["criteria"]]) == ("delivered", ["proven"])
    assert state(repo) == before
    assert repos.git(repo, "branch", "--format=%(refname:short)").split() == [round["branch"], "main"]
    assert {handoff["status"] for handoff in desk.list("handoffs")} == {"completed"}

    [task] = api.items(f"{desk.round}/tasks")
    [submission] = task["submissions"]
    assert task == api.get(f"{desk.round}/tasks/T1") and submission["gates"]["proofs"][0]["status"] == "proven"
    assert [verdict["verdict"] for verdict in submission["verdicts"]] == ["approve"]
    assert [story["key"] for story in api.items(f"{desk.round}/stories")] == ["S1"]
    assert "S1.1" in api.get(f"{desk.round}/report")["markdown"]
    for query in ("", "?task=T1"):
        assert "+def greet():" in api.get(f"{desk.round}/diff{query}")["diff"]
    usage = api.items(f"{desk.round}/usage")
    assert usage == desk.list("usage") and sum(each["calls"] for each in usage) == len(desk.asked(""))
    [developer] = api.items(f"/sessions/{session}/agents", agent="dev-core")
    said = api.items(f"/agents/{developer['id']}/transcript", role="assistant")
    assert [message["calls"][0]["name"] for message in said] == ["write_file", "report_done"]

    desk.step(f"{desk.round}/revise", request="Louder")
    assert desk.step(f"{desk.round}/tasks/T2/skip", reason="Loud enough.")["status"] == "skipped"
    [merge] = desk.list("actions", type="merge_protected", status="pending")
    api.refused(400, "ceiling", "POST", f"/actions/{merge['id']}/approve", always=True)
    desk.step(f"/actions/{merge['id']}/approve")
    assert api.get(desk.round)["status"] == "merged" and "greet.py" in repos.files(repo, "main")
    assert (repo / "notes.txt").read_text() == "not committed\n"


def test_a_blocked_task_is_retried_with_guidance_or_skipped_from_the_inbox(desk):
    desk.server.model.answer = script(po=[stories("greet")], dev_lead=[plan("greet")], T1=[STUCK, STUCK])
    desk.step(f"/actions/{desk.plan()['id']}/approve")
    desk.activate()
    desk.step(f"{desk.round}/tasks/T1/retry", guidance="Read greet.py.")
    assert "Read greet.py." in json.dumps(desk.asked("dev-core")[-1]["messages"])
    [question] = desk.api.items("/inbox", project_id=desk.id, type="blocked_task")
    desk.step(f"/questions/{question['id']}/deny")
    assert desk.api.get(f"{desk.round}/tasks/T1")["status"] == "skipped"
    desk.api.refused(409, "already_decided", "POST", f"/questions/{question['id']}/answer", text="Wait!")


def test_a_project_has_one_open_build_round(desk):
    desk.server.model.answer = script(creative=[brief()])
    desk.api.refused(409, "round_open", "POST", f"{desk.project}/rounds", request="A greeter")
    assert desk.step(f"{desk.round}/cancel")["status"] == "cancelled"
    desk.api.refused(409, "round_ended", "POST", f"{desk.round}/resume")
    desk.api.refused(409, "session_closed", "POST", f"/sessions/{desk.session}/handoffs", to_agent="po")
    desk.round = "/rounds/" + desk.api.post(f"{desk.project}/rounds", request="A greeter")["id"]
    desk.settle()
    assert desk.step(f"{desk.round}/messages", text="In French")["to"] == "creative"
    assert [each["status"] for each in desk.list("rounds")] == ["cancelled", "waiting"]


def test_approving_the_next_step_takes_it(desk):
    [step] = desk.settle()["waiting"]
    assert desk.step(f"/questions/{step['id']}/approve")["status"] == "answered"
    assert [(each["to_agent"], each["status"]) for each in desk.list("handoffs")] == [("creative", "accepted")]


def test_an_id_of_another_kind_decides_nothing(desk):
    action = desk.step(f"{desk.project}/execution/raise-max-parallel", agents=5)["id"]
    for path in (f"/handoffs/{action}/reject", f"/questions/{action}/approve", f"/questions/{action}/deny"):
        desk.api.refused(404, "not_found", "POST", path)
    assert desk.step(f"/actions/{action}/approve")["status"] == "executed"
    assert desk.api.get(desk.project)["max_parallel"] == 5


def test_always_adds_a_rule(desk):
    desk.server.model.answer = script(po=[stories("greet")], dev_lead=[plan("greet")])
    desk.step(f"/actions/{desk.plan()['id']}/approve", always=True)
    [rule] = desk.api.get(f"{desk.project}/policy")["rules"]
    assert (rule["action"], rule["effect"]) == ("propose_execution_plan", "allow")


def test_cancelling_a_turn_leaves_the_agent_listening(desk):
    release = threading.Event()
    desk.server.model.answer = lambda _: release.wait(60) and say("At last.")
    desk.api.post(f"/handoffs/{desk.offer('qa')['handoff']['id']}/accept")
    wait_for(lambda: desk.asked("qa"), "the model call")
    assert desk.api.send("POST", f"/sessions/{desk.session}/agents/qa/cancel").status_code == 202
    assert [agent["status"] for agent in desk.api.items(f"/sessions/{desk.session}/agents")] == ["idle"]
    release.set()
    desk.say("qa", "Once more")
    assert len(desk.asked("qa")) == 2


def test_settings_change_one_at_a_time(desk):
    desk.api.ok("PATCH", desk.project, test_command="make test", max_parallel=4)
    changed = desk.api.ok("PATCH", desk.project, test_command=None)
    assert changed.items() >= {"test_command": None, "max_parallel": 4, "pace": "guided"}.items()


def test_only_a_finding_that_secops_objected_to_in_the_project_can_be_waived(desk, tmp_path):
    risky = together(build("greet"), write(loader="def load(text):\n    return eval(text)\n"), report("greet"))
    desk.server.model.answer = script(dev=[risky, call("report_blocked", reason="It needs eval.")])
    api = desk.api
    own = "/projects/" + api.post("/projects", name="Loader", repository=str(small_project(tmp_path / "app")))["id"]
    round = "/rounds/" + api.post(f"{own}/rounds", request="Greet", kind="fix", test_command=TEST)["id"]
    wait_for(lambda: api.get(round)["status"] == "waiting", "the blocked task")
    [finding] = api.items(f"{round}/tasks")[0]["submissions"][0]["gates"]["findings"]
    api.refused(422, "invalid", "POST", f"{desk.project}/waivers", finding=finding)
    assert finding in problem(api.send("POST", f"{own}/waivers", finding="abc123"), 422, "invalid")["detail"]
    assert [api.post(f"{own}/waivers", finding=finding)["waived"] for _ in range(2)] == [[finding]] * 2


def test_a_branch_merged_by_hand_shows_as_merged(api_server, tmp_path):
    repo = small_project(tmp_path / "app")
    api_server.model.answer = script(dev=WORK)
    api = api_server.admin
    project = api.post("/projects", name="By hand", repository=str(repo))["id"]
    path = "/rounds/" + api.post(f"/projects/{project}/rounds", request="Greet", kind="fix")["id"]
    wait_for(lambda: api.get(path)["status"] == "delivered", "the delivery")

    repos.git(repo, "merge", "--quiet", api.get(path)["branch"])

    assert (api.get(path)["status"], api.get(path)["waiting"]) == ("merged", [])


def test_a_projects_model_serves_its_new_rounds(api_server):
    api = api_server.admin
    project = "/projects/" + api.post("/projects", name="Thrifty", model="openai-chat:gpt-4o-mini")["id"]
    api.refused(409, "setup_required", "PATCH", project, model="no such model")

    api.post(f"{project}/rounds", request="Count pennies")

    [asked] = wait_for(lambda: [r for r in api_server.model.requests if "Count pennies" in str(r)], "the request")
    assert asked["model"] == "gpt-4o-mini"
