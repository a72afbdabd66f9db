"""Lost replies, rate limits, redirects and slow forges."""

import time

import pytest

from handrail import forges
from handrail.rules.errors import Failure, SetupFailure
from handrail.rules.stop import Stop, Stopped
from support.forges.connect import Hurried, connect
from support.forges.github import GitHub
from support.forges.gitlab import GitLab
from support.forges.server import Reply, serve


@pytest.fixture(params=[GitHub, GitLab])
def host(request):
    with request.param().running() as standin:
        standin.commit("work", "new", start="main")
        yield standin


@pytest.fixture
def stop():
    return Hurried()


@pytest.fixture
def forge(host, stop, monkeypatch):
    return connect(monkeypatch, host, stop)


@pytest.fixture
def pull(forge):
    return forge.publish("work", "main", "Title", "Body")


def first_answer(host, *replies):
    waiting = list(replies)
    host.intercept = lambda request, answer: waiting.pop(0) if waiting else answer(request)


def test_a_lost_reply_neither_opens_nor_merges_twice(host, forge):
    def lose(request, answer):
        reply = answer(request)
        return None if request.method == "POST" or (request.path.endswith("/merge") and reply.status == 200) else reply

    host.intercept = lose
    pull = forge.publish("work", "main", "Title", "Body")
    assert host.pulls("work") == [("Title", "Body")]
    forge.merge(pull.number, pull.head)
    assert forge.pull(pull.number).state == "merged"


@pytest.mark.parametrize("forge_notices", [True, False])
def test_the_loser_of_a_race_takes_the_winners_pull_request(host, forge, forge_notices):
    def race(request, answer):
        if request.method != "POST":
            return answer(request)
        winner = host.add_pull("work", "main", "Winner", "")
        winner.fork = not forge_notices
        reply = answer(request)
        winner.fork = False
        return reply

    host.intercept = race
    pull = forge.publish("work", "main", "Title", "Body")
    assert [(p.number, p.title) for p in host.all_pulls.values() if p.state == "open"] == [(pull.number, "Title")]


def test_a_forks_branch_of_the_same_name_is_left_alone(host, forge):
    theirs = host.add_pull("work", "main", "Theirs", "", fork=True)
    assert forge.publish("work", "main", "Ours", "").number != theirs.number
    assert theirs.title == "Theirs"


@pytest.mark.parametrize("looks", [2, 1000])
def test_a_merge_waits_for_mergeability_but_not_for_ever(host, forge, pull, stop, looks):
    def decide(request, answer):
        host.undecided -= request.method == "PUT"
        return answer(request)

    host.undecided, host.intercept = looks, decide
    if looks == 2:
        forge.merge(pull.number, pull.head)
    else:
        with pytest.raises(Failure, match="did not merge"):
            forge.merge(pull.number, pull.head)
    assert 0 < sum(stop.waits) < 20


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (Reply(429, b"Retry later", {"Retry-After": "7"}), 7),
        (Reply(403, {"message": "API rate limit"}, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"}), 1),
        (Reply(403, {"message": "You have exceeded a secondary rate limit"}), 60),
        (Reply(502, b"<html>Bad gateway</html>"), 0.25),
        (Reply(408, {"message": "Request timed out"}), 0.25),
        (Reply(409, {"message": "409 Conflict: Resource lock"}), 0.25),
        (Reply(429, {"message": {"error": "Too many requests"}}), 1),
        (None, 0.25),
    ],
)
def test_a_passing_fault_is_waited_out(host, forge, pull, stop, reply, wait):
    first_answer(host, reply)
    assert forge.pull(pull.number) == pull
    assert stop.waits == [wait]


def test_a_long_rate_limit_is_reported_and_not_waited_for(host, forge, stop):
    headers = {"RateLimit-Remaining": "0", "RateLimit-Reset": str(int(time.time()) + 3000)}
    first_answer(host, Reply(429, {"message": "Slow down"}, headers))
    with pytest.raises(Failure, match=r"rate limit.*Slow down.*seconds"):
        forge.pull(1)
    assert stop.waits == []


def test_a_stop_ends_the_wait(host, monkeypatch):
    stop = Stop()
    host.intercept = lambda *_: stop.set() or Reply(429, None, {"Retry-After": "100"})
    with pytest.raises(Stopped):
        connect(monkeypatch, host, stop).pull(1)


@pytest.mark.parametrize("reply", [Reply(200), Reply(200, b"<html>Sign in</html>"), Reply(503), None])
def test_a_useless_reply_is_a_failure_that_says_what_to_do(host, forge, reply):
    host.intercept = lambda *_: reply
    with pytest.raises(Failure, match=r"Check|Try again") as caught:
        forge.pull(1)
    assert caught.value.origin == "infra"


def test_a_token_that_the_forge_echoes_is_hidden(host, forge):
    first_answer(host, Reply(401, {"message": {"token": [f"{host.token} has expired"]}}))
    with pytest.raises(SetupFailure, match=r"token: \*\*\* has expired"):
        forge.pull(1)


def test_a_redirect_is_followed_on_the_same_host_only(host, forge, pull):
    forge.pull(pull.number)
    path = host.server.requests[-1].path
    first_answer(host, Reply(301, None, {"Location": path}))
    assert forge.pull(0) == pull
    with serve(lambda _: Reply(200, {})) as other:
        first_answer(host, Reply(307, None, {"Location": other.url + path}))
        with pytest.raises(SetupFailure, match="redirects"):
            forge.pull(pull.number)
    assert other.requests == []


def test_a_paging_link_cannot_lead_to_another_host(host, forge):
    number = forges.parse_issue(host.open_issue("Title", "Body")).number
    for index in range(5):
        host.comment(number, "reader", f"Comment {index}")
    with serve(lambda _: Reply(200, [])) as other:

        def mislead(request, answer):
            reply = answer(request)
            reply.headers = {name: value.replace(host.server.url, other.url) for name, value in reply.headers.items()}
            return reply

        host.intercept = mislead
        assert "Comment 4" in forge.issue(number)
    assert other.requests == []


def test_a_huge_issue_is_cut_to_fit_a_request(host, forge):
    number = forges.parse_issue(host.open_issue("Title", "Body")).number
    for _ in range(20):
        host.comment(number, "reader", "é" * 60_000)
    text = forge.issue(number)
    assert len(text.encode()) < 1_000_000 and text.endswith("past the size limit.)")


def test_github_merges_by_a_method_that_the_repository_allows(monkeypatch):
    with GitHub().running() as host:
        host.settings["allow_merge_commit"] = False
        forge, commit = connect(monkeypatch, host), host.commit("work", "new", start="main")
        forge.merge(forge.publish("work", "main", "Title", "").number, commit)
        assert host.merged_by == "squash"
