import os
import re

import pytest

from handrail.rules.errors import Refusal
from support.sandboxes import EVERY_KIND, bench, put, run

__all__ = ["bench"]


@EVERY_KIND
def test_edits_keep_line_ends_mark_and_mode(bench):
    sandbox = bench.open()
    path = put(bench.root / "-a é.sh", b"\xef\xbb\xbfone\r\n\ttwo \xe9\r\nthree", 0o755)
    assert sandbox.read_file("-a é.sh") == "one\n\ttwo \ufffd\nthree"
    assert "line 1" in sandbox.edit_file("-a é.sh", "one\n\ttwo", "1\n\t2")
    assert path.read_bytes() == b"\xef\xbb\xbf1\r\n\t2 \xe9\r\nthree"
    sandbox.write_file(str(path), "a\nb\n")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"\xef\xbb\xbfa\r\nb\r\n", 0o755)
    assert list(bench.root.iterdir()) == [path]


def test_writing_makes_folders_and_follows_a_link_within_the_worktree(bench):
    sandbox = bench.open()
    assert sandbox.write_file("a/b/c.txt", "one").startswith("Created")
    (bench.root / "link").symlink_to("a/b/c.txt")
    sandbox.write_file("link", "two")
    assert (bench.root / "link").is_symlink() and (bench.root / "a/b/c.txt").read_text() == "two"


@EVERY_KIND
def test_paths_outside_the_worktree_or_in_git_are_refused(bench):
    private = put(bench.user / "private", "secret")
    put(bench.root / ".git", "secret")
    for name, target in {"out": bench.user, "file": private, "git": ".git", "loop": "loop"}.items():
        (bench.root / name).symlink_to(target)
    os.mkfifo(bench.root / "fifo")
    sandbox = bench.open()
    outside = ["../x", str(private), "out/private", "out/new", "file", f"{sandbox.temp}/x", "/dev/zero"]
    for path in [
        *outside,
        ".git",
        ".git/hooks/x",
        "a/.GIT/config",
        "git",
        "fifo",
        "loop",
        "a\0b",
        "\ud83d",
        "x" * 5000,
    ]:
        for tool, arguments in [
            (sandbox.read_file, []),
            (sandbox.write_file, ["x"]),
            (sandbox.edit_file, ["secret", "x"]),
        ]:
            with pytest.raises(Refusal) as refusal:
                tool(path, *arguments)
            assert refusal.value.code == "invalid"
    assert private.read_text() == (bench.root / ".git").read_text() == "secret"
    assert not (bench.user / "new").exists() and not (bench.root.parent / "x").exists()


def test_a_long_file_is_read_page_by_page(bench):
    sandbox, content = bench.open(), "".join(f"line {number} 😀\n" for number in range(1, 20_001))
    put(bench.root / "long", content)
    read, page = "", sandbox.read_file("long")
    while more := re.search(r"\[Lines.*offset=(\d+)\.\]$", page):
        assert len(page) <= 29_000
        read, page = read + page[: more.start()], sandbox.read_file("long", int(more[1]))
    assert read + page == content
    assert sandbox.read_file("long", 7, 2).startswith("line 7 😀\nline 8 😀\n[Lines 7-8")
    assert sandbox.read_file("long", 20_000, 1) == "line 20000 😀\n"
    assert "only 20,000 lines" in sandbox.read_file("long", 30_000)


def test_what_is_not_plain_text_is_described(bench):
    sandbox = bench.open()
    for name, content in {"a/image": b"\x89PNG\0\0", "a/empty": "", "a/b/wide": "x" * 500_000 + "\nnext"}.items():
        put(bench.root / name, content)
    assert "binary" in sandbox.read_file("a/image")
    assert "empty" in sandbox.read_file("a/empty")
    assert sandbox.read_file("a").endswith("b/\nempty\nimage")
    assert sandbox.read_file("a/b/wide").endswith("offset=2.]") and sandbox.read_file("a/b/wide", 2) == "next"
    with pytest.raises(Refusal, match="does not exist"):
        sandbox.read_file("missing")
    with pytest.raises(Refusal, match="is a folder"):
        sandbox.write_file("a", "x")
    with pytest.raises(Refusal, match="start at 1"):
        sandbox.read_file("a/empty", limit=0)


@EVERY_KIND
def test_reports_are_read_from_the_worktree_and_temp_only(bench):
    sandbox, private = bench.open(), put(bench.user / "private", "secret")
    run(sandbox, f"echo a > a; cd {sandbox.temp}; echo b > b; ln -s {private} link; mkfifo fifo; truncate -s 1G huge")
    assert (sandbox.read_bytes(bench.root / "a"), sandbox.read_bytes(sandbox.temp / "b")) == (b"a\n", b"b\n")
    for path in (private, *(sandbox.temp / name for name in ("link", "fifo", "huge", "missing"))):
        assert sandbox.read_bytes(path) is None
