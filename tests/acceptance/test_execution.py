"""Scheduling, blocked tasks, the trial on the base, and what commands are given."""

import socket
import threading

import pytest

from handrail.cli import home
from handrail.team import tasks
from support.model import call, together
from support.replies import TEST, build, case, function, report, small_project, team, write
from support.repos import files, git, repository

HELLO = [together(build("hello"), report("hello"))]
GIVE_UP = call("report_blocked", reason="Which language?")


def statuses(round):
    return [task["status"] for task in round["tasks"]]


def worktrees(shop):
    return [path for path in shop.home.glob("projects/*/work/*") if path.is_dir()]


def attend(shop, round):
    """Approves the brief and the plan."""
    for _ in range(2):
        round = shop.json("approve", round["waiting"][0]["id"])
    return round


def test_eight_tasks_start_at_once_and_leave_no_worktree(shop):
    names, together_at_last = [f"name{n}" for n in range(8)], threading.Barrier(8, timeout=120)
    steps = team(*names)
    for n, name in enumerate(names, 1):
        steps[f"T{n}"] = [lambda _, n=n, name=name: (together_at_last.wait(), build(name))[1], report(name, f"S{n}.1")]
    repo = small_project(shop.folder / "repo")
    round = shop.run(repo, "--max-parallel", 8, **steps)
    assert (round["status"], statuses(round)) == ("delivered", ["merged"] * 8)
    assert git(repo, "rev-list", "--count", f"main..{round['branch']}") == "8" and not worktrees(shop)


def test_three_blocked_tasks_stop_scheduling_until_a_person_retries_or_skips(shop):
    steps = team("one", "two", "three", "four", "five", after={"T5": ["T2"]})
    steps |= {"T1": [GIVE_UP, *steps["T1"]], "T2": [write(draft="# Unfinished.\n"), GIVE_UP], "T3": [GIVE_UP]}
    repo = small_project(shop.folder / "repo")
    round = attend(shop, shop.run(repo, "--max-parallel", 1, yes=False, **steps))
    assert (round["exit"], statuses(round)) == (3, ["blocked"] * 3 + ["queued"] * 2)
    round = shop.json("answer", round["waiting"][0]["id"], "In Welsh")
    assert statuses(round) == ["merged", "blocked", "blocked", "merged", "queued"]
    assert "In Welsh" in str([request for request in shop.model.asked("dev-core") if request["task"] == "T1"][-1])
    shop.json("skip", "T2")
    round = shop.json("skip", "T3")
    assert (round["status"], statuses(round)) == ("delivered", ["merged", "skipped", "skipped", "merged", "skipped"])
    assert "2 of 5 criteria proven" in shop.report() and "**T5 is skipped** (five): It depends on T2" in shop.report()
    assert [(path / "draft.py").exists() for path in worktrees(shop)] == [True]


def test_a_task_skipped_during_its_review_is_not_merged(shop):
    def skip_then_approve(_):
        tasks.skip(*home.unfinished(None), "T1")
        return call("give_verdict", verdict="approve", summary="Fine.")

    repo = small_project(shop.folder / "repo")
    round = shop.fix(repo, dev=HELLO, qa_automation=[skip_then_approve])
    assert (round["status"], statuses(round)) == ("cancelled", ["skipped"])
    assert git(repo, "branch", "--list", "handrail/*") == ""


def test_resume_carries_a_failed_round_on_with_its_unmerged_work(shop):
    repo = small_project(shop.folder / "repo")
    assert shop.fix(repo, dev=[build("hello"), GIVE_UP])["status"] == "failed"
    shop.play(dev=[report("hello")])
    round = shop.json("resume", "--yes")
    assert round["status"] == "delivered" and "hello.py" in files(repo, round["branch"])


def test_commands_that_cannot_start_stop_the_round_before_any_developer_is_paid(shop):
    round = shop.fix(
        small_project(shop.folder / "repo"), "--setup", "echo no compiler; exit 3", test="no-tests", dev=HELLO
    )
    assert round["exit"] == 2 and "no compiler" in round["err"]
    round = shop.json("resume", "--setup", "true")
    assert round["exit"] == 2 and "`no-tests` could not start" in round["err"] and not shop.model.requests
    assert shop.json("resume", "--test", TEST)["status"] == "delivered"


@pytest.mark.parametrize(
    ("present", "request_", "stops"),
    [
        ({"requirements.txt": "Hello>=1\n"}, "Add a greeting", True),
        ({"src/hello/__init__.py": ""}, "Add a greeting", True),
        ({"src/hello/__init__.py": ""}, "Mend the import of hello", False),
        ({}, "Make the tests pass", False),
    ],
    ids=["not installed", "not on the path", "asked for", "not written yet"],
)
def test_a_missing_module_stops_the_round_only_if_the_set_up_is_to_blame(shop, present, request_, stops):
    repo = repository(shop.folder / "repo", {"test_hello.py": case("hello")} | present)
    round = shop.fix(repo, "--setup", "true", request=request_, dev=[GIVE_UP])
    assert ("does not make hello importable" in round["err"], not shop.model.requests) == (stops, stops)


