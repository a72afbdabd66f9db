"""The page in real Chromium: whole rounds, the rules of its controls, and staying up to date."""

import re
import subprocess

import httpx
from playwright.sync_api import expect

from support import replies
from support.api import Client, Desk, Server
from support.browser import assert_usable, button, card, launched_chromium, link, press, send, visiting  # noqa: F401
from support.model import ScriptedModel, call, error, say, script, together
from support.product import wait_for
from support.repos import files

MARKUP = "<img src=x onerror=broken()><script>broken()</script>"


def test_a_checkpoints_round_takes_three_decisions(api_server, visit, tmp_path):
    wrong_first = [replies.build("hello", "bye"), replies.report("hello"), *replies.team("hello")["T1"]]
    api_server.model.answer = script(**replies.team("hello") | {"T1": wrong_first})
    page = visit(api_server.admin, "/projects/new")
    page.get_by_label("Name").fill("Greeter")
    page.get_by_label("Repository").fill(str(tmp_path / "greeter"))
    press(page, "Create project")
    link(page, "New round").click()
    page.get_by_label("Request", exact=True).fill("A greeting")
    press(page, "Start round")

    expect(card(page, "Hand the brief to po")).to_contain_text("Each says its name.")
    press(page, "Accept")
    expect(page.get_by_role("img", name="Tasks: T1.")).to_be_visible()
    expect(button(page, "Always allow")).to_be_enabled()
    assert_usable(page)
    press(page, "Approve")

    link(page, "Round").click()
    expect(card(page, "Merge handrail/")).to_be_visible()
    expect(button(page, "Always allow")).to_have_count(0)
    expect(page.locator("#report")).to_contain_text("1 of 1 criteria proven")
    expect(page.locator("#changes .added").first).to_have_text("def hello():")
    expect(page.get_by_role("img", name=re.compile("T1 dev-core worked for"))).to_be_visible()
    assert_usable(page)

    link(page, "T1 hello").click()
    page.get_by_text("Report 1").click()
    expect(page.get_by_text("Sent back").locator("..")).to_contain_text("test_hello")
    expect(page.locator("#transcripts")).to_contain_text("report_done")
    assert_usable(page)

    page.go_back()
    press(page, "Approve")
    expect(page.get_by_role("img", name=re.compile("All done"))).to_be_visible()
    assert "hello.py" in files(tmp_path / "greeter", "main")


def test_a_guided_round_goes_by_clicks_alone(desk, visit):
    asks = call("ask_user", question="How polite?", options=["Very", "Barely"])
    blocked_first = [call("report_blocked", reason="Which file?"), *replies.team("hello")["T1"]]
    steps = replies.team("hello") | {"T1": blocked_first}
    desk.server.model.answer = script(**steps | {"creative": [asks, *steps["creative"]]})
    page = visit(desk.member("maintainer"), f"/sessions/{desk.session}")
    send(page, "A greeting")
    press(page, "Very")
    press(card(page, "to po"), "Accept")
    expect(card(page, "to architect")).to_contain_text("prepares the project's repository")
    press(card(page, "to architect"), "Accept")
    press(card(page, "module map is written"), "Architecture ready")
    press(card(page, "to infra"), "Reject")
    press(card(page, "to dev-lead"), "Accept")

    expect(button(page, "Approve")).to_be_visible()
    overview = visit(desk.api, desk.project)
    expect(button(overview, "Start execution")).to_be_disabled()
    press(page, "Approve")
    expect(button(overview, "Start execution")).to_be_enabled()
    assert_usable(overview)
    overview.close()
    press(page, "Start execution")

    link(page, "Round").click()
    expect(card(page, "T1 is blocked")).to_contain_text("Which file?")
    press(page, "Ask for more agents")
    expect(card(page, "Let 3 developers").get_by_role("button")).to_have_text(["Approve", "Deny"])
    press(page, "Deny")
    page.get_by_label("Guidance or reason").fill("Use hello.py")
    press(page, "Retry")

    page.get_by_role("link", name="Inbox").click()
    expect(card(page, "Merge handrail/")).to_contain_text("def hello():")
    assert_usable(page)
    press(page, "Approve")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert desk.settle()["status"] == "merged"
    assert "Use hello.py" in str(desk.asked("dev-core")[-1]["messages"])


