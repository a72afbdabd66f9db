"""How a project gets its repository, and what activating execution checks."""

from pathlib import Path

import pytest

from support import repos
from support.api import Desk, at_once
from support.model import call, results, script
from support.replies import MODULE_MAP, plan, stories

ON_BOTH_DATABASES = True

DOORS = {
    "architect": lambda desk: desk.bring("architect"),
    "dev-lead": lambda desk: desk.bring("dev-lead"),
    "page": lambda desk: desk.step(f"{desk.project}/repository"),
}


@pytest.fixture
def blocked(api_server, tmp_path):
    """Its repository cannot be born while the file `blocker` exists."""
    desk = Desk(api_server, repository=str(tmp_path / "blocker" / "repo"))
    (tmp_path / "blocker").touch()
    return desk


def births(desk):
    return [event for each in desk.list("sessions") for event in desk.events("repository.provisioned", each["id"])]


def refusal(desk, code, status=409):
    """Also checks that the refused activation had no effect, and that it was foretold."""
    before, foretold = desk.list("sessions"), desk.api.get(f"{desk.project}/execution")
    answer = desk.api.refused(status, code, "POST", f"{desk.project}/execution/activate")
    assert desk.list("sessions") == before
    assert (foretold["ready"], foretold["code"], foretold["detail"]) == (False, code, answer["detail"])
    return answer


def test_an_existing_repository_is_adopted_and_no_door_touches_it(api_server, tmp_path):
    repo = repos.repository(tmp_path / "my app", {"a.txt": "a"})
    before = repos.git(repo, "for-each-ref")
    desk = Desk(api_server, repository=str(repo))
    adopted = desk.api.get(f"{desk.project}/repository")
    assert (adopted["origin"], adopted["location"]) == ("adopted", str(repo))
    for door in DOORS.values():
        door(desk)
    assert (desk.api.get(f"{desk.project}/repository"), repos.git(repo, "for-each-ref")) == (adopted, before)
    assert len(births(desk)) == 1


def test_a_url_that_cannot_be_read_is_not_adopted(api_server, tmp_path):
    desk, url = Desk(api_server), (tmp_path / "app").as_uri()
    answer = desk.api.refused(422, "invalid", "POST", f"{desk.project}/repository", repository=url)
    assert "Cannot read the repository" in answer["detail"] and not births(desk)
    repos.repository(tmp_path / "app", {})
    assert desk.api.post(f"{desk.project}/repository", repository=url)["origin"] == "adopted"


def test_a_repository_belongs_to_one_project(api_server, tmp_path):
    repo = str(repos.repository(tmp_path / "app", {}))
    api_server.admin.post("/projects", name="First", repository=repo)
    api_server.admin.refused(409, "repository_taken", "POST", "/projects", name="Second", repository=repo)


def test_any_other_project_has_none_until_a_door_is_used(api_server, tmp_path):
    desk = Desk(api_server, repository=str(tmp_path / "new"))
    desk.bring("po")
    desk.offer("architect")
    desk.api.refused(404, "no_repository", "GET", f"{desk.project}/repository")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("first", DOORS)
def test_each_door_gives_birth_and_the_others_then_do_nothing(api_server, first):
    desk = Desk(api_server, base_branch="trunk")
    DOORS[first](desk)
    born = desk.api.get(f"{desk.project}/repository")
    for name in DOORS.keys() - {first}:
        DOORS[name](desk)
    assert (born["origin"], desk.api.get(f"{desk.project}/repository"), len(births(desk))) == ("created", born, 1)
    assert repos.git(born["location"], "rev-list", "--count", "trunk") == "1"


def test_simultaneous_provisioning_makes_one_repository(desk):
    answers = at_once(6, lambda: desk.api.post(f"{desk.project}/repository"))
    assert (answers, len(births(desk))) == ([answers[0]] * 6, 1)
    assert repos.git(answers[0]["location"], "rev-list", "--count", "--all") == "1"


def test_the_repository_is_born_before_the_architect_is_activated(desk):
    desk.bring("architect")
    types = [event["type"] for event in desk.events()]
    assert types.index("repository.provisioned") < types.index("agent.activated")


