import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.rules.edits import overwrite, replace_once
from handrail.rules.errors import Refusal

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc"),
        (b"a\nb\n", "a\r\nb", "a\r\nc", b"a\nc\n"),
        (b"a\rb\r", "a\nb", "c\nd", b"c\rd\r"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "\nc", b"a\r\nc\r\n"),
        (BOM + b"a\n", "a", "b", BOM + b"b\n"),
        (BOM + b"a\n", "\ufeffa", "\ufeffb", BOM + b"b\n"),
        (b"# caf\xe9\n\tx = 1", "x = 1", "x = 'é'", b"# caf\xe9\n\tx = '\xc3\xa9'"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nB\nc\nd", b"a\r\nB\nc\r\nd\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "new\na\nb\nc\nd", b"new\r\na\r\nb\nc\r\nd\n"),
        (b"a.*\nab\n", "a.*", r"\1", b"\\1\nab\n"),
    ],
)
def test_an_edit_changes_only_what_it_names(before, old, new, after):
    assert replace_once(before, old, new)[0] == after


@pytest.mark.parametrize(
    ("content", "old", "said"),
    [
        (b"def f():\n\treturn 1\n", "def f():\n    return 1", "1: def f():\n2: \treturn 1"),
        (b"x = 1\ny\nx = 1\n", "x = 1", "1: x = 1\n3: x = 1"),
        (b"aaa", "aa", "more than once"),
        (b"a\r\nb", "a\n\nb", "not in the file"),
        (b"abc", "something else", "Read the file again"),
        (b"abc", "", "is empty"),
        (b"new", "new", "are the same"),
        (b"caf\xe9", "caf\ufffd", "not UTF-8"),
        ("abc".encode("utf-16"), "a", "UTF-16"),
    ],
)
def test_an_edit_that_cannot_be_made_says_what_to_change(content, old, said):
    with pytest.raises(Refusal) as refusal:
        replace_once(content, old, "new")
    assert said in refusal.value.detail


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        (BOM + b"a\r\nb\r\n", "a\nc\nd\n", BOM + b"a\r\nc\r\nd\r\n"),
        (b"a\nb\n", "a\r\n", b"a\n"),
        (b"a\r\nb\nc\r\n", "b\nc\nd\n", b"b\nc\r\nd\r\n"),
        (b"", "a\r\nb\n", b"a\r\nb\n"),
    ],
)
def test_overwriting_keeps_line_ends_and_the_byte_order_mark(before, new, after):
    assert overwrite(before, new) == after


def test_half_a_surrogate_pair_is_refused():
    with pytest.raises(Refusal, match="surrogate"):
        overwrite(b"", "\ud83d")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.binary(max_size=40), st.binary(max_size=40))
def test_every_byte_around_an_edit_stays(head, tail):
    head = b"#" + head
    assert replace_once(head + b"<the old>" + tail, "<the old>", "<new>")[0] == head + b"<new>" + tail