def test_a_fix_is_waived_through_revised_and_cancelled(api_server, visit, tmp_path):
    key = "TOKEN = 'ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8'\n"
    leaks = [together(replies.build("hello"), replies.write(keys=key)), replies.report("hello")]
    blocked = call("report_blocked", reason="It is only an example.")
    api_server.model.answer = script(
        T1=[*leaks, blocked, replies.report("hello")], T2=[blocked], psychologist=[error(400)]
    )
    project = api_server.admin.post("/projects", name="Kept", repository=str(replies.small_project(tmp_path)))
    page = visit(api_server.admin, f"/projects/{project['id']}/rounds/new")
    page.get_by_label("Request", exact=True).fill("Add hello()")
    page.get_by_role("radio", name="Fix").check()
    page.get_by_text("More options").click()
    page.get_by_label("Test command").fill(replies.TEST)
    press(page, "Start round")

    page.on("dialog", lambda dialog: dialog.accept())
    expect(page.locator("main")).to_contain_text("(not in the repository)")
    link(page, "See what it tried").click()
    waive = page.get_by_role("button", name="Waive finding")
    expect(page.locator("#changes")).to_contain_text("def hello")
    waive.click()
    expect(page.locator("main")).to_contain_text("is waived.")
    page.reload()
    expect(page.locator("main")).to_contain_text("is waived.")
    expect(waive).to_have_count(0)
    press(page, "Retry")
    link(page, "Round").click()
    page.get_by_label("Changes to the delivery").fill("Say it louder")
    press(page, "Ask for changes")
    expect(card(page, "T2 is blocked")).to_be_visible()
    page.get_by_label("Guidance or reason").fill("Loud enough")
    press(page, "Skip")
    expect(page.locator("#task-T2")).to_contain_text("skipped")
    expect(page.locator("#report")).to_contain_text("Loud enough")
    press(page, "Run a retrospective")
    expect(page.get_by_text("It has started.")).to_be_visible()
    press(page, "Dismiss")
    expect(card(page, "psychologist has stopped")).to_have_count(0)
    press(page, "Cancel round")
    expect(page.locator("#reason")).to_have_text("A person cancelled it.")
    page.goto(f"/projects/{project['id']}/settings")
    expect(page.locator("#waivers")).to_contain_text("keys.py:1")
    press(page, "Withdraw")
    expect(page.locator("#waivers")).to_have_count(0)


def test_markup_from_people_and_models_stays_text(desk, visit):
    brief = call("write_brief", title=MARKUP, summary=f"![x](/x) [x](javascript:broken()) {MARKUP}", rules=[MARKUP])
    sketch = call("write_prototype", title="Sketch", body=f"<h1>Hello</h1>{MARKUP}<img src='/api/health'>")
    table = f"| a |\n| :-: |\n| {MARKUP} |"
    desk.server.model.answer = script(creative=[together(say(table), brief)], ux_designer=[sketch])
    page = visit(desk.api, f"/sessions/{desk.session}")
    answered = []
    page.on("response", lambda response: answered.append(response.url))
    send(page, MARKUP)
    page.get_by_text("write_brief").click()
    expect(page.locator(".call pre").first).to_have_text(MARKUP)
    desk.bring("ux-designer")
    page.locator("iframe").scroll_into_view_if_needed()

    expect(page.frame_locator("iframe").get_by_role("heading")).to_have_text("Hello")
    expect(page.locator("iframe")).to_have_attribute("sandbox", "")
    expect(page.get_by_role("cell")).to_have_text(MARKUP)
    expect(page.locator("main").locator("img, script, [style], a[href^=javascript]")).to_have_count(0)
    assert not [url for url in answered if url.endswith(("/x", "/api/health"))]


def test_a_superseded_offer_links_to_its_replacement(desk, visit):
    page = visit(desk.api, f"/sessions/{desk.session}")
    page.get_by_label("Hand off to").select_option("qa")
    expect(page.locator("#job")).to_contain_text("one verdict for each commit")
    press(page, "Offer")
    expect(button(page, "Accept")).to_have_count(1)
    other = desk.open()
    desk.offer("qa", other)
    expect(button(page, "Accept")).to_have_count(0)

    link(page, "Go to the replacement").click()
    expect(page).to_have_url(re.compile(other))
    expect(button(page, "Accept")).to_have_count(1)
    desk.close(other)
    expect(button(page, "Accept")).to_have_count(0)
    expect(button(page, "Send")).to_be_disabled()