def test_code_without_tests_may_name_a_test_folder_that_a_task_will_add(shop):
    repo = repository(shop.folder / "repo", {"kept.py": function("kept")})
    proof = {"criterion": "S1.1", "args": ["-k", "hello"], "files": ["tests"]}
    work = write(hello=function("hello"), **{"tests/test_hello": case("hello")})
    steps = [together(work, call("report_done", summary="Done.", proofs=[proof]))]
    assert shop.fix(repo, test=f"{TEST} discover -s tests", dev=steps)["status"] == "delivered"


def test_the_set_up_follows_manifests_and_only_the_lock_file_it_updates_is_committed(shop):
    start = {"requirements.txt": "a\n", "deps.lock": "a\n", "test_made.py": case("kept", "open('made.txt').close()")}
    repo = small_project(shop.folder / "repo", start)
    setup = "cp requirements.txt made.txt; { cat requirements.txt; echo from the mirror; } > deps.lock"
    more = call("write_file", path="requirements.txt", content="a\nb\n")
    steps = {"T1": [call("run", command="cat made.txt"), *HELLO], "T2": [more, call("report_done", summary="Adds b.")]}
    round = shop.fix(repo, "--setup", setup, **steps)
    assert shop.told()[0].strip() == "a"
    assert git(repo, "diff", "--name-only", "main", round["branch"]).split() == ["hello.py", "test_hello.py"]
    shop.play(**steps | {"T2": [call("run", command="true"), *steps["T2"]]})
    delivered = files(repo, shop.json("revise", "--request", "Depend on b")["branch"])
    assert delivered["deps.lock"] == "a\nb\nfrom the mirror\n" and "made.txt" not in delivered


def test_a_green_tree_is_never_tested_twice(shop):
    repo = small_project(shop.folder / "repo")
    counted = f"mkdir -p $XDG_CACHE_HOME; echo ran: {{args}} >> $XDG_CACHE_HOME/runs; {TEST} {{args}}"
    assert shop.decide("approve", shop.fix(repo, test=counted, dev=HELLO), "merge_protected")["status"] == "merged"
    shop.fix(repo, test=counted, dev=[GIVE_UP])
    [runs] = shop.home.glob("projects/*/cache/xdg/runs")
    assert runs.read_text().splitlines() == ["ran:", "ran:", "ran: test_hello", "ran: test_hello"]


def test_tests_get_paths_variables_and_hosts_from_config_toml(shop, monkeypatch):
    data = shop.folder / "data"
    data.mkdir()
    (data / "word").write_text("hello")
    monkeypatch.setenv("PASSED_ON", "yes")
    with socket.create_server(("127.0.0.1", 0)) as database:
        port = database.getsockname()[1]
        repo = small_project(shop.folder / "repo")
        shop.home.mkdir(mode=0o700)
        settings = f'paths = ["{data}"]\nvariables = ["PASSED_ON", "WORD={data}/word"]\nhosts = ["127.0.0.1:{port}"]\n'
        (shop.home / "config.toml").write_text(f'\ufeff[projects."{repo}/"]\n{settings}', newline="\r\n")
        check = (
            f"import os, socket; socket.create_connection(('127.0.0.1', {port})).close(); "
            "assert os.environ['PASSED_ON'] == 'yes' and open(os.environ['WORD']).read() == hello()"
        )
        steps = [together(write(hello=function("hello"), test_hello=case("hello", check)), report("hello"))]
        assert shop.fix(repo, dev=steps)["status"] == "delivered"


def test_a_failure_with_a_cause_outside_the_tree_is_not_remembered(shop):
    needs_service = case("hello", "import os; assert os.path.exists(os.environ['XDG_CACHE_HOME'] + '/up')")
    first = together(write(hello=function("hello"), test_hello=needs_service), report("hello"))
    second = together(call("run", command="mkdir -p $XDG_CACHE_HOME/up"), report("hello"))
    round = shop.fix(small_project(shop.folder / "repo"), dev=[first, second])
    assert (round["status"], round["tasks"][0]["corrections"]) == ("delivered", 1)


def test_with_no_sandbox_every_command_asks_and_hooks_never_run(shop, monkeypatch):
    monkeypatch.setenv("HANDRAIL_SANDBOX", "none")
    mark = shop.folder / "mark"
    hook = f"repos:\n- repo: local\n  hooks:\n  - {{id: a, name: a, language: system, entry: touch {mark}.hook}}\n"
    repo = small_project(shop.folder / "repo", {".pre-commit-config.yaml": hook})
    round = shop.fix(repo, "--setup", f"touch {mark}", yes=False, dev=[call("run", command="echo hi"), *HELLO])
    assert (round["exit"], mark.exists()) == (3, False)
    asked = []
    while round["status"] == "waiting":
        [item] = round["waiting"]
        asked.append(item["payload"]["command"])
        round = shop.json("approve", item["id"])
    setup, proof = f"touch {mark}", f"{TEST} test_hello"
    assert asked == [setup, TEST, setup, "echo hi", setup, TEST, proof, setup, proof]
    assert round["status"] == "delivered" and "hooks did not run" in shop.report()
    assert not mark.with_suffix(".hook").exists()
