"""Repositories as people really keep them."""

import re
import shutil

import pytest

from support.cli import handrail
from support.model import call, results, together
from support.replies import build, case, file, function, report, small_project, team, write
from support.repos import commit, files, git, repository

HELLO = [together(build("hello"), report("hello"))]


def run(command):
    return call("run", command=command)


def test_odd_bytes_names_and_settings_are_kept_and_junk_is_left_out(shop):
    before = b"\xef\xbb\xbfdef hello():\r\n\tword = 'helo'\r\n\treturn word"
    repo = repository(shop.folder / "my répo", {"hello.py": before, "-dash é.txt": b"caf\xe9\nold\n"})
    (repo / "hello.py").chmod(0o755)
    commit(repo, {".gitattributes": "*.txt filter=spy\n"})
    spy = f"touch {shop.folder}/spied"
    for name, value in {"core.autocrlf": "true", "commit.gpgsign": "true", "filter.spy.smudge": spy}.items():
        git(repo, "config", name, value)
    (repo / ".git/hooks").mkdir()
    for name in ("pre-commit", "post-merge", "post-checkout", "pre-receive", "reference-transaction"):
        (repo / ".git/hooks" / name).write_text(f"#!/bin/sh\n{spy}\n")
        (repo / ".git/hooks" / name).chmod(0o755)
    work = together(
        call("edit_file", path="hello.py", old="'helo'\n\treturn", new="'hello'\n\treturn"),
        call("edit_file", path="-dash é.txt", old="old", new="new"),
        write(test_hello=case("hello")),
        run("mkdir -p .venv node_modules/a __pycache__; touch .venv/a node_modules/a/a.js __pycache__/a.pyc"),
    )
    round = shop.fix(repo, dev=[together(work, report("hello"))])
    assert shop.decide("approve", round, "merge_protected")["status"] == "merged"
    assert not (shop.folder / "spied").exists()
    merged = {name: text.encode(errors="surrogateescape") for name, text in files(repo).items()}
    assert merged.keys() == {".gitattributes", "-dash é.txt", "hello.py", "test_hello.py"}
    assert (merged["hello.py"], merged["-dash é.txt"]) == (before.replace(b"helo", b"hello"), b"caf\xe9\nnew\n")
    assert git(repo, "ls-tree", "HEAD", "hello.py").startswith("100755")


def test_a_file_that_git_would_encrypt_is_never_delivered_as_plain_text(shop):
    repo = small_project(shop.folder / "repo")
    rules = {
        ".gitattributes": "[attr]locked filter=git-crypt\n*.png filter=lfs\n*.svg filter=agent-image\n",
        "private é/.gitattributes": "*.ini locked\nopen.ini -filter\n",
    }
    commit(repo, rules)
    harmless = [file(path, "x\n") for path in ("a.png", "b.png", "c.svg", "top.ini", "private é/open.ini")]
    steps = [
        together(build("hello"), *harmless, file("private é/deep/pay.ini", "salary = high\n"), report("hello")),
        together(run("rm private*/.gitattributes"), report("hello")),
        together(run("rm private*/deep/pay.ini"), report("hello")),
    ]
    assert shop.fix(repo, dev=steps)["status"] == "delivered"
    objections = [text for text in results(shop.model.asked("dev-main")[-1]) if "SecOps flags" in text]
    assert len(objections) == 2
    assert all("`private é/deep/pay.ini:1` unencrypted" in text and "also flags" not in text for text in objections)
    assert "salary" not in git(repo, "log", "--all", "--patch")
    assert "`a.png:1` unfiltered: Written without running the git filter `lfs`, like 1 other file" in shop.report()


def test_a_new_rule_to_encrypt_counts_and_a_waiver_covers_one_content(shop):
    rule, blocked = file(".gitattributes", "*.env filter=sops\n"), call("report_blocked", reason="It is needed.")
    steps = [together(build("hello"), rule, file("a.env", "A=1\n"), report("hello")), blocked]
    steps += [together(file("a.env", "A=2\n"), report("hello")), together(file("a.env", "A=1\n"), report("hello"))]
    shop.fix(small_project(shop.folder / "repo"), yes=False, dev=steps)
    handrail("waive", re.search(r"\(finding (\w+)\)", str(shop.model.asked("dev-main")[-1]))[1])
    round = shop.json("retry", "T1")
    assert round["status"] == "delivered" and "SecOps flags `a.env:1`" in results(shop.model.asked("dev-main")[-1])[-1]


