"""The page in real Chromium: mending a round, and looking after a project and the server."""

import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from support import replies
from support.api import Desk, Server
from support.browser import assert_usable, button, card, launched_chromium, link, press, visiting  # noqa: F401
from support.model import ScriptedModel, call, error, say, script


def test_always_allow_covers_the_same_command_and_no_other(desk, visit):
    same, other = (call("run", command=command, network=True) for command in ("echo same", "echo other"))
    desk.server.model.answer = script(staff=[same, same, other])
    desk.api.post(f"{desk.project}/repository")
    desk.bring("staff")
    seen_by_developer = card(visit(desk.member("developer"), desk.round), "Let staff run")
    expect(button(seen_by_developer, "Approve")).to_be_enabled()
    expect(button(seen_by_developer, "Always allow")).to_be_disabled()
    expect(seen_by_developer).to_contain_text("Needs the maintainer role")

    page = visit(desk.api, desk.round)
    expect(card(page, "Let staff run").get_by_text("echo same")).to_have_count(1)
    assert desk.server.cli("inbox").stdout.count("echo same") == 1
    press(page, "Always allow")
    link(card(page, "echo other"), "policy").click()
    expect(page.locator("#policy li")).to_have_text(
        ["allow run_command matching echo same Remove"], use_inner_text=True
    )
    assert [action["status"] for action in desk.list("actions")] == ["executed", "executed", "pending"]


def test_a_stopped_round_resumes_with_another_model(desk, visit):
    desk.server.model.answer = script(staff=[error(401)])
    desk.map_modules()
    desk.bring("staff")
    page = visit(desk.api, f"/sessions/{desk.session}")
    link(page, "Resume with other commands or another model").click()
    expect(page.get_by_label("Test command")).to_have_attribute("placeholder", replies.TEST)
    page.get_by_label("Model").fill("nobody:nothing")
    press(page, "Resume")
    expect(page.locator("#resume").get_by_role("status")).to_contain_text("nobody")
    assert_usable(page)

    desk.server.model.answer = script(staff=[say("Back again.")])
    page.get_by_label("Model").fill("openai-chat:gpt-4o-mini")
    press(page, "Resume")
    expect(button(page, "Resume")).to_have_count(0)
    desk.settle()
    assert desk.asked("staff")[-1]["model"] == "gpt-4o-mini"


def test_a_round_goes_on_unattended(desk, visit):
    desk.offer("creative")
    page = visit(desk.api, desk.round)
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Go on unattended")
    expect(page.get_by_text("Build round, unattended")).to_be_visible()
    expect(button(page, "Go on unattended")).to_have_count(0)
    desk.settle()


def test_a_task_at_work_is_skipped_with_a_reason(api_server, visit, tmp_path):
    api_server.model.answer = script(T1=[say("Let me think") | {"fault": "stalls"}])
    project = api_server.admin.post("/projects", name="Kept", repository=str(replies.small_project(tmp_path)))
    round = api_server.admin.post(
        f"/projects/{project['id']}/rounds", request="Add it", kind="fix", test_command=replies.TEST
    )
    page = visit(api_server.admin, f"/rounds/{round['id']}")
    page.on("dialog", lambda dialog: dialog.accept())
    page.locator("#task-T1", has_text="working").get_by_role("link").click()
    page.get_by_label("Reason").fill("Not needed after all")
    press(page, "Skip")
    expect(page.locator("#reason")).to_contain_text("Not needed after all")


def test_an_instruction_patch_is_approved_and_reverted(desk, visit):
    def diagnose(request):
        first = int(re.search(r"^(\d+) \w+\.\w+", request["messages"][1]["content"], re.MULTILINE)[1])
        return call("write_diagnosis", summary="It rambled.", claims=[{"claim": "It began.", "events": [first]}])

    patch = call("propose_instruction_patch", agent="po", instructions="Keep it terse.")
    desk.server.model.answer = script(psychologist=[diagnose], anamnesis=[patch])
    desk.bring("staff")
    page, settings = visit(desk.api, desk.round), visit(desk.api, f"{desk.project}/settings")
    press(page, "Run a retrospective")
    expect(card(page, "+Keep it terse.").get_by_role("button")).to_have_text(["Approve", "Deny"])
    press(page, "Approve")
    press(settings, "Revert")
    expect(settings.get_by_text("reverted")).to_be_visible()
    expect(settings.get_by_text("+Keep it terse.")).to_be_visible()
    desk.bring("po")
    assert "Keep it terse." not in str(desk.asked("po")[-1]["messages"])


def test_a_repository_is_adopted_after_a_wrong_path(desk, visit, tmp_path):
    mine = replies.small_project(tmp_path)
    page = visit(desk.api, f"{desk.project}/repository")
    page.get_by_label("Path or URL").fill(str(mine / "kept.py" / "repo"))
    press(page, "Adopt repository")
    expect(page.get_by_text("The last try failed.")).to_be_visible()
    # That button would not try the typed path again, so it does not say "Retry".
    expect(button(page, "Create repository")).to_be_enabled()

    page.get_by_label("Path or URL").fill(str(mine))
    press(page, "Adopt repository")
    expect(page.get_by_role("definition")).to_contain_text([str(mine), "adopted"])
    expect(page.get_by_text("The last try failed.")).to_have_count(0)


def test_only_the_administrator_checks_the_server(visit, tmp_path):
    with ScriptedModel(script(doctor=[call("echo", word="ready")])) as model, Server(tmp_path, model) as server:
        desk = Desk(server)
        member = visit(desk.member("owner"), "/checks")
        expect(button(member, "Run the checks")).to_be_disabled()
        assert member.request.post("/checks", headers={"Origin": server.url}).status == 403
        page = visit(server.admin, f"{desk.project}/settings")
        assert page.request.post("/checks", headers={"Origin": "https://elsewhere.example"}).status == 403
        link(page, "Check the server").click()
        assert not model.requests

        press(page, "Run the checks")
        expect(page.get_by_role("heading", name="Ready")).to_be_visible()
        expect(page.get_by_text("answered with a tool call")).to_be_visible()
        with closing(sqlite3.connect(server.home / "handrail.db")) as database, database:
            database.execute("UPDATE events SET type = 'other' WHERE session_id = ? AND seq = 1", [desk.session])
        press(page, "Run the checks")
        expect(page.get_by_role("heading", name="Mend what failed")).to_be_visible()
        expect(page.get_by_text(f"Event 1 of session {desk.session} was changed.")).to_be_visible()
        assert_usable(page)
