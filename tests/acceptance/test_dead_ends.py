"""Whatever stops a round, the inbox says so and the advice that it gives works."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.delivery import shipping
from handrail.rules.errors import Refusal
from handrail.rules.policy import Rule
from handrail.team import projects, resuming, users
from support.cli import handrail
from support.model import call, error, together
from support.replies import MODULE_MAP, build, report, small_project, team
from support.repos import commit, files, git

HELLO = [together(build("hello"), report("hello"))]
BYE = [together(build("bye"), report("bye", "T2"))]


@pytest.fixture
def repo(shop):
    return small_project(shop.folder / "repo")


def waiting(round):
    return [item["type"] for item in round["waiting"]]


def test_a_merge_that_policy_denies_is_proposed_once_the_rule_is_gone(shop, repo):
    admin = users.administrator()
    project = projects.create(admin, "Strict", str(repo))
    projects.set_policy(admin, project.id, [Rule("merge_protected", "deny")])

    round = shop.fix(repo, dev=HELLO)
    assert round["status"] == "delivered" and "denies merge_protected" in round["waiting"][0]["summary"]

    projects.set_policy(admin, project.id, [])
    assert waiting(shop.json("resume")) == ["merge_protected"]


def test_a_base_that_is_mended_after_an_adr_has_merged_is_taken_up(shop, repo):
    adr = call("open_adr_pr", title="Use a script", body="It is short.")
    architect = [call("write_module_map", **MODULE_MAP | {"test_command": "./check.sh"}), adr]
    assert shop.run(repo, **team("hello") | {"architect": architect})["exit"] == 2
    (repo / "check.sh").write_text('#!/bin/sh\nexec python3 -m unittest "$@"\n')
    (repo / "check.sh").chmod(0o755)
    commit(repo, {})

    round = shop.json("resume")

    assert round["status"] == "delivered"
    assert {"check.sh", "hello.py", "docs/adr/0001-use-a-script.md"} <= files(repo, round["branch"]).keys()


def test_a_revision_is_refused_while_the_approved_merge_runs(shop, repo, monkeypatch):
    round, refusals = shop.fix(repo, T1=HELLO), []
    commit(repo, {"moved.txt": "The base has moved.\n"})
    tested_merge = shipping._tested_merge

    def revise_meanwhile(*words):
        with ThreadPoolExecutor() as pool:
            refusals.append(pool.submit(resuming.revise, users.administrator(), round["id"], "Wait").exception())
        return tested_merge(*words)

    monkeypatch.setattr(shipping, "_tested_merge", revise_meanwhile)
    merged = shop.decide("approve", round, "merge_protected")

    assert isinstance(refusals[0], Refusal) and (merged["status"], len(merged["tasks"])) == ("merged", 1)


def test_a_criterion_is_open_while_a_task_that_shares_it_is_blocked(shop, repo):
    tasks = [{"key": key, "title": key, "module": "core", "criteria": ["S1.1"]} for key in ("T1", "T2")]
    plan = call("propose_execution_plan", summary="Two", modules=[{"name": "core", "agents": 1}], tasks=tasks)

    round = shop.run(repo, **team("hello") | {"dev_lead": [plan], "T2": [call("report_blocked", reason="No.")]})

    assert [task["status"] for task in round["tasks"]] == ["merged", "blocked"]
    assert round["criteria"][0]["status"] == "open" and "0 of 1 criteria proven" in shop.report()


def test_the_last_push_of_a_cancelled_round_can_be_resumed(shop, repo):
    round = shop.fix(repo, T1=HELLO, T2=BYE)
    git(repo, "switch", "--quiet", round["branch"])
    shop.json("revise", "--request", "Add bye")

    assert waiting(shop.json("cancel")) == ["stopped"] and not list(shop.home.glob("projects/*/work/*"))
    git(repo, "switch", "--quiet", "main")

    assert waiting(shop.json("resume", round["id"])) == [] and "bye.py" in files(repo, round["branch"])


def test_a_retrospective_that_stops_leaves_the_round_as_it_is_and_can_be_dismissed(shop, repo):
    shop.fix(repo, dev=HELLO)
    shop.play(psychologist=[error(401)])
    [stop] = shop.json("retro")["waiting"]

    assert shop.json("status")["status"] == "delivered" and f"handrail deny {stop['id']}" in handrail("inbox").out
    assert waiting(shop.json("deny", stop["id"])) == ["merge_protected"]
    assert shop.json("retro")["exit"] == 2
    merged = shop.decide("approve", shop.json("status"), "merge_protected")
    assert (merged["status"], merged["exit"]) == ("merged", 0)
    assert waiting(shop.decide("deny", merged, "setup")) == []


def test_a_demo_whose_folder_was_deleted_does_not_hold_up_the_next(shop):
    projects.create(users.administrator(), "An earlier demo", str(small_project(shop.folder / "handrail-demo")))
    shutil.rmtree(shop.folder / "handrail-demo")

    assert shop.json("demo")["repository"] == str(shop.folder / "handrail-demo-2")


def test_a_scanner_that_cannot_run_blocks_the_task_and_says_why(shop, repo, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("handrail.workspace.scanners.python.installed", lambda name: f"/nowhere/{name}")
        round = shop.fix(repo, dev=HELLO)
    assert round["status"] == "failed" and "The scanner ruff could not run" in round["tasks"][0]["reason"]
    assert not shop.model.asked("qa")

    assert shop.json("resume")["status"] == "delivered"
