"""Walks over all routes in the OpenAPI description: for their role checks, and with generated requests."""

import json
import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from handrail.rules.actors import RANKS
from support.api import problem
from support.model import call, script
from support.replies import MODULE_MAP, plan, stories

PUBLIC = {"health"}
OWN_DATA = {"get_me", "list_roster", "list_projects", "get_inbox", "list_tokens", "create_token"}
LEAST = {
    "developer": "open_session close_session activate_agent send_message cancel_turn steer_round offer_handoff "
    "accept_handoff reject_handoff confirm_architecture answer_question approve_question deny_question start_round "
    "resume_round retry_task parallelize raise_max_parallel",
    "maintainer": "change_project set_policy provision_repository set_module_map activate_execution waive_finding "
    "withdraw_waiver revert_patch approve_action deny_action cancel_round revise_round start_retro skip_task",
    "owner": "set_member remove_member",
    "administrator": "list_users create_user create_project revoke_token",
}
LADDER = ["outsider", *RANKS, "administrator"]
BODIES = {
    "NewUser": {"name": "Kim"},
    "NewProject": {"name": "Another"},
    "NewMembership": {"role": "viewer"},
    "Policy": {"rules": []},
    "NewModuleMap": MODULE_MAP,
    "Width": {"agents": 3},
    "Waiver": {"finding": "abc"},
    "NewRound": {"request": "A greeter"},
    "NewHandoff": {"to_agent": "staff"},
    "Text": {"text": "Hello"},
    "Steering": {"text": "Hello", "to": "po"},
}


@pytest.fixture
def description(api_server):
    return api_server.http.get("/openapi.json").json()


@pytest.fixture
def ids(desk):
    """A real value for each path parameter."""

    def diagnose(request):
        cited = int(re.search(r"(\d+) handoff\.offered", request["messages"][-1]["content"])[1])
        return call("write_diagnosis", summary="Slow.", claims=[{"claim": "It began.", "events": [cited]}])

    desk.server.model.answer = script(
        po=[stories("greet")],
        dev_lead=[plan("greet")],
        dev=[call("report_blocked", reason="No idea.")],
        staff=[call("ask_user", question="Why?")],
        psychologist=[diagnose],
        anamnesis=[call("propose_instruction_patch", agent="po", instructions="Be brief.")],
    )
    desk.step(f"/actions/{desk.plan()['id']}/approve")
    desk.activate()
    desk.bring("staff")
    desk.step(f"{desk.round}/retro")
    desk.step(f"/actions/{desk.list('actions', type='instruction_patch')[0]['id']}/approve")
    bystander = desk.member("viewer")
    return {
        "project_id": desk.id,
        "round_id": desk.round.rpartition("/")[2],
        "session_id": desk.session,
        "user_id": bystander.id,
        "token_id": bystander.items("/tokens")[0]["id"],
        "agent": "po",
        "agent_id": desk.api.items(f"/sessions/{desk.session}/agents")[0]["id"],
        "key": "T1",
        "finding_id": "abc",
        "artifact_id": desk.list("artifacts")[0]["id"],
        "patch_id": desk.list("instructions")[0]["id"],
        "handoff_id": desk.offer("ux-designer")["handoff"]["id"],
        "action_id": desk.step(f"{desk.project}/execution/parallelize", agents=3)["id"],
        "question_id": desk.api.items("/inbox", project_id=desk.id, type="question")[0]["id"],
    }


def operations(description):
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            yield operation["operationId"], method.upper(), path.removeprefix("/api"), operation


def least_role(name, method):
    listed = [role for role, names in LEAST.items() if name in names.split()]
    assert listed or method == "GET", f"say which role {name} takes"
    return listed[0] if listed else "viewer"


def test_every_route_refuses_those_below_its_role_and_admits_that_role(desk, ids, description):
    people = {role: desk.member(role) for role in RANKS} | {"outsider": desk.server.user(), "administrator": desk.api}

    def status(headers, method, path, operation):
        schema = re.search(r"schemas/(\w+)", json.dumps(operation.get("requestBody")))
        body = BODIES.get(schema[1]) if schema else None
        with desk.server.http.stream(method, path.format(**ids), json=body, headers=headers) as response:
            return response.status_code

    guarded = []
    for name, *route in operations(description):
        assert status({}, *route) == (200 if name in PUBLIC else 401), name
        if name not in PUBLIC | OWN_DATA:
            guarded.append((least_role(name, route[0]), name, route))
    before = desk.list("sessions")
    for least, name, route in guarded:
        for role in LADDER[: LADDER.index(least)]:
            hidden = name == "revoke_token" or (role == "outsider" and least != "administrator")
            assert status(people[role].headers, *route) == (404 if hidden else 403), (name, role)
    assert desk.list("sessions") == before
    for least, name, route in guarded:
        # This project has no finding to waive.
        admitted = (422,) if name in ("waive_finding", "withdraw_waiver") else (200, 201, 202, 204, 400, 409)
        assert status(people[least].headers, *route) in admitted, name


