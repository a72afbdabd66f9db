"""Checkouts and the commits that are made from them."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.rules.errors import Failure, Refusal
from handrail.workspace.git import Change, Clone, Conflict, Source
from support.product import wait_for
from support.repos import commit, files, git, repository, write

ODD_NAMES = ["-rf", "a b/é.txt", 'quo"te\\d', "new\nline", "tab\there", ":(glob)*", os.fsdecode(b"latin\xe9")]


@pytest.fixture
def start(tmp_path):
    def begin(content):
        repo = repository(tmp_path / "repo", content)
        clone = Clone(tmp_path / "home/clone.git")
        base = clone.fetch(Source(str(repo)), "main")
        return clone, base, clone.checkout(tmp_path / "home/work", base)

    return begin


def changed(clone, base, checkout):
    return {change.path for change in clone.changes(base, checkout.snapshot(base, "Work"))}


def on_disk(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()} - {".git"}


def test_snapshots_are_single_commits_and_the_change_stays_visible(start):
    clone, base, checkout = start({"a": "1\n", "gone": ""})
    write(checkout.path, {"a": "2\n", "secret": "x"})
    checkout.snapshot(base, "First")
    (checkout.path / "secret").rename(checkout.path / "new")
    (checkout.path / "gone").unlink()
    second = checkout.snapshot(base, "--Second\0 \ud800")
    assert clone.changes(base, second) == [Change("a", "changed"), Change("gone", "deleted"), Change("new", "added")]
    assert git(clone.path, "rev-list", second).split() == [second, base]
    assert git(checkout.path, "status", "--porcelain") == " M a\n D gone\n?? new"


def test_the_refresh_of_a_large_index_hides_no_edit_from_the_same_second(start, monkeypatch):
    monkeypatch.setattr("handrail.workspace.git.checkout._LARGE_INDEX", 0)
    clone, base, checkout = start({"a": "1\n", "b": "1\n"})
    write(checkout.path, {"a": "2\n"})
    os.utime(checkout.path / "b", (1, 1))
    [index] = clone.path.glob("checkouts/*/index")
    written = index.stat().st_mtime_ns
    wait_for(lambda: index.stat().st_mtime_ns > written, "the refresh")
    assert changed(clone, base, checkout) == {"a"}


def test_bytes_and_modes_survive_any_user_config(tmp_path, monkeypatch):
    config = "[core]\nautocrlf=true\nfileMode=false\n[commit]\ngpgsign=true\n[user]\nuseConfigOnly=true\n"
    write(tmp_path, {"gitconfig": config, "xdg/git/ignore": "*.new", "xdg/git/attributes": "* text"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    monkeypatch.delenv("GIT_AUTHOR_NAME", raising=False)
    content = {"crlf": "\ufeffa\r\n\tb\r\nc", "lf": "a\n\tb\n", "stale.txt": "a\r\n\tb\r\n"}
    repo = repository(tmp_path / "repo", content)
    (repo / "lf").chmod(0o755)
    commit(repo, {})
    write(repo, {".gitattributes": "*.txt text\n*.bat eol=crlf\n"})
    git(repo, "add", ".gitattributes")
    git(repo, "commit", "-qm", "Attributes")
    clone, source = Clone(tmp_path / "clone.git"), Source(str(repo))
    base = clone.fetch(source, "main")
    checkout = clone.checkout(tmp_path / "work", base)
    assert changed(clone, base, checkout) == set()
    edited = {name: text.replace("b", "B") for name, text in content.items()} | {"x.new": "a\r\n"}
    write(checkout.path, edited | {"run.bat": "a\r\n"})
    done = checkout.snapshot(base, "Edit")
    assert files(clone.path, done).items() >= (edited | {"run.bat": "a\n"}).items()
    assert git(clone.path, "ls-tree", done, "lf").startswith("100755")
    assert git(clone.path, "log", "-1", "--format=%an", done) == "handrail"
    git(repo, "config", "user.name", "Zoë")
    clone.fetch(source, "main")
    assert git(clone.path, "log", "-1", "--format=%an", checkout.snapshot(base, "Edit")) == "Zoë"


def test_junk_is_left_out_and_source_with_a_common_name_is_not(start):
    clone, base, checkout = start({"tests/data/pyvenv.cfg": ""})
    junk = ["a/__pycache__/x.pyc", ".venv/bin/python", "web/node_modules/x/i.js", "src/x.egg-info/PKG-INFO"]
    junk += ["env/pyvenv.cfg", "env/lib/x.py", "target/CACHEDIR.TAG", "target/debug/x", "dist/x.whl", ".coverage"]
    junk += ["build/lib/x.py", "build/bdist.linux/x", "coverage/lcov.info"]
    source = ["build/steps.py", "src/target/aim.rs", "src/venv/make.py", "dist/notes.md", "tests/data/more.txt"]
    source += ["tools/build/lib/x.js", "src/coverage/x.py", ".coveragerc"]
    write(checkout.path, dict.fromkeys(junk + source, ""))
    assert changed(clone, base, checkout) == set(source)


def test_ignore_rules_hold_for_new_files_only(start):
    clone, base, checkout = start({"kept.log": "1"})
    write(checkout.path, {".gitignore": "*.log\n!*.pyc\n", "kept.log": "2", "new.log": "", "wanted.pyc": ""})
    assert changed(clone, base, checkout) == {".gitignore", "kept.log", "wanted.pyc"}


def test_nested_repositories_are_plain_files(start):
    clone, base, checkout = start({"was_file": ""})
    (checkout.path / "was_file").unlink()
    repository(checkout.path / "app", {"main.rs": "", ".gitignore": "*.o"})
    write(repository(checkout.path / "app/unborn"), {"x": "", "x.o": ""})
    repository(checkout.path / "was_file", {"y": ""})
    assert changed(clone, base, checkout) == {"app/main.rs", "app/.gitignore", "app/unborn/x", "was_file", "was_file/y"}


def test_links_are_stored_and_never_followed(start, tmp_path):
    clone, base, checkout = start({"folder/a": "", "pipe": ""})
    write(tmp_path / "outside", {"a": "private", "b": "private"})
    shutil.rmtree(checkout.path / "folder")
    (checkout.path / "folder").symlink_to(tmp_path / "outside")
    (checkout.path / "pipe").unlink()
    os.mkfifo(checkout.path / "pipe")
    assert files(clone.path, checkout.snapshot(base, "Link")) == {"folder": str(tmp_path / "outside")}
    checkout.reset(base)
    assert on_disk(checkout.path) == {"folder/a", "pipe"}
    assert (tmp_path / "outside/a").read_text() == (tmp_path / "outside/b").read_text() == "private"


def test_odd_names_pass_through_every_reader(start):
    clone, base, checkout = start({"other": ""})
    write(checkout.path, dict.fromkeys(ODD_NAMES, "one\ntwo\n"))
    done = checkout.snapshot(base, "Odd")
    assert set(clone.files(done)) == {"other", *ODD_NAMES}
    asked = ["no\nsuch", "a b", "../x", *ODD_NAMES]
    assert clone.read_many(done, asked) == dict.fromkeys(ODD_NAMES, b"one\ntwo\n")
    assert clone.added_lines(base, done) == {name: {1, 2} for name in ODD_NAMES}
    assert clone.files(clone.overlay(base, done, ["-rf", ":(glob)*", "./a b/", "missing"])) == [
        *("-rf", ":(glob)*", "a b/é.txt", "other")
    ]
    assert clone.diff(base, done, ["-rf"]).count("diff --git") == 1
    assert clone.tree(clone.overlay(base, done, [])) == clone.tree(base)
    with pytest.raises(Failure, match="no commit"):
        clone.read("0" * 40, "other")


def test_nothing_hides_added_lines(start):
    clone, base, _ = start({".gitattributes": "* binary\n", "a": "1\n2\n3\n", "shrinks": "1\n2\n"})
    new = {"a": b"1\n++ b/x\r@@ -1 +9 @@\n2\n3\nend", "nul": b"\0\nkey\n", "shrinks": b"1\n"}
    done = clone.commit_files(base, new, "Work")
    assert clone.added_lines(base, done) == {"a": {2, 5}, "nul": {1, 2}}
    assert "+end" in clone.diff(base, done)


def test_files_are_committed_only_where_a_file_can_be(start):
    clone, base, _ = start({"src/deep/a": "", "file": ""})
    for path in ["../x", "/x", ".git/config", "a/.GIT/x", "a/../../x", "", ".", "a\0", "src", "src/deep", "file/x"]:
        with pytest.raises(Refusal):
            clone.commit_files(base, {path: b""}, "Bad")
    done = clone.commit_files(base, {"src/deep/b": b"", ".github/x": b""}, "Good")
    assert clone.files(done) == [".github/x", "file", "src/deep/a", "src/deep/b"]


def test_reset_leaves_the_commit_and_installed_dependencies(start):
    clone, base, checkout = start({".gitignore": "*.log", "a": "1", "src/x": ""})
    newer = clone.commit_files(base, {"src/target/aim.py": b""}, "Add")
    checkout.reset(newer)
    kept = [".venv/x", "web/node_modules/x", "src/x.egg-info/x"]
    write(checkout.path, dict.fromkeys([*kept, "a", "x.log", "web/y", "src/target/__pycache__/x", "shut/x"], "2"))
    for folder in ("shut", "src/target"):
        (checkout.path / folder).chmod(0o500)
    repository(checkout.path / "nested", {"x": ""})
    (checkout.path / ".git").write_text("gitdir: /nowhere")
    checkout.reset(base)
    assert on_disk(checkout.path) == {".gitignore", "a", "src/x", *kept}
    assert (checkout.path / "a").read_text() == "1"
    assert git(checkout.path, "rev-parse", "HEAD") == base


def test_a_conflict_reaches_the_checkout_and_its_resolution_merges(start):
    clone, base, checkout = start({"a": "old\n", "b": ""})
    write(checkout.path, {"a": "mine\n", "mine": ""})
    mine = checkout.snapshot(base, "Mine")
    onto = clone.commit_files(base, {"a": b"theirs\n", "theirs": b""}, "Theirs")
    assert clone.combine(onto, mine, "Merge", squash=True) == Conflict(["a"])
    assert checkout.rebase(mine, onto) == checkout.rebase(mine, onto) == ["a"]
    assert "theirs\n=======\nmine\n" in (checkout.path / "a").read_text()
    assert git(checkout.path, "status", "--porcelain") == " M a\n?? mine"
    write(checkout.path, {"a": "both\n"})
    merged = clone.combine(onto, checkout.snapshot(onto, "Resolved"), "Merge", squash=True)
    assert files(clone.path, merged) == {"a": "both\n", "b": "", "mine": "", "theirs": ""}


def test_combine_squashes_merges_or_fast_forwards(start):
    clone, base, _ = start({"a": ""})
    left, right = (clone.commit_files(base, {name: b""}, name) for name in ("left", "right"))
    for squash, parents in [(True, [left]), (False, [left, right])]:
        merged = clone.combine(left, right, "Merge", squash=squash)
        assert git(clone.path, "rev-parse", f"{merged}^@").split() == parents
        assert clone.files(merged) == ["a", "left", "right"]
    assert clone.combine(base, left, "Merge", squash=False) == left
    unrelated = clone.commit_files(clone.empty_root(), {"b": b""}, "Other root")
    assert clone.files(clone.combine(base, unrelated, "Merge", squash=False)) == ["a", "b"]


def test_eight_tasks_at_once_each_keep_their_commit(tmp_path):
    source, path = Source(str(repository(tmp_path / "repo", {"a": ""}))), tmp_path / "clone.git"

    def task(number):
        clone = Clone(path)
        base = clone.fetch(source, "main")
        checkout = clone.checkout(tmp_path / f"work/{number}", base)
        write(checkout.path, {f"{number}.txt": ""})
        done = checkout.snapshot(base, "Work")
        clone.keep(f"tasks/{number}", done)
        checkout.remove()
        return done

    with ThreadPoolExecutor(8) as pool:
        commits = list(pool.map(task, range(8)))
    assert [Clone(path).head(f"refs/kept/tasks/{number}") for number in range(8)] == commits
    assert not any((tmp_path / "work").iterdir())


def test_unfinished_work_survives_reopening_and_a_moved_home(start, tmp_path):
    _, base, checkout = start({"a": ""})
    write(checkout.path, {"draft": ""})
    home = (tmp_path / "home").rename(tmp_path / "moved")
    again = Clone(home / "clone.git").checkout(home / "work", base)
    assert git(again.path, "status", "--porcelain") == "?? draft"
