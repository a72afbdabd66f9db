import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.rules import shell

seeded = settings(derandomize=True, deadline=None, database=None)


def written(line):
    return [command.written for command in shell.parse(line).commands]


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("pip   install x", ["pip install x"]),
        ("a && b || c; d | e & f\ng", list("abcdefg")),
        ("a $(b `c`)", ["a $(b `c`)", "b `c`", "c"]),
        ("a <(b)", ["a <(b)", "b"]),
        ("if a; then (b); else { c; }; fi", list("abc")),
        ("a 'b && c' # d", ["a 'b && c'"]),
        ("X=1 a", ["X=1 a"]),
        ("a Åà {\U000f0000 日本", ["a Åà {\U000f0000 日本"]),
        ("X=1; a", ["X=1", "a"]),
        ("a \\\n  b", ["a b"]),
        ('a "${X:-y}" $Z', ['a "${X:-y}" $Z']),
        ("a 2>&1 >/dev/null", ["a"]),
        ("a > out/log.txt", ["a"]),
        ("a >> ~/.profile", ["a", ">> ~/.profile"]),
        ("a > ../x", ["a", "> ../x"]),
        ("a <<'E'\n$(b)\nE", ["a"]),
        ("a $((n))", ["a $((n))", "$((n))"]),
        ("a ${!n}", ["a ${!n}", "${!n}"]),
        ("for PATH in x; do a; done", ["for PATH in x; do a; done", "a"]),
    ],
)
def test_a_line_is_split_into_what_it_runs(line, commands):
    assert written(line) == commands
    assert shell.parse(line).understood


@pytest.mark.parametrize(
    "line",
    [
        "",
        "# only words",
        "a 'open",
        "a &&",
        "f() { b; }; a",
        "a <<E\n`b`\nE",
        "a ${x:-`b`}",
        "$program x",
        "{a,b}",
        "cu\\\nrl x",
        "a\rb",
        "a >/dev/null -rf",
        "a `a \\`b\\``",
    ],
)
def test_a_line_that_may_hide_something_is_not_understood(line):
    assert not shell.parse(line).understood


@seeded
@given(st.text(st.characters() | st.sampled_from("$(){}`'\"\\;&|<>\n ")))
def test_any_text_can_be_parsed(text):
    line = shell.parse(text)
    assert line.commands or not line.understood


def test_deep_nesting_does_not_exhaust_the_stack():
    assert len(written("( " + "a; ( " * 1500 + "b" + " )" * 1501)) == 1501


FRAMES = [
    *(f"good {glue} %" for glue in (";", "&&", "|", "&", "\n", "#", "\\\n", "\\;", "#\n", "\\ #;", "<<<")),
    *("good " + inner for inner in ("$(%)", "`%`", '"%"', "'%'", "$'%'", "<(%)", "${x:-%}", "${x/a/%}", "$((%))")),
    *("good " + inner for inner in ("<<E\n%\nE", "<<'E'\n%\nE", "<<-E\n\t%\nE", "<<E %\nE", ">f %", "a#%", "\\%")),
    *("(%)", "{ %; }", "x=% good", "! %", "if good; then %; fi", "case % in *) good;; esac", "((%))"),
    *("$(%)", "`%`", '"%"', "'%'", "good 'a[%]'; good $((_))", "good 'a[%]'; good ${x:_}"),
]


@settings(seeded, max_examples=400)
@given(st.lists(st.sampled_from(FRAMES), min_size=1, max_size=3))
def test_bash_runs_nothing_that_the_parser_did_not_list(tmp_path_factory, frames):
    line = "bad"
    for frame in frames:
        line = frame.replace("%", line)
    parsed = shell.parse(line)
    if parsed.understood and all(command.written.partition(" ")[0] == "good" for command in parsed.commands):
        stubs = 'PATH=; x=a; good() { :; }; bad() { echo "it ran" >&2; }; eval "$1"'
        options = {"cwd": tmp_path_factory.getbasetemp(), "stdin": subprocess.DEVNULL, "capture_output": True}
        assert b"it ran" not in subprocess.run(["bash", "-c", stubs, "-", line], **options).stderr