def test_lists_across_projects_show_only_what_is_ones_own(desk):
    offer = desk.offer("po")["handoff"]["id"]
    action = desk.step(f"{desk.project}/execution/parallelize", agents=3)["id"]
    outsider = desk.server.user()
    assert outsider.items("/projects") == outsider.items("/inbox") == []
    for role, decidable in (("viewer", []), ("developer", [offer]), ("maintainer", [offer, action])):
        member = desk.member(role)
        assert [(project["id"], project["role"]) for project in member.items("/projects")] == [(desk.id, role)]
        assert [item["id"] for item in member.items("/inbox")] == decidable


@pytest.mark.parametrize(
    ("method", "path", "body", "below", "least"),
    [
        ("POST", "/rounds", {"request": "A", "kind": "fix"}, "developer", "maintainer"),
        ("POST", "/rounds", {"request": "A", "unattended": True}, "developer", "maintainer"),
        ("POST", "/rounds", {"request": "A", "test_command": "true"}, "developer", "maintainer"),
        ("POST", "/rounds", {"request": "A", "pace": "checkpoints"}, "developer", "maintainer"),
        ("POST", "/rounds", {"request": "A", "max_parallel": 9}, "developer", "maintainer"),
        ("POST", "/rounds", {"request": "A", "allow": ["run_command"]}, "developer", "maintainer"),
        ("POST", "/rounds", {"request": "A", "budget_usd": 99}, "maintainer", "owner"),
        ("PATCH", "", {"budget_usd": 99}, "maintainer", "owner"),
        ("PATCH", "", {"token_budget": 99}, "maintainer", "owner"),
    ],
)
def test_some_fields_take_a_higher_role(desk, method, path, body, below, least):
    desk.member(below).refused(403, "forbidden", method, desk.project + path, **body)
    assert desk.member(least).send(method, desk.project + path, **body).status_code in (200, 409)


def test_a_developer_starts_an_attended_build_round_and_cannot_change_its_commands(desk):
    desk.step(f"{desk.round}/cancel")
    developer = desk.member("developer")
    round = "/rounds/" + developer.post(f"{desk.project}/rounds", request="A greeter")["id"]
    developer.refused(403, "forbidden", "POST", f"{round}/resume", test_command="true")
    developer.refused(403, "forbidden", "POST", f"{round}/resume", unattended=True)
    assert developer.post(f"{round}/cancel")["status"] == "cancelled"


def test_only_the_administrator_names_a_place_on_the_server(desk, tmp_path):
    response = desk.member("owner").send("POST", f"{desk.project}/repository", repository=str(tmp_path / "new"))
    problem(response, 403, "forbidden")
    assert not (tmp_path / "new").exists()


def test_every_route_is_described(description):
    for name, _, _, operation in operations(description):
        [(status, success)] = [each for each in operation["responses"].items() if each[0].startswith("2")]
        assert operation["description"], name
        assert status == "204" or all(media["schema"] for media in success["content"].values()), name
        assert name in PUBLIC or (operation["security"] and "401" in operation["responses"]), name


def confined(body, folder):
    """Generated text must never become a path, a host or a command."""
    if not isinstance(body, dict):
        return body
    safe = {"repository": str(folder / "repo"), "model": "no-such-provider:x", "request": "A greeter"}
    safe |= {"test_command": "true", "setup_command": "true"}
    return body | {name: value for name, value in safe.items() if isinstance(body.get(name), str)}


def test_generated_requests_get_only_described_answers(desk, ids, description, tmp_path):
    schema = schemathesis.openapi.from_dict(description)
    checks = [
        schemathesis.checks.not_a_server_error,
        schemathesis.checks.status_code_conformance,
        schemathesis.checks.content_type_conformance,
        schemathesis.checks.response_schema_conformance,
    ]
    options = {"derandomize": True, "database": None, "deadline": None, "suppress_health_check": list(HealthCheck)}

    def fuzz(operation, takes_input):
        modes = list(schemathesis.GenerationMode) if takes_input else [schemathesis.GenerationMode.POSITIVE]
        real = {name: ids[name] for name in re.findall(r"{(\w+)}", operation.path)}
        cases = [
            operation.as_strategy(mode, path_parameters=real, cookies={}, headers=desk.api.headers) for mode in modes
        ]

        @settings(max_examples=12 if takes_input else 1, phases=[Phase.generate], **options)
        @given(st.one_of(cases))
        def run(case):
            case.body = confined(case.body, tmp_path)
            case.call_and_validate(desk.server.url, headers=desk.api.headers, checks=checks)

        run()

    last = ("close_session", "cancel_round")
    for name, method, path, operation in sorted(operations(description), key=lambda each: each[0] in last):
        if name != "stream_events":  # it never ends
            queries = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
            fuzz(schema[f"/api{path}"][method], bool(queries) or "requestBody" in operation)
