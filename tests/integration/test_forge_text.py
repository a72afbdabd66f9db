"""A report sets nothing off on a forge, and still reads as it was written."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from handrail.forges import IssueRef, inert, inert_line
from handrail.forges.text import fit

ISSUE = IssueRef("https://forge.example/a/b.git", 7, "https://forge.example/a/b/issues/7")
PARTS = [
    *["@", "@all", "&#64;all", "&commat;", "Fixes", "closed:", " #1", " a/b#2", " https://x.example/a/b/issues/3"],
    *["/merge", "<img src=x>", "<!--", "<div>", "![a](https://x.example/i)", "![a]", "[a]: https://x.example"],
    *["`", "``", "```", "~~~", "\n", "\n\n", "\r", "    ", " ", "> ", "- ", "|", "\n|-|-|\n", "word", *"\\*_[]()!<&$"],
]
documents = st.lists(st.sampled_from(PARTS), min_size=3, max_size=25).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=300)
forge_markdown = MarkdownIt("commonmark", {"html": True}).enable("table")
CLOSING = re.compile(r"(?i)\b(fix(es|ed)?|close[sd]?|resolve[sd]?):? +(\S*#\d|https?://)")
MENTION = re.compile(r"(?<![a-zA-Z0-9])@\w")


def assert_inert(body):
    assert not CLOSING.search(body)
    assert not re.search(r"(?m)^/merge( |$)", body)
    for block in forge_markdown.parse(body):
        for token in [block, *(block.children or [])]:
            assert token.type not in ("html_block", "html_inline", "image")
            assert token.type != "text" or not MENTION.search(token.content)


@seeded
@given(documents)
def test_nothing_in_a_body_takes_effect(markdown):
    assert_inert(inert(markdown, None))


@seeded
@given(documents)
def test_a_body_reads_the_same_and_closes_the_one_issue(markdown):
    visible = inert(markdown, ISSUE).replace("\u200b", "")
    assert visible == f"Closes {ISSUE.url}\n\n" + re.sub(r"\r\n?", "\n", markdown)


@seeded
@given(documents, st.integers(100, 200))
def test_a_cut_body_fits_and_stays_inert(markdown, most):
    body = fit(inert(markdown + "é" * 100, None), most)
    assert len(body.encode()) <= most
    assert_inert(body)


@seeded
@given(documents)
def test_nothing_in_a_title_takes_effect(text):
    line = inert_line(text)
    assert not CLOSING.search(line) and not MENTION.search(line)
    assert inert_line(line) == line


def test_code_tables_and_plain_words_are_untouched():
    report = (
        "# Fix the parser\n\n| Test | Result |\n| --- | --- |\n| `test_a[<b>]` | `@pytest.mark` &#124; passed |\n\n"
        "It fixes a crash when a < b. Ask me@example.com, or see <https://example.com>. Cost: $0.12.\n\n"
        "```html\n<img src=x> @media ![a](b) &#64;\n/usr/bin/env\n```\n"
    )
    assert inert(report, None) == report


@pytest.mark.parametrize(
    "live",
    [
        "Implements issue #4",
        "resolving GH-4",
        "Closes PROJ-4",
        "**fixes** #4",
        "reopens !4",
        "`fixes #4`",
        "```\n/approve\n```",
        "[skip ci]",
        "```mermaid\ngraph\n```",
        "https://x.example/`@all`",
        "`a\n<div>`",
    ],
)
def test_each_forges_own_spellings_are_broken(live):
    assert "\u200b" in inert(live, None)


def test_each_span_of_a_paragraph_is_judged_by_itself():
    assert inert("`@a` `b\n@c` `d` `@e @f` @g `@h\n`", None) == "`@a` `b\n@\u200bc` `d` `@e @f` @\u200bg `@\u200bh\n`"


@pytest.mark.parametrize(
    "tangle", ["> # a\nb\n" * 200, "|a" * 99 + "\n" + "|-" * 99 + "\n" + "b\n" * 99], ids=["quotes", "table"]
)
def test_a_text_too_tangled_to_parse_quickly_shelters_no_code(tangle):
    assert inert(f"`@a`\n\n{tangle}", None) == f"`@\u200ba`\n\n{tangle}"
