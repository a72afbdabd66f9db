import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from handrail.rules import text
from handrail.rules.errors import Refusal

seeded = settings(derandomize=True, deadline=None, database=None)
markup = st.text("`a<>*[]\n #~")


@pytest.mark.parametrize(
    ("message", "code"), [(" \n", "invalid"), ("é" * (2**19 + 1), "too_large")], ids=["blank", "big"]
)
def test_a_message_is_neither_blank_nor_over_a_megabyte(message, code):
    with pytest.raises(Refusal) as refused:
        text.checked("message", message)
    assert refused.value.code == code


@seeded
@given(st.integers(0, 400), st.integers(80, 200))
def test_clipping_keeps_the_head_and_the_tail_within_the_limit(size, limit):
    clipped = text.clip(f"<{'x' * size}>", limit)
    assert len(clipped) <= limit
    assert clipped[0] + clipped[-1] == "<>"


@seeded
@given(st.text())
def test_any_title_gives_one_short_line_and_a_branch_name(title):
    assert len(text.headline(title)) <= 72
    assert len(text.headline(title).splitlines()) <= 1
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", text.slug(title))


@seeded
@given(markup)
def test_text_cannot_leave_its_fence_or_its_code_span(words):
    assert [token.type for token in MarkdownIt().parse(text.fenced(words))] == ["fence"]
    [inline] = MarkdownIt().parseInline(text.code(f"{words}a"))
    assert [token.type for token in inline.children] == ["code_inline"]
