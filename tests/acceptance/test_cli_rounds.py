import re
import shlex

from support import repos
from support.cli import greeter, handrail, workplace
from support.model import call, error, results, say, script, together
from support.replies import TEST, build, report, small_project, write

RISKY = together(build("hello"), write(loader="def load(text):\n    return eval(text)\n"), report("hello"))

HOSTILE = "\x1b]0;owned\x07[red]Greeter[/]"


def fix(folder, *words):
    return handrail("fix", "Add hello()", "--repo", small_project(folder / "app"), "--test", TEST, *words)


def go_on(result, verb="approve"):
    """Runs the command that the last one printed."""
    return handrail(*shlex.split(re.search(rf"handrail ({verb} \w+)", result.out + result.err)[1]))


def test_three_decisions_take_a_request_to_the_base_branch(tmp_path):
    with workplace(tmp_path, script(**greeter(HOSTILE))):
        brief = handrail("run", "A greeter", "--repo", "new")
        assert brief.status == 3 and "Speak Welsh." in brief.out and "creative wrote the brief" in brief.err
        assert "\\x1b]0;owned\\x07[red]Greeter[/]" in brief.out
        plan = go_on(brief)
        assert plan.status == 3 and re.search("no story covers\n.*Speak Welsh", plan.out)
        assert go_on(plan).status == 0
        assert handrail("status", "--json").json["status"] == "delivered"
        assert "S1.1" in handrail("report").out
        assert go_on(handrail("inbox")).status == 0 and (tmp_path / "new" / "hello.py").exists()
        shown = handrail("resume", "--json")
        assert (shown.status, shown.json["status"]) == (0, "merged")
        log = handrail("log", "--follow").out
        assert "round.merged" in log and "\x1b" not in log
        assert len(handrail("log", "--json").json["items"]) == len(log.splitlines())


def test_a_guided_round_is_driven_by_approving_each_step(tmp_path):
    with workplace(tmp_path, script(**greeter())):
        result, steps = handrail("run", "A greeter", "--pace", "guided", "--json"), []
        while result.status == 3 and len(steps) < 12:
            item = result.json["waiting"][0]
            steps.append(item.get("to_agent") or item["type"])
            result = handrail("approve", item["id"], "--json")
    assert result.json["status"] == "delivered", steps
    assert {"po", "architect", "architecture_ready", "dev-lead", "start_execution"} <= set(steps)


def test_a_piped_diff_applies_and_a_merge_by_hand_is_noticed(tmp_path):
    notes = "\x1b[1mbold\x1b[0m café\r\n"
    first = [call("write_file", path="notes", content=notes), build("hello"), report("hello")]
    with workplace(
        tmp_path,
        script(
            T1=first,
            T2=[build("bye"), report("bye")],
        ),
    ):
        assert fix(tmp_path, "--yes").status == 0
        revised = handrail("revise", "--request", "Also say goodbye", "--json").json
        assert [task["status"] for task in revised["tasks"]] == ["merged", "merged"]
        (tmp_path / "patch").write_bytes(handrail("diff").out.encode())
        repos.git(tmp_path / "app", "apply", tmp_path / "patch")
        assert (tmp_path / "app" / "notes").read_bytes() == notes.encode()
        repos.commit(tmp_path / "app", {})
        assert handrail("status", "--json").json["status"] == "merged"


def test_a_merge_that_fails_says_why(tmp_path):
    with workplace(tmp_path, script(dev=[build("hello"), report("hello")])):
        delivery = fix(tmp_path, "--yes")
        (tmp_path / "app" / "hello.py").write_text("mine\n")
        refused = go_on(delivery)
    assert re.search("Failed: .*hello.py", refused.err, re.DOTALL) and "is delivered" in refused.out


def test_a_refused_key_exits_2_and_resume_goes_on(tmp_path):
    answers = [lambda _: error(401)]
    with workplace(tmp_path, lambda request: answers[-1](request)):
        stopped = handrail("run", "A greeter", "--json")
        assert (stopped.status, stopped.json["status"]) == (2, "waiting")
        assert stopped.err.count("OPENAI_API_KEY") == 1
        answers.append(script(**greeter()))
        assert "Be polite." in go_on(stopped, "resume").out


def test_detach_only_records_and_cancel_ends_the_round(tmp_path):
    with workplace(tmp_path, script(creative=[call("ask_user", question="For whom?"), say("And where?")])) as model:
        [question] = handrail("run", "A greeter", "--json").json["waiting"]
        recorded = handrail("answer", question["id"], "For cats", "--detach")
        assert recorded.status == 0 and "No worker" in recorded.err and len(model.requests) == 1
        assert "No worker" in handrail("status").err
        assert handrail("answer", question["id"], "For dogs").status == 2
        assert "And where?" in handrail("resume").out and "For cats" in results(model.requests[1])[0]
        said = handrail("say", "In Wales")
        assert "Sent to creative" in said.err and "In Wales" in model.requests[2]["messages"][-1]["content"]
        cancelled = handrail("cancel", "--json")
        assert (cancelled.status, cancelled.json["status"], cancelled.json["waiting"]) == (1, "cancelled", [])
        assert handrail("resume").status == 1 and handrail("status").status == 0


