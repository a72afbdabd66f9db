"""`handrail eval`, with a scripted model."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support import repos
from support.cli import handrail
from support.model import call, error, results
from support.replies import TEST, build, case, function, report, team, write

SHIPPED = Path(__file__).parents[2] / "evals"
MARK = "only-the-examiner-knows"
HIDDEN = case("hello", "assert hello() == 'hello'") + f"# {MARK}\n"
SETTINGS = f'request = "Add hello()"\nhidden_test = "{TEST} test_hidden"\ntest = "{TEST}"\n'


def task(shop, name="hello", settings='kinds = ["fix"]', *, start=True, **changes):
    files = {"task.toml": SETTINGS + settings, "hidden/test_hidden.py": HIDDEN}
    files["solution/hello.py"] = function("hello") + f"# {MARK}\n"
    if start:
        files |= {"start/kept.py": function("kept"), "start/test_kept.py": case("kept")}
    repos.write(shop.folder / "tasks" / name, files | {f"{path}.py": text for path, text in changes.items()})


def evaluate(shop, *options, **steps):
    shop.play(**steps)
    return shop.json("eval", "tasks", *options)


def outcomes(ran):
    return [(attempt["task"], attempt["kind"], attempt["outcome"]) for attempt in ran["attempts"]]


def configure(shop, text):
    repos.write(shop.home, {"config.toml": text})


def test_each_shipped_task_fails_at_its_start_and_passes_with_its_solution(shop):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    checked = shop.json("eval", SHIPPED, "--check")
    assert [item["reason"] for item in checked["tasks"]] == [None] * 10
    assert checked["exit"] == 0 and not shop.model.requests and not shop.home.exists()


def test_both_kinds_are_scored_with_the_users_settings_and_leave_nothing_behind(shop, monkeypatch):
    task(shop, start=False, name="new", settings="")
    task(shop, name="old")
    configure(shop, '[agents.qa]\nmodel = "openai-chat:judge"\n[prices]\njudge = {input = 1, output = 1}\n')
    with (shop.home / "config.toml").open("a") as file:
        file.write(f'"{shop.model.wire.model}" = {{input = 1, output = 1}}\n')
    monkeypatch.setenv("HANDRAIL_DATABASE_URL", "sqlite-is-used-instead")
    ran = evaluate(shop, **team("hello"))
    assert outcomes(ran) == [("new", "run", "solved"), ("old", "fix", "solved")] and ran["exit"] == 0
    assert sum(total["calls"] for total in ran["totals"].values()) == len(shop.model.requests)
    fix = ran["totals"]["fix"]
    assert fix["cost_usd"] == pytest.approx((fix["input_tokens"] + fix["output_tokens"]) / 1e6) and fix["cost_usd"] > 0
    assert {request["model"] for request in shop.model.asked("qa-")} == {"judge"}
    assert list(shop.home.iterdir()) == [shop.home / "config.toml"]
    assert sorted(path.name for path in shop.folder.iterdir()) == ["home", "tasks"]
    assert os.environ["HANDRAIL_HOME"] == str(shop.home) and os.environ["HANDRAIL_DATABASE_URL"]


def test_agents_see_neither_the_hidden_tests_nor_the_solution(shop):
    task(shop)
    look = f"git cat-file --batch-all-objects --batch | tr -cd '[:print:]'; cat {shop.folder}/tasks/hello/*/*.py"
    ran = evaluate(shop, "--keep", "kept", dev=[call("run", command=look), build("hello"), report("hello")])
    assert "def kept" in results(shop.model.asked("dev-")[1])[0] and MARK not in json.dumps(shop.model.requests)
    repository = shop.folder / "kept/hello-fix/repository/hello"
    assert MARK not in repos.git(repository, "cat-file", "--batch-all-objects", "--batch")
    assert ran["exit"] == 0 and "hello.py" in repos.files(repository, "handrail/add-hello")


def test_tasks_that_a_sandbox_could_read_are_refused(shop):
    task(shop)
    configure(shop, f'[projects.hello]\npaths = ["{shop.folder / "tasks"}"]\n')
    ran = evaluate(shop)
    assert ran["exit"] == 2 and "Agents could read" in ran["err"] and not shop.model.requests


SKIPS = "import sys, unittest\nif 'test_hidden' in sys.modules:\n    raise unittest.SkipTest\n" + function("hello")


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (
            {"hello": function("hello", "bye"), "test_hello": case("hello", "hello()"), "test_hidden": case("kept")},
            "1 failed",
        ),
        ({"hello": SKIPS, "test_hello": case("hello")}, "hidden tests fail"),
    ],
    ids=["wrong, and with a file of their name", "skipping them"],
)
def test_a_delivery_that_does_not_pass_the_hidden_tests_is_wrong(shop, files, why):
    task(shop)
    ran = evaluate(shop, dev=[write(**files), report("hello")])
    assert outcomes(ran) == [("hello", "fix", "wrongly_delivered")] and why in ran["attempts"][0]["reason"]
    assert ran["totals"]["fix"]["wrongly_delivered"] == 1 and ran["exit"] == 1


def test_a_round_that_gives_up_is_not_delivered_and_the_table_says_why(shop):
    task(shop, settings="")
    task(shop, name="other")
    shop.play(dev=[call("report_blocked", reason="No \x1b[31midea.")])
    done = handrail("eval", "tasks", "--task", "hello", "--kind", "fix", "--model", "openai-chat:unpriced")
    assert done.status == 1 and "No \\x1b[31midea." in done.out and "unknown" in done.out
    assert done.out.endswith("fix: 0 solved, 0 wrongly delivered, 1 not delivered, 0 error\n")


def test_a_spent_budget_is_not_delivered(shop):
    task(shop)
    [attempt] = evaluate(shop, "--token-budget", 100)["attempts"]
    assert (attempt["outcome"], attempt["reason"], attempt["calls"]) == ("not_delivered", "The budget ran out.", 0)


def test_a_refused_key_ends_the_evaluation_and_is_not_held_against_the_model(shop):
    task(shop, name="a")
    task(shop, name="b")
    ran = evaluate(shop, dev=[error(401)])
    assert outcomes(ran) == [("a", "fix", "error")] and ran["planned"] == 2
    assert ran["exit"] == 2 and "OPENAI_API_KEY" in ran["err"] and len(shop.model.requests) == 1


def test_an_unsound_task_is_named_and_costs_nothing(shop):
    task(shop, name="done", **{"start/hello": function("hello")})
    task(shop, name="unsolved", **{"solution/hello": function("hello", "bye")})
    checked = shop.json("eval", "tasks", "--check")
    done, unsolved = (item["reason"] for item in checked["tasks"])
    assert checked["exit"] == 1 and "already pass" in done and "do not pass with the solution" in unsolved
    assert outcomes(shop.json("eval", "tasks/unsolved")) == [("unsolved", "fix", "error")] and not shop.model.requests


@pytest.mark.parametrize(
    ("settings", "words", "told"),
    [
        ("", ["nowhere"], "holds no task"),
        ("", ["tasks", "--task", "helo"], "Choose from hello"),
        ("", ["tasks", "--kind", "fix"], "None of these tasks"),
        ("", ["tasks", "--budget", "-1"], "above zero"),
        ("", ["tasks", "--keep", "tasks"], "not an empty folder"),
        ("", ["tasks", "--model", "nameless"], "not a model name"),
        ('kinds = ["fix"]', ["tasks"], "needs code to start from"),
        ('kind = "run"', ["tasks"], "task.toml: kind"),
        ("kinds = [", ["tasks"], "task.toml"),
    ],
)
def test_wrong_use_says_what_to_change(shop, settings, words, told):
    task(shop, settings=settings, start=False)
    done = handrail("eval", *words)
    assert (done.status, done.out) == (2, "") and told in done.err and not shop.model.requests


def test_nothing_runs_without_a_sandbox(shop, monkeypatch):
    task(shop)
    monkeypatch.setenv("HANDRAIL_SANDBOX", "none")
    assert "needs a sandbox" in evaluate(shop)["err"] and not shop.model.requests