@pytest.mark.parametrize(
    ("agent", "pull_request"),
    [
        ("architect", call("open_adr_pr", title="One file", body="It is small.")),
        ("infra", call("open_infra_pr", title="Build", files=[{"path": "Makefile", "content": "all:\n"}])),
    ],
)
def test_a_failed_birth_is_logged_spares_the_accept_and_refuses_pull_requests(blocked, agent, pull_request):
    blocked.server.model.answer = script(**{agent: [pull_request]})
    assert blocked.bring("architect")["status"] == "accepted"
    if agent == "infra":
        blocked.bring("infra")
    [failure] = (event["payload"] for event in blocked.events("repository.provision_failed"))
    assert failure["origin"] == "infra"
    assert failure["message"].rstrip(".") in results(blocked.asked(agent)[-1])[0]
    assert blocked.list("actions") == []


def test_provisioning_says_why_it_failed_and_can_be_tried_again(blocked, tmp_path):
    assert blocked.api.refused(409, "provision_failed", "POST", f"{blocked.project}/repository")["origin"] == "infra"
    (tmp_path / "blocker").unlink()
    assert Path(blocked.step(f"{blocked.project}/repository")["location"], ".git").is_dir()


def test_activation_names_the_first_reason_for_having_no_repository(blocked):
    def why():
        answer = refusal(blocked, "no_repository")
        return answer["reason"], answer["detail"]

    refusal(blocked, "no_module_map", 400)
    blocked.map_modules()
    assert why()[0] == "no_architect_handoff" and "born" in why()[1]
    blocked.offer("dev-lead")
    assert why()[0] == "accept_dev_lead" and "Accept" in why()[1]
    blocked.offer("architect")
    assert why()[0] == "accept_architect" and "Accept" in why()[1]
    blocked.accept("architect")
    assert why()[0] == "accept_dev_lead"
    blocked.close()
    reason, detail = why()
    cause = blocked.events("repository.provision_failed")[0]["payload"]["message"].rstrip(".")
    assert reason == "provision_failed" and cause in detail and f"{blocked.project}/repository" in detail


def test_activation_never_provisions(desk):
    desk.map_modules()
    refusal(desk, "no_repository")
    assert births(desk) == []


def test_activation_waits_for_the_newest_plan(desk):
    desk.server.model.answer = script(
        po=[stories("greet")], dev_lead=[plan("greet"), call("ask_user", question="Why?"), plan("greet")]
    )
    first = desk.plan()
    refusal(desk, "plan_pending")
    desk.step(f"/actions/{first['id']}/deny", reason="Think again.")
    refusal(desk, "plan_denied")
    [question] = desk.api.items("/inbox", project_id=desk.id, type="question")
    desk.step(f"/questions/{question['id']}/answer", text="Just so.")
    desk.step(f"/actions/{desk.list('actions')[-1]['id']}/approve")
    assert desk.api.get(f"{desk.project}/execution")["ready"]


def test_with_no_story_execution_waits_and_activating_again_returns_the_same_session(desk):
    desk.map_modules()
    desk.step(f"{desk.project}/repository")
    [session] = {
        answer["session_id"] for answer in at_once(4, lambda: desk.api.post(f"{desk.project}/execution/activate"))
    }
    round = desk.settle()
    assert (round["status"], round["tasks"]) == ("waiting", [])
    assert [(each["id"], each["status"]) for each in desk.list("sessions", kind="execution")] == [(session, "open")]
    assert len(desk.events("execution.activated", session)) == 1


def test_with_no_plan_each_story_becomes_a_task_for_the_first_module(desk):
    desk.server.model.answer = script(po=[stories("greet", "wave")], dev=[call("report_blocked", reason="No idea.")])
    desk.bring("po")
    modules = [*MODULE_MAP["modules"], {"name": "aside", "purpose": "Little", "paths": ["aside"]}]
    desk.api.ok("PUT", f"{desk.project}/module-map", **MODULE_MAP | {"modules": modules})
    desk.step(f"{desk.project}/repository")
    desk.activate()
    tasks = desk.api.items(f"{desk.round}/tasks")
    assert [(task["module"], task["criteria"]) for task in tasks] == [("core", ["S1.1"]), ("core", ["S2.1"])]


def test_the_system_session_is_never_the_latest(api_server):
    api = api_server.admin
    made = api.post("/projects", name="Quiet")
    project = f"/projects/{made['id']}"
    assert ([each["kind"] for each in api.items(f"{project}/sessions")], made["latest_session_id"]) == (
        ["system"],
        None,
    )
    chat = api.post(f"{project}/sessions")["id"]
    api.post(f"{project}/repository")
    assert api.get(project)["latest_session_id"] == chat
