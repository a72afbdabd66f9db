"""Tokens, bad input, paging, the stream and the server's life."""

import json
import signal
import socket
from contextlib import ExitStack
from itertools import islice

import httpx
import pytest

from handrail.store import db, drafts
from handrail.store.tables import tokens
from handrail.team import users
from support.api import Client, Desk, Server, at_once, problem
from support.model import say

ON_BOTH_DATABASES = True

MEGABYTE = 1024 * 1024


@pytest.fixture
def same_home(api_server, monkeypatch):
    """This process joins the server's home, as a command or a worker would."""
    monkeypatch.setenv("HANDRAIL_HOME", str(api_server.folder / "home"))
    monkeypatch.setenv("HANDRAIL_DATABASE_URL", api_server.env["HANDRAIL_DATABASE_URL"])
    yield
    db.close()


def cookie(secret):
    return {"Cookie": f"handrail_session={secret}"}


def test_only_health_and_the_description_need_no_token(api_server):
    assert api_server.http.get("/health").json() == {"status": "ok"}
    assert "/api/projects" in api_server.http.get("/openapi.json").json()["paths"]
    assert api_server.http.get("/me").headers["www-authenticate"] == "Bearer"
    problem(api_server.http.post("/projects", content="{not json"), 401, "unauthorized")
    Client(api_server, "wrong").refused(401, "unauthorized", "GET", "/me")


def test_tokens_are_listed_without_secrets_stored_hashed_and_revoked(api_server, same_home):
    user, other = api_server.user(), api_server.user()
    second = user.post("/tokens")
    with db.snapshot() as tx:
        assert second["token"] not in repr(tx.find(tokens)) + json.dumps(user.items("/tokens"))
    assert [token["user_id"] for token in user.items("/tokens")] == [user.id] * 2
    other.refused(403, "forbidden", "POST", "/tokens", user_id=user.id)
    other.refused(404, "not_found", "DELETE", f"/tokens/{second['id']}")
    assert Client(api_server, second["token"]).get("/me")["id"] == user.id
    user.ok("DELETE", f"/tokens/{second['id']}")
    Client(api_server, second["token"]).refused(401, "unauthorized", "GET", "/me")


def test_a_link_signs_in_once_and_is_no_token(api_server, same_home):
    link = users.issue_link(users.administrator())
    Client(api_server, link).refused(401, "unauthorized", "GET", "/me")
    [secret] = filter(None, at_once(4, lambda: users.sign_in(link)))
    assert api_server.http.get("/me", headers=cookie(secret)).json()["admin"]
    assert users.sign_in(secret) is None
    users.sign_out(secret)
    problem(api_server.http.get("/me", headers=cookie(secret)), 401, "unauthorized")


def test_an_old_link_is_worthless(same_home, monkeypatch):
    monkeypatch.setitem(users.LIFETIME, "link", -users.LIFETIME["link"])
    assert users.sign_in(users.issue_link(users.administrator())) is None


def test_a_browser_is_signed_out_with_its_token(api_server, same_home):
    user = api_server.user()
    secret = users.sign_in(user.token)
    api_server.admin.ok("DELETE", f"/tokens/{user.items('/tokens', kind='api')[0]['id']}")
    problem(api_server.http.get("/me", headers=cookie(secret)), 401, "unauthorized")


def test_a_change_by_cookie_needs_this_servers_origin(api_server, same_home):
    headers = cookie(users.sign_in(api_server.user().token))
    for origin in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1"}, {"Origin": "http://elsewhere.invalid"}):
        problem(api_server.http.post("/tokens", headers=headers | origin), 403, "forbidden")
    assert api_server.http.post("/tokens", headers=headers | {"Origin": api_server.url}).status_code == 201


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]:1", 200), ("[::1]", 200), ("elsewhere.invalid", 403), ("localhost.invalid:1", 403)],
)
def test_on_loopback_a_foreign_host_is_refused(api_server, host, status):
    assert api_server.http.get("/health", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (b"{}", "name"),
        (b'{"name": " "}', "name"),
        (b'{"name": "a\\u0000"}', "name"),
        (b'{"name": "\\ud800"}', "name"),
        (b'{"name": "a", "pace": "fast"}', "pace"),
        (b'{"name": "a", "pase": "guided"}', "pase"),
        (b'{"name": "a", "max_parallel": true}', "max_parallel"),
        (b'{"name": "a", "max_parallel": 99999999999999999999}', "max_parallel"),
        (b'{"name": "a", "budget_usd": NaN}', "budget_usd"),
        pytest.param(b'{"name": "a", "budget_usd": 1' + b"0" * 400 + b"}", "budget_usd", id="past-a-float"),
        pytest.param(b'{"name": "a", "token_budget": ' + b"9" * 5000 + b"}", "body", id="endless-number"),
        pytest.param(b"[" * 100_000, "body", id="endless-nesting"),
        (b'{"name":', "body"),
        (b'{"name": "\xff"}', "body"),
        (b"[]", "body"),
        (b"", "body"),
    ],
)
def test_bad_input_names_the_field(api_server, body, field):
    answer = problem(api_server.http.post("/projects", content=body, headers=api_server.admin.headers), 422, "invalid")
    assert answer["field"] == field and answer["detail"].startswith(f"{field}: ")


def test_odd_paths_and_queries_are_problems(desk):
    for query in ("limit=0", "limit=1001", "after=x", "after=-1", f"after={10**30}"):
        answer = desk.api.refused(422, "invalid", "GET", f"/sessions/{desk.session}/events?{query}")
        assert answer["field"] == query.partition("=")[0]
    desk.api.refused(422, "invalid", "GET", "/projects?after=%00")
    desk.api.refused(422, "invalid", "PATCH", desk.project, pace=None)
    desk.api.refused(404, "not_found", "GET", "/projects/%00%ED%A0%80")
    desk.api.refused(404, "not_found", "GET", "/nothing")
    desk.api.refused(405, "method_not_allowed", "DELETE", "/projects")
    desk.api.refused(400, "agent_not_addressable", "POST", f"/sessions/{desk.session}/handoffs", to_agent="\ud800\0")


