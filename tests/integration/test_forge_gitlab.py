"""What only GitLab does."""

import pytest

from handrail.rules.errors import Failure, SetupFailure
from support.forges.connect import Hurried, connect
from support.forges.gitlab import GitLab
from support.forges.server import Reply


@pytest.fixture
def host():
    with GitLab().running() as standin:
        standin.commit("work", "new", start="main")
        yield standin


@pytest.fixture
def forge(host, monkeypatch):
    return connect(monkeypatch, host, Hurried())


@pytest.fixture
def pull(forge):
    return forge.publish("work", "main", "Title", "Body")


def answer_once(host, ending, reply):
    waiting = [reply]
    host.intercept = lambda request, answer: (
        waiting.pop() if waiting and request.path.endswith(ending) else answer(request)
    )


def test_a_moved_project_fails_the_check_since_its_old_path_takes_no_changes(host, forge):
    host.settings["path_with_namespace"] = host.path.upper()
    forge.check()
    host.settings["path_with_namespace"] = "acme/renamed"
    with pytest.raises(SetupFailure, match="moved to acme/renamed"):
        forge.check()


def test_a_project_without_merge_requests_fails_the_check(host, forge):
    host.settings["merge_requests_access_level"] = "disabled"
    with pytest.raises(SetupFailure, match="turned off"):
        forge.check()


@pytest.mark.parametrize(
    "reply",
    [Reply(400, {"message": "400 Bad request"}), Reply(200, {"granular": True, "scopes": ["granular"]})],
    ids=["OAuth", "fine-grained"],
)
def test_a_token_that_lists_no_scopes_passes_the_check(host, forge, reply):
    answer_once(host, "/self", reply)
    assert forge.check() is None


@pytest.mark.parametrize(("option", "squashed"), [("default_off", False), ("default_on", True), ("always", True)])
def test_a_merge_squashes_as_the_project_asks(host, forge, pull, option, squashed):
    host.settings["squash_option"] = option
    forge.merge(pull.number, pull.head)
    assert host.squashed == squashed


def test_a_moved_head_is_named_when_another_obstacle_is_refused_first(host, forge, pull):
    host.require_approval("main")
    later = host.commit("work", "later")
    with pytest.raises(Failure, match=f"405.*head has moved to {later[:12]}"):
        forge.merge(pull.number, pull.head)


def test_an_account_that_may_not_merge_is_not_taken_for_a_bad_token(host, forge, pull):
    answer_once(host, "/merge", Reply(401, {"message": host.unauthorized}))
    with pytest.raises(Failure, match="may not merge") as caught:
        forge.merge(pull.number, pull.head)
    assert caught.value.origin == "policy"


def test_a_merge_error_explains_a_failed_merge_but_no_later_refusal(host, forge, pull):
    host.merge_error = "A hook said no"
    answer_once(host, "/merge", Reply(422, {"message": "Branch cannot be merged"}))
    with pytest.raises(Failure, match=r"cannot be merged.*A hook said no"):
        forge.merge(pull.number, pull.head)
    host.require_approval("main")
    with pytest.raises(Failure, match="not_approved"):
        forge.merge(pull.number, pull.head)


def test_a_merge_waits_while_a_server_without_detailed_statuses_checks_again(host, forge, pull):
    def recheck(request, answer):
        if request.method == "PUT":
            return refusals.pop() if refusals else answer(request)
        reply = answer(request)
        reply.body["merge_status"] = "cannot_be_merged_recheck"
        reply.body.pop("detailed_merge_status", None)
        return reply

    refusals, host.intercept = [Reply(405, {"message": "405 Method Not Allowed"})], recheck
    forge.merge(pull.number, pull.head)
    assert forge.pull(pull.number).state == "merged"