def test_a_repository_with_no_commit(shop):
    repo = repository(shop.folder / "repo")
    assert shop.decide("approve", shop.run(repo, **team("hello")), "merge_protected")["status"] == "merged"
    assert (repo / "hello.py").read_text() == function("hello")


@pytest.mark.parametrize("kind", ["linked", "detached", "linked and detached"])
def test_work_starts_from_what_is_checked_out_around_a_subfolder_and_leaves_it_as_it_is(shop, kind):
    tree = repo = small_project(shop.folder / "repo")
    if "linked" in kind:
        git(repo, "worktree", "add", "-b", "feature", tree := shop.folder / "linked")
    if "detached" in kind:
        git(tree, "switch", "--detach")
    head = commit(tree, {"sub/only_here.txt": "here\n"})
    (tree / "kept.py").write_text("unfinished(\n")
    round = shop.fix(tree / "sub", dev=HELLO)
    assert round["status"] == "delivered" and "kept.py" in round["err"]
    assert git(repo, "rev-parse", f"{round['branch']}^") == head == git(tree, "rev-parse", "HEAD")
    assert git(tree, "status", "--short") == " M kept.py"


def test_an_edit_inside_a_submodule_is_an_objection(shop):
    library, repo = repository(shop.folder / "library", {"word.txt": "old\n"}), small_project(shop.folder / "repo")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/lib")
    commit(repo, {})
    original = git(library, "rev-parse", "HEAD")
    edits = together(file("vendor/lib/word.txt", "new\n"), file("vendor/lib/more.txt", "new\n"), *HELLO)
    undo = run(f"git show {original}:word.txt > vendor/lib/word.txt; rm vendor/lib/more.txt")
    round = shop.fix(repo, dev=[edits, together(undo, report("hello"))])
    assert (round["status"], round["tasks"][0]["corrections"]) == ("delivered", 1)
    assert "vendor/lib/more.txt, vendor/lib/word.txt, inside a submodule" in shop.told()[-1]


HOOKS = """
repos:
- repo: {remote}
  rev: v1
  hooks: [{{id: far}}, {{id: farther}}]
- repo: local
  hooks:
  - {{id: no-todo, name: no-todo, language: pygrep, entry: TODO, files: '\\.py$'}}
  - {{id: trim, name: trim, language: system, entry: "sed -i 's/ *$//'", files: 'hello\\.py$'}}
  - {{id: absent, name: absent, language: system, entry: no-such-linter}}
"""


@pytest.mark.skipif(not shutil.which("pre-commit"), reason="pre-commit is not installed")
def test_pre_commit_hooks_object_only_to_what_is_new_and_say_what_could_not_run(shop):
    def run_as_told(request):
        lines = request["messages"][-1]["content"].splitlines()
        told = [line.removeprefix("To run it: ") for line in lines if line.startswith("To run it: ")]
        return together(run(told[-1]), write(kept=f"\n# TODO: old\n{function('kept')}"), report("hello"))

    start = {".pre-commit-config.yaml": HOOKS.format(remote=shop.folder / "gone")}
    repo = small_project(shop.folder / "repo", start | {"kept.py": f"# TODO: old\n{function('kept')}"})
    sloppy = write(kept=f"# TODO: old\n# TODO: new\n{function('kept')}")
    steps = [together(sloppy, file(".pre-commit-config.yaml", "repos: []\n"), *HELLO), run_as_told]
    round = shop.fix(repo, dev=steps)
    assert (round["status"], round["tasks"][0]["corrections"]) == ("delivered", 1)
    assert "TODO: new" in shop.told()[-1] and "rewritten by the hook: test_hello.py" in shop.told()[-1]
    assert " \n" not in files(repo, round["branch"])["test_hello.py"]
    for point in (
        "did not run: `far`, `farther`",
        "`absent` could not run",
        "`no-todo` fails, as it did",
        "Hook settings",
    ):
        assert point in shop.report()