def test_a_spent_budget_exits_4(tmp_path):
    with workplace(tmp_path, script(**greeter())) as model:
        paused = handrail("run", "A greeter", "--token-budget", 10, "--json")
        [spend] = paused.json["waiting"]
        assert (paused.status, spend["type"], model.requests) == (4, "spend", [])
        assert handrail("approve", spend["id"], "--always").status == 2
        assert handrail("approve", spend["id"]).status == 3


def test_limits_are_raised_only_after_a_confirmation(tmp_path):
    with workplace(tmp_path, script(**greeter())):
        handrail("run", "A greeter")
        assert go_on(handrail("parallelize", 4)).status == 3
        for_good = handrail("parallelize", 6, "--for-good", "--json").json
        assert (for_good["type"], for_good["status"]) == ("raise_max_parallel", "pending")
        assert handrail("approve", for_good["id"], "--json").json == {"id": for_good["id"], "round_id": None}


def test_an_id_that_names_no_finding_is_not_waived(tmp_path):
    with workplace(tmp_path, script(**greeter())):
        handrail("run", "A greeter")
        refused = handrail("waive", "0123456789ab")
        assert refused.status == 2 and "handrail: SecOps has not objected to '0123456789ab'" in refused.err


def test_a_task_that_secops_blocks_shows_its_code_and_the_way_on(tmp_path):
    with workplace(tmp_path, script(dev=[RISKY, *[report("hello")] * 4])):
        failed = fix(tmp_path, "--yes")
        assert re.search("secops objected: .*loader.py:2", failed.err) and re.search("Why .*loader.py:2", failed.out)
        assert "+    return eval(text)" in handrail("diff", "--task", "T1").out
        assert "handrail resume rnd_" in handrail("retry", "T1").err
        assert "environment" not in handrail("report").out
        assert go_on(go_on(handrail("report"), "waive"), "resume").status == 0
        assert "Sent back by: the secops gate (4 times).\n  - SecOps: 1 note.\n" in handrail("report").out


def test_secops_objects_again_once_a_waiver_is_withdrawn(tmp_path):
    with workplace(tmp_path, script(dev=[RISKY, *[report("hello")] * 7])):
        finding = re.search(r"\(finding (\w+)\)", fix(tmp_path, "--yes").out)[1]
        assert "is not waived" in handrail("waive", finding, "--undo").err
        assert handrail("waive", finding).status == handrail("waive", finding, "--undo").status == 0
        assert f"(finding {finding})" in handrail("resume", "--json").json["tasks"][0]["reason"]


def test_a_retrospective_of_a_round_at_its_budget_says_so(tmp_path):
    with workplace(tmp_path, script(**greeter())):
        assert handrail("run", "A greeter", "--budget", 0.01).status == 4
        retro = handrail("retro")
        assert retro.status == 4 and "# end the round" in retro.out


def test_a_blocked_task_is_retried_then_skipped(tmp_path):
    with workplace(tmp_path, script(dev=[call("report_blocked", reason="Which greeting?")] * 2)) as model:
        blocked = fix(tmp_path)
        assert blocked.status == 3 and "Which greeting?" in blocked.out
        assert handrail("retry", "T1", "--guidance", "Say shwmae").status == 3
        assert "Say shwmae" in str(model.requests[-1]["messages"])
        [task] = handrail("skip", "T1", "--reason", "Not needed", "--json").json["tasks"]
        assert (task["status"], task["reason"]) == ("skipped", "Not needed")


def test_a_retrospective_proposes_a_patch_that_can_be_reverted(tmp_path):
    steps = {
        "psychologist": [
            call("write_diagnosis", summary="It asked too little.", claims=[{"claim": "No question.", "events": [2]}])
        ],
        "anamnesis": [call("propose_instruction_patch", agent="creative", instructions="Ask who it is for.")],
    }
    with workplace(tmp_path, script(**greeter(), **steps)):
        handrail("run", "A greeter")
        handrail("cancel")
        retro = handrail("retro")
        assert retro.status == 0 and "It asked too little." in retro.out and "+Ask who it is for." in retro.out
        assert "Approved act_" in go_on(retro).err
        assert "It asked too little." in handrail("status").out
        [patch] = handrail("instructions", "--json").json["items"]
        assert "(reverted)" in handrail("instructions", "--revert", patch["id"]).out
