"""Markdown as the forges parse it, in time that grows no faster than the text."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

_STEPS_A_CHARACTER = 4


class _Tangled(Exception):
    pass


def blocks(markdown: str) -> list[Token]:
    """The text's blocks, or none if it takes too many steps to find them.

    The parser reads ahead afresh for each quote in a run of half-quoted lines, and pads each short row of a table.
    """
    from markdown_it import MarkdownIt

    lines_read = last = 0

    def meter(state: StateBlock, line: int, _end: int, _silent: bool) -> bool:
        nonlocal lines_read, last
        lines_read, last = lines_read + max(line - last, 0), line
        if lines_read + len(state.tokens) > _STEPS_A_CHARACTER * len(markdown):
            raise _Tangled
        return False

    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    parser.block.ruler.before("table", "meter", meter, {"alt": ["blockquote"]})
    try:
        return parser.parse(markdown)
    except _Tangled:
        return []
