"""From approved commits to the delivery branch, and from there to the base."""

import pytest

from support.model import call, together
from support.replies import MODULE_MAP, build, case, function, report, small_project, team, write
from support.repos import commit, files, git

HELLO = [together(build("hello"), report("hello"))]
NO_PROOF = call("report_done", summary="Mended.")


def put(path, content):
    return call("write_file", path=path, content=content)


def statuses(round):
    return [task["status"] for task in round["tasks"]]


def merge(shop, round):
    return shop.decide("approve", round, "merge_protected")


@pytest.fixture
def repo(shop):
    return small_project(shop.folder / "repo", {"list.txt": "none\n"})


def test_a_conflict_goes_to_the_second_developer_and_costs_no_correction(shop, repo):
    steps = team("one", "two")
    for n, name in enumerate(("one", "two"), 1):
        done = report(name, f"S{n}.1")
        first = together(build(name), put("list.txt", f"{name}\n"), done)
        steps[f"T{n}"] = [first, call("read_file", path="list.txt"), together(put("list.txt", "one\ntwo\n"), done)]
    round = shop.run(repo, **steps)
    assert round["status"] == "delivered" and [task["corrections"] for task in round["tasks"]] == [0, 0]
    facts, marked = max(shop.told("T1"), shop.told("T2"), key=len)[-2:]
    assert "conflicts in list.txt" in facts and "<<<<<<<" in marked
    assert files(repo, round["branch"])["list.txt"] == "one\ntwo\n"
    assert git(repo, "rev-list", "--count", f"main..{round['branch']}") == "2"


def test_tasks_that_fail_together_never_make_the_branch_red(shop, repo):
    steps = team("one", "two")
    for n, name in enumerate(("one", "two"), 1):
        alone = case(name, "import glob; assert len(glob.glob('*.flag')) == 1")
        work = together(write(**{name: function(name), f"test_{name}": alone}), put(f"{name}.flag", "on"))
        steps[f"T{n}"] = [together(work, report(name, f"S{n}.1")), call("report_blocked", reason="They contradict.")]
    round = shop.run(repo, **steps)
    assert (round["status"], sorted(statuses(round))) == ("failed", ["blocked", "merged"])
    assert "your change fails" in max(shop.told("T1"), shop.told("T2"), key=len)[-1]
    assert sum(name.endswith(".flag") for name in files(repo, round["branch"])) == 1


def test_a_proof_that_a_later_task_removes_becomes_a_task(shop, repo):
    steps = team("one", "two", after={"T2": ["T1"]})
    steps["T2"].insert(0, call("run", command="mv test_one.py test_first.py"))
    steps["T3"] = [report("first")]
    round = shop.run(repo, **steps)
    assert (round["status"], statuses(round)) == ("delivered", ["merged"] * 3)
    assert "On the final commit:\nS1.1" in shop.shown("dev-core")
    assert "proven by earlier tests | `test_first.Case.test_name`" in shop.report()


def test_adr_and_infra_pull_requests_pass_secops_and_share_the_queue(shop, repo):
    def infra(content):
        return call("open_infra_pr", title="Add a Dockerfile", files=[{"path": "Dockerfile", "content": content}])

    key = "AKIA" + "Q3T7V2XN8RLD5WZC"
    breaking = call("open_infra_pr", title="Break it", files=[{"path": "kept.py", "content": "\n"}])
    steps = team("one") | {
        "architect": [
            call("open_adr_pr", title="Use Python", body="It is here."),
            call("write_module_map", **MODULE_MAP),
        ],
        "infra": [infra(f"ENV KEY={key}\n"), breaking, infra("FROM python\n")],
    }
    round = shop.run(repo, **steps)
    delivered = files(repo, round["branch"])
    assert delivered["docs/adr/0001-use-python.md"] == "# Use Python\n\nIt is here.\n"
    assert (delivered["Dockerfile"], delivered["kept.py"]) == ("FROM python\n", function("kept"))
    assert "SecOps flags" in shop.shown("infra") and "These tests fail" in shop.shown("infra")
    assert key not in git(repo, "log", "--all", "--patch")


