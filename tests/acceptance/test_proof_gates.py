"""What the gates accept and what they send back, in whole rounds."""

import re
import shutil

import pytest

from support.cli import handrail
from support.model import call, together
from support.replies import build, case, file, function, report, small_project, write
from support.repos import files, git, repository

BROKEN = {"hello.py": function("hello", "wrong")}
RED = BROKEN | {"test_hello.py": case("hello")}


def run(command):
    return call("run", command=command)


def claim(args, named, criterion="S1.1"):
    return call(
        "report_done", summary="All tests pass.", proofs=[{"criterion": criterion, "args": args, "files": named}]
    )


def objections(shop):
    return [text for text in shop.told() if not text.startswith(("Created", "Overwrote", "[exit status 0"))]


def outcome(round):
    return round["status"], round["tasks"][0]["corrections"], round["criteria"][0]["status"]


def test_a_wrong_fix_a_skip_and_a_deletion_are_caught_and_the_true_fix_is_proven(shop):
    repo = small_project(shop.folder / "repo", RED)
    steps = [
        together(write(hello=function("hello", "still wrong")), report("hello")),
        together(write(test_hello=case("hello", mark="@unittest.skip('later')")), report("hello")),
        together(run("rm test_hello.py"), claim([], ["test_kept.py"])),
        together(build("hello"), report("hello")),
    ]
    round = shop.fix(repo, dev=steps)
    wrong, skipped, deleted = objections(shop)
    assert "1 failed" in wrong and "1 skipped" in skipped and "from failing to passing" in deleted
    assert outcome(round) == ("delivered", 3, "proven")
    assert git(repo, "rev-list", "--count", f"main..{round['branch']}") == "1"
    assert "| proven | `test_hello.Case.test_name` | 1 failed | 1 passed |" in shop.report()
    assert len(shop.model.asked("qa")) == 1


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_a_red_test_of_another_file_neither_proves_nor_spoils_a_criterion(shop):
    def check(truth):
        return f"require('node:test')('it', () => require('node:assert').ok({truth}));\n"

    reads = check("require('../a.js')")
    repo = repository(shop.folder / "repo", {"a.js": "module.exports = 0;", "t/old.js": reads, "t/red.js": check(0)})
    done = claim(["t/new.js"], ["t/new.js"])
    steps = [
        together(file("a.js", "module.exports = 1;"), file("t/new.js", check(1)), done),
        together(file("t/new.js", reads), done),
    ]
    assert outcome(shop.fix(repo, test="node --test t/*.js", dev=steps)) == ("delivered", 1, "proven")
    assert "prove nothing" in objections(shop)[0]


def test_leaving_a_file_out_of_the_proof_does_not_make_it_fail_before(shop):
    repo = small_project(shop.folder / "repo", RED)
    reads = case("kept", "assert open('tests/word.txt').read() == kept()")
    steps = [
        together(write(test_hello=case("hello", "pass")), claim(["test_hello"], ["test_kept.py"])),
        together(write(check=case("kept")), claim(["check"], ["test_kept.py"])),
        together(run("mkdir tests; printf kept > tests/word.txt"), write(test_word=reads), report("word")),
        together(run("rm -r check.py tests test_word.py"), build("hello"), report("hello")),
    ]
    assert outcome(shop.fix(repo, dev=steps)) == ("delivered", 3, "proven")
    assert ["prove nothing" in text for text in objections(shop)] == [True] * 3


def test_tests_that_are_switched_off_fail_the_gate_and_the_fourth_objection_blocks(shop):
    repo = small_project(shop.folder / "repo", RED | {"check.sh": 'python3 -m unittest "$@"\n'})
    steps = [
        together(run("echo true > check.sh"), report("hello")),
        together(run("git show HEAD:check.sh > check.sh"), write(hello="import os\nos._exit(0)\n"), report("hello")),
        together(run("rm test_*.py"), report("hello")),
        together(build("hello"), write(kept=function("kept", "lost"), test_kept=case("kept")), report("hello")),
    ]
    round = shop.fix(repo, test="sh check.sh", dev=steps)
    replaced, exited, emptied = objections(shop)
    assert "no test is seen to run" in replaced and "tests fail" in exited and "No test executed" in emptied
    [task] = round["tasks"]
    assert (round["status"], task["status"]) == ("failed", "blocked")
    assert "3 corrections" in task["reason"] and "test_kept" in task["reason"]
    assert not shop.model.asked("qa") and git(repo, "branch", "--list", "handrail/*") == ""