def test_the_composer_follows_the_newest_agent_and_keeps_what_is_typed(desk, visit):
    desk.bring("staff")
    page = visit(desk.api, f"/sessions/{desk.session}")
    to, message = page.get_by_label("To", exact=True), page.get_by_label("Message", exact=True)
    desk.bring("qa")
    expect(to).to_have_value("qa")

    to.select_option("staff")
    message.fill("Half a thought")
    desk.bring("infra")
    expect(to.get_by_role("option")).to_have_count(3)
    expect(message).to_be_focused()
    page.keyboard.press("Enter")
    expect(message).to_have_value("")
    [sent] = [event["payload"] for event in desk.events("user.message")]
    assert (sent["agent"], sent["text"]) == ("staff", "Half a thought")


def test_a_long_conversation_opens_at_its_end_and_leads_back(desk, visit):
    reads = [call("read_project") for _ in range(130)]
    desk.server.model.answer = script(staff=[together(say("The start."), *reads), say("The end.")])
    desk.bring("staff")
    page = visit(desk.api, f"/sessions/{desk.session}")
    expect(page.get_by_text("The start.")).to_have_count(0)
    link(page, "Show what came before").click()
    expect(page.get_by_text("The start.")).to_have_count(1)
    link(page, "Go to the latest").click()
    expect(link(page, "Show what came before")).to_be_visible()


def test_a_reply_streams_and_can_be_stopped(desk, visit):
    desk.server.model.answer = script(creative=[say("Let me think") | {"fault": "stalls"}])
    page = visit(desk.api, f"/sessions/{desk.session}")
    send(page, "A greeting")
    expect(page.locator("[data-draft]")).to_have_text("Let me think")
    press(page, "Stop")
    expect(page.locator("[data-draft]")).to_have_count(0)
    expect(button(page, "Stop")).to_have_count(0)


def test_a_failure_shows_its_origin_and_is_tried_again(desk, visit):
    desk.server.model.answer = script(staff=[error(401)])
    desk.bring("staff")
    page = visit(desk.api, f"/sessions/{desk.session}")
    expect(card(page, "staff has stopped")).to_contain_text("origin: infra")
    desk.server.model.answer = script(staff=[say("Back again.")])
    press(page, "Try again")
    expect(page.get_by_text("Back again.")).to_be_visible()


def test_start_execution_waits_for_a_repository(api_server, visit, tmp_path):
    (tmp_path / "in the way").write_text("")
    desk = Desk(api_server, repository=str(tmp_path / "in the way" / "repo"))
    desk.map_modules()
    desk.offer("dev-lead")
    talk = visit(desk.api, f"/sessions/{desk.session}")
    expect(card(talk, "to dev-lead")).to_contain_text("prepares the project's repository")
    expect(button(talk, "Start execution")).to_have_count(0)

    reason = desk.api.refused(409, "no_repository", "POST", f"{desk.project}/execution/activate")["detail"]
    page = visit(desk.api, desk.project)
    expect(button(page, "Start execution")).to_be_disabled()
    expect(page.get_by_text(reason)).to_have_count(1)
    link(page, "Set up the repository").click()
    press(page, "Create repository")
    expect(page.get_by_text("The last try failed.")).to_be_visible()
    (tmp_path / "in the way").unlink()
    press(page, "Retry")
    expect(page.get_by_text("Location")).to_be_visible()
    expect(button(talk, "Start execution")).to_be_enabled()


def test_a_viewer_sees_everything_and_can_press_nothing(desk, visit):
    desk.offer("qa")
    page = visit(desk.member("viewer"), f"/sessions/{desk.session}")
    expect(card(page, "to qa")).to_contain_text("Needs the developer role; yours is viewer.")
    for path in (
        f"/sessions/{desk.session}",
        desk.round,
        *(desk.project + p for p in ("", "/settings", "/repository")),
    ):
        page.goto(path)
        expect(page.locator("button:enabled")).to_have_count(0)
        expect(page.get_by_text("yours is viewer").first).to_be_visible()