def test_a_message_may_hold_any_characters_up_to_a_megabyte(desk):
    # While the agent waits on a decision a message is only stored, which keeps a megabyte away from the model.
    desk.server.model.answer = lambda _: {"calls": [{"name": "open_adr_pr", "arguments": {"title": "A", "body": "B"}}]}
    desk.bring("architect")
    path = f"/sessions/{desk.session}/agents/architect/messages"
    desk.api.post(path, text="a\0b\ud800c")
    desk.api.post(path, text="\x01" * MEGABYTE)
    desk.api.refused(413, "too_large", "POST", path, text="a" * (MEGABYTE + 1))
    assert [event["payload"]["text"] for event in desk.events("user.message")] == ["a\ufffdb?c", "\x01" * MEGABYTE]


def test_a_body_past_the_limit_is_refused_before_it_is_sent(api_server):
    with socket.create_connection(("127.0.0.1", httpx.URL(api_server.url).port), timeout=30) as connection:
        connection.sendall(b"POST /api/users HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000000\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_too_much_still_reads_the_refusal(api_server, chunked):
    parts = [b" " * MEGABYTE] * 20
    headers = api_server.admin.headers | {"Connection": "close"}
    response = api_server.http.post("/users", content=iter(parts) if chunked else b"".join(parts), headers=headers)
    problem(response, 413, "too_large")


@pytest.mark.parametrize("body", [None, b"{}"])
def test_an_optional_body_may_be_empty_or_missing(desk, body):
    action = desk.api.post(f"{desk.project}/execution/parallelize", agents=3)
    headers = {"Authorization": f"Bearer {desk.api.token}"}
    assert desk.server.http.post(f"/actions/{action['id']}/deny", content=body, headers=headers).is_success


def test_lists_are_paged_oldest_first(desk):
    for name in ("po", "qa", "staff"):
        desk.offer(name)
        desk.member("viewer")
    lists = {f"{desk.project}/handoffs": "id", f"{desk.project}/members": "id", "/agents": "name"}
    for path, key in (lists | {f"/sessions/{desk.session}/events": "seq"}).items():
        whole = desk.api.items(path)
        assert desk.api.get(f"{path}?limit=2")["items"] == whole[:2]
        assert desk.api.get(f"{path}?limit=2&after={whole[0][key]}")["items"] == whole[1:3]
        assert desk.api.get(f"{path}?after={whole[-1][key]}")["items"] == []
    assert [each["to_agent"] for each in desk.list("handoffs")] == ["po", "qa", "staff"]


def test_a_stream_resumes_with_no_gap_and_no_repeat(desk):
    desk.server.model.answer = lambda _: say("Hello.")
    desk.api.post(f"/handoffs/{desk.offer('qa')['handoff']['id']}/accept")
    seen = []
    while not seen or seen[-1]["data"]["type"] != "agent.done":
        resumed = {"Last-Event-ID": seen[-1]["id"]} if seen else {}
        with desk.api.stream(f"/sessions/{desk.session}/stream?after=0", **resumed) as frames:
            seen.append(next(frame for frame in frames if "id" in frame))
    assert [frame["data"] for frame in seen] == desk.events()[: len(seen)]


def test_a_stream_carries_text_in_flight_without_an_id(desk, same_home):
    agent = desk.step(f"/sessions/{desk.session}/agents/creative/activate")
    path = f"/sessions/{desk.session}/stream?after={len(desk.events())}"
    draft = drafts.Draft(desk.session, agent["id"])
    with desk.api.stream(path) as frames:
        for offset, text in ((0, "Grüß\n\n"), (6, "dich")):
            draft.write(text)
            payload = {"agent": "creative", "agent_id": agent["id"], "task": None, "offset": offset, "text": text}
            assert next(frames) == {"event": "draft", "data": {"type": "draft", "payload": payload}}
    draft.clear()


@pytest.mark.parametrize("revoked", ["token", "membership"])
def test_a_stream_ends_when_access_is_revoked(desk, revoked):
    user = desk.member("viewer")
    paths = {"token": f"/tokens/{user.items('/tokens')[0]['id']}", "membership": f"{desk.project}/members/{user.id}"}
    with user.stream(f"/sessions/{desk.session}/stream") as frames:
        assert next(frames)["id"] == "1"
        desk.api.ok("DELETE", paths[revoked])
        desk.offer("po")
        assert list(frames) == []


def test_more_streams_than_threads_all_get_the_next_event(desk):
    with ExitStack() as stack:
        streams = [stack.enter_context(desk.api.stream(f"/sessions/{desk.session}/stream")) for _ in range(60)]
        desk.offer("po")
        assert {tuple(frame["id"] for frame in islice(frames, 2)) for frames in streams} == {("1", "2")}


def test_a_port_in_use_gives_one_line(api_server):
    done = api_server.cli("serve", "--port", str(httpx.URL(api_server.url).port))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "already in use" in done.stderr


def test_the_printed_link_signs_in_and_sigterm_ends_open_streams(api_server, tmp_path):
    with Server(tmp_path, api_server.model) as server:
        desk = Desk(server)
        server.http.get(server.link)
        assert server.http.get("/me").json()["admin"]
        with desk.api.stream(f"/sessions/{desk.session}/stream") as frames:
            next(frames)
            server.process.send_signal(signal.SIGTERM)
            assert list(frames) == []
        assert server.process.wait(60) == 0