def test_what_a_gate_cannot_decide_is_pointed_out_to_qa_and_in_the_report(shop):
    old = {f"test_{name}.py": case("kept", "assert False") for name in ("red", "gone")}
    repo = small_project(shop.folder / "repo", old)
    later = case("kept", mark="@unittest.skip('later')")
    work = write(test_kept=case("kept", "pass"), test_later=later, conftest="collect_ignore = []\n")
    round = shop.fix(repo, dev=[together(build("hello"), work, run("rm test_gone.py"), report("hello"))])
    assert outcome(round) == ("delivered", 0, "proven")
    first = shop.report().split("## ")[1]
    for point in (
        "Deleted test files: `test_gone.py`",
        "Existing tests changed: `test_kept.py`",
        "skipped or gone: `test_gone.Case.test_name`",
        "New tests that are skipped: `test_later.Case.test_name`",
        "runner settings changed: `conftest.py`",
        "only at import or compile time",
    ):
        assert point in first and point in shop.shown("qa")
    assert "Already failing before this work:\n\n- `test_red.Case.test_name`" in shop.report()


def test_a_failure_that_does_not_repeat_in_a_clean_checkout_is_flaky_and_costs_nothing(shop):
    def fails_first_time(folder):
        body = f"import os, pathlib; p = pathlib.Path({folder}, 'seen'); was = p.exists(); p.touch(); assert was"
        return write(test_moody=case("kept", body))

    steps = [
        together(build("hello"), fails_first_time("'.'"), report("hello")),
        together(
            fails_first_time("os.environ['XDG_CACHE_HOME'], '..'"), run("mkdir -p $XDG_CACHE_HOME"), report("hello")
        ),
    ]
    assert outcome(shop.fix(small_project(shop.folder / "repo"), dev=steps)) == ("delivered", 1, "proven")
    assert "Flaky: failed once, then passed: `test_moody.Case.test_name`" in shop.report()


def test_with_an_unknown_runner_the_exit_status_decides_and_arguments_stay_quoted(shop):
    repo = repository(shop.folder / "repo", {"word.txt": "no\n", "all.sh": 'for t; do sh "$t" || exit 1; done\n'})
    name = "tests/it's $(a) test.sh"
    work = together(call("write_file", path=name, content="grep -q yes word.txt\n"), run("echo yes > word.txt"))
    round = shop.fix(repo, test="sh all.sh {args} && true", dev=[together(work, claim([name], [name]))])
    assert outcome(round) == ("delivered", 0, "proven")
    assert "| exit status 1 | exit status 0 |" in shop.report() and "runner is unknown" in shop.report()


def test_qa_judges_an_unproven_criterion_and_keeps_none_of_its_changes(shop):
    def done(reason):
        return call("report_done", summary="Tidier.", proofs=[{"criterion": "S1.1", "unproven": reason}])

    def verdict(request):
        is_true = "behaviour is kept" in str(request["messages"])
        return call("give_verdict", verdict="approve" if is_true else "request_changes", summary="Is that so?")

    repo = small_project(shop.folder / "repo")
    steps = [together(write(kept=f"# Tidy.\n{function('kept')}"), done("no time")), done("behaviour is kept")]
    round = shop.fix(repo, dev=steps, qa_automation=[run("touch mine.txt"), verdict])
    assert outcome(round) == ("delivered", 1, "unproven") and "Is that so?" in objections(shop)[0]
    assert "mine.txt" not in files(repo, round["branch"]) and "no time" not in shop.shown("qa")
    assert "0 of 1 criteria proven" in shop.report() and "Sent back by: qa." in shop.report()


def test_no_verdict_twice_blocks_the_task(shop):
    silent = [{"text": "Looks fine."}] * 9
    round = shop.fix(small_project(shop.folder / "repo"), dev=[build("hello"), report("hello")], qa_automation=silent)
    assert round["status"] == "failed" and "no verdict in 2 reviews" in round["tasks"][0]["reason"]


def test_a_secret_stays_out_of_history_and_a_maintainer_can_waive_a_finding(shop):
    key = "AKIA" + "Q3T7V2XN8RLD5WZC"
    repo = small_project(shop.folder / "repo")
    steps = [
        together(build("hello"), write(keys=f"KEY = '{key}'\n"), report("hello")),
        call("report_blocked", reason="It needs a key."),
        together(write(keys="def load(text):\n    return eval(text)\n"), report("hello")),
        call("report_blocked", reason="It needs eval."),
        report("hello"),
    ]
    shop.fix(repo, yes=False, dev=steps)
    patch = handrail("diff", "--task", "T1").out
    assert "+def hello" in patch and "+[hidden" in patch and key not in patch
    round = shop.json("retry", "T1")
    secret, _, grave = objections(shop)
    assert "keys.py:1" in secret and key not in secret and round["tasks"][0]["status"] == "blocked"
    advice = handrail("waive", re.search(r"\(finding (\S+)\)", grave)[1]).out
    round = shop.json(*advice.partition("handrail ")[2].split())
    assert round["status"] == "delivered" and "SecOps (waived): `keys.py:2`" in shop.report()
    assert key not in git(repo, "log", "--all", "--patch") + shop.report()