def test_settings_reach_the_project_and_a_second_tab(desk, visit):
    page, other = (visit(desk.api, f"{desk.project}/settings") for _ in range(2))
    page.get_by_label("Checkpoints").check()
    page.get_by_label("Developers at once").fill("5")
    press(page, "Save")
    expect(other.get_by_label("Developers at once")).to_have_value("5")
    expect(other.get_by_label("Checkpoints")).to_be_checked()

    page.get_by_label("Model for each new round").fill("openai-chat:gpt-4o-mini")
    press(page, "Save model")
    expect(other.get_by_text("openai-chat:gpt-4o-mini")).to_be_visible()

    page.get_by_label("Matching").fill("npm install *")
    press(page, "Add rule")
    expect(other.get_by_text("npm install *")).to_be_visible()
    page.get_by_label("Action").select_option("merge_protected")
    press(page, "Add rule")
    expect(page.get_by_text("No rule can allow it.")).to_be_visible()
    assert_usable(page)
    button(other, "Remove").first.click()
    expect(page.get_by_text("npm install *")).to_have_count(0)

    page.goto("/account")
    page.get_by_label("Name").fill("Robin")
    press(page, "Add person")
    robin = Client(desk.server, page.get_by_text("shown only once").inner_text().split()[-1])
    other.get_by_label("Person").select_option(label="Robin")
    press(other, "Set role")
    assert wait_for(lambda: robin.items("/projects"), "the membership")[0]["role"] == "developer"


def test_signing_in_leads_back_and_a_revoked_token_signs_out(desk, visit):
    user = desk.member("viewer")
    page = visit(user, desk.project, signed_in=False)
    page.get_by_label("Token").fill("not a token")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    page.get_by_label("Token").fill(user.token)
    press(page, "Sign in")
    expect(page).to_have_url(desk.project)
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")

    user.ok("DELETE", f"/tokens/{user.items('/tokens', kind='api')[0]['id']}")
    expect(button(page, "Sign in")).to_be_visible()


def test_other_sites_and_other_projects_get_nothing(desk):
    own, foreign = {"Origin": desk.server.url}, {"Origin": "https://elsewhere.example"}
    outsider = desk.server.user()
    with httpx.Client(base_url=desk.server.url, trust_env=False) as browser:
        assert browser.post("/login", data={"token": desk.api.token}, headers=foreign).status_code == 403
        entered = browser.post("/login", data={"token": desk.api.token, "next": "//elsewhere.example"}, headers=own)
        assert entered.headers["location"] == "/"
        for path in (f"/api/sessions/{desk.session}/close", "/logout"):
            assert browser.post(path, headers=foreign).status_code == 403
        assert "default-src 'none'" in browser.get(desk.project).headers["content-security-policy"]
        assert browser.get(f"/sessions/{desk.session}?before=x").status_code == 422

        browser.post("/login", data={"token": outsider.token}, headers=own)
        for path in (desk.project, desk.round, f"/sessions/{desk.session}", f"/parts{desk.round}/diff"):
            assert browser.get(path).status_code == 404
        assert browser.get(f"/live?session={desk.session}").text == "event: changed\ndata: null\n\n"

        browser.post("/logout", headers=own)
        assert browser.get("/").headers["location"] == "/login"


def test_the_page_catches_up_after_a_restart(visit, tmp_path):
    with ScriptedModel(script()) as model, Server(tmp_path, model) as server:
        desk = Desk(server)
        desk.bring("staff")
        page = visit(server.admin, f"/sessions/{desk.session}")
        send(page, "one")
        expect(page.locator(".person .plain")).to_have_text(["one"])
        page.get_by_label("Message", exact=True).fill("Still typing")

        server.kill()
        expect(page.get_by_text("The connection is lost")).to_be_visible()
        press(page, "Send")
        expect(page.get_by_text("cannot be reached")).to_be_visible()
        page.context.set_offline(True)
        again = server.spawn("serve", "--port", server.url.rpartition(":")[2], stdout=subprocess.PIPE)
        with again.stdout:
            again.stdout.readline()
        desk.say("staff", "two")
        page.context.set_offline(False)

        expect(page.locator(".person .plain")).to_have_text(["one", "two"])
        expect(page.get_by_text("The connection is lost")).to_be_hidden()
        expect(page.get_by_label("Message", exact=True)).to_have_value("Still typing")


def test_the_demo_opens_in_the_page_by_a_link_that_works_once(tmp_path):
    with ScriptedModel(script()) as model:
        product = Server(tmp_path, model)
        demo = product.spawn("demo", "--serve", stdout=subprocess.PIPE, text=True)
        try:
            address = next(line for line in demo.stdout if "/login" in line).split()[-1]
            with httpx.Client(follow_redirects=True, trust_env=False) as browser:
                conversation = browser.get(address).url
                wait_for(lambda: ">Accept<" in browser.get(conversation).text, "the brief")
            assert httpx.get(address, trust_env=False).status_code == 401
        finally:
            product.kill()
            demo.stdout.close()