def test_a_reason_or_revise_is_a_new_task_and_a_bare_denial_ends_the_round(shop, repo):
    again = [together(write(hello=f"# Greets.\n{function('hello')}"), report("hello"))]
    round = shop.fix(repo, T1=HELLO, T2=[together(build("bye"), report("bye", "T2"))], T3=again)
    second = shop.decide("deny", round, "merge_protected", "--reason", "Say bye too")
    assert (second["status"], second["branch"], statuses(second)) == ("delivered", round["branch"], ["merged"] * 2)
    assert "| **T2** Say bye too | proven | `test_bye.Case.test_name`" in shop.report()
    third = shop.json("revise", "--request", "Add a comment")
    assert [task["corrections"] for task in third["tasks"]] == [0, 0, 0] and shop.report().count("**S1.1**") == 1
    assert shop.json("approve", second["waiting"][0]["id"])["exit"] == 2
    assert shop.decide("deny", third, "merge_protected")["status"] == "cancelled"
    assert git(repo, "rev-parse", round["branch"]) == third["commit"] and "hello.py" not in files(repo)


def test_a_revision_that_takes_a_feature_back_leaves_its_criterion_unproven(shop, repo):
    gone = call("report_done", summary="Removed.", proofs=[{"criterion": "S1.1", "unproven": "It is withdrawn."}])
    shop.fix(repo, T1=HELLO, T2=[together(call("run", command="mv hello.py bye.py; rm test_hello.py"), gone)])
    round = shop.json("revise", "--request", "Take it out")
    assert (round["status"], round["criteria"][0]["status"], len(round["tasks"])) == ("delivered", "unproven", 2)


def test_a_moved_base_is_merged_and_uncommitted_work_is_never_overwritten(shop, repo):
    round = shop.fix(repo, dev=HELLO)
    commit(repo, {"other.txt": "theirs\n"})
    (repo / "hello.py").write_text("mine\n")
    refused = merge(shop, round)
    assert refused["status"] == "delivered" and "hello.py" in refused["waiting"][0]["summary"]
    assert (repo / "hello.py").read_text() == "mine\n"
    (repo / "hello.py").unlink()
    assert merge(shop, refused)["status"] == "merged"
    assert {"hello.py", "other.txt"} <= files(repo).keys() and git(repo, "status", "--short") == ""


@pytest.mark.parametrize(
    ("theirs", "facts", "mending"),
    [
        ({"hello.py": "# Theirs.\n"}, "conflict in hello.py", write(hello=f"# Theirs.\n{function('hello')}")),
        (
            {"test_few.py": case("kept", "import os; assert not os.path.exists('hello.py')")},
            "test_few",
            write(test_few=""),
        ),
    ],
    ids=["conflict", "failure"],
)
def test_a_base_that_no_longer_fits_becomes_a_task_and_needs_a_new_approval(shop, repo, theirs, facts, mending):
    round = shop.fix(repo, T1=HELLO, T2=[together(mending, NO_PROOF)])
    moved = commit(repo, theirs)
    round = merge(shop, round)
    assert (round["status"], statuses(round)) == ("delivered", ["merged"] * 2) and facts in shop.shown("dev-")
    assert git(repo, "rev-parse", "main") == moved
    assert merge(shop, round)["status"] == "merged" and git(repo, "rev-parse", "main") == round["commit"]
    assert moved in git(repo, "rev-list", "main")


@pytest.mark.parametrize(("how", "verb"), [("--ff-only", "resume"), ("--squash", "approve")])
def test_a_branch_merged_by_hand_counts_as_merged(shop, repo, how, verb):
    round = shop.fix(repo, dev=HELLO)
    git(repo, "merge", how, round["branch"])
    head = commit(repo, {})
    assert shop.json(verb, round["id"] if verb == "resume" else round["waiting"][0]["id"])["status"] == "merged"
    assert git(repo, "rev-parse", "main") == head


def test_commits_added_to_the_branch_by_hand_are_kept_by_a_revision(shop, repo):
    round = shop.fix(repo, T1=HELLO, T2=[together(build("bye"), report("bye", "T2"))])
    git(repo, "switch", round["branch"])
    mine = commit(repo, {"mine.txt": "by hand\n"})
    stuck = shop.json("revise", "--request", "Say bye too")
    assert stuck["status"] == "waiting" and "checked out" in stuck["waiting"][0]["summary"]
    git(repo, "switch", "main")
    round = shop.json("resume")
    assert round["status"] == "delivered" and mine in git(repo, "rev-list", round["commit"])
    assert {"mine.txt", "bye.py"} <= files(repo, round["branch"]).keys()
