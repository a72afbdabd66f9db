"""Markdown, code and diffs as HTML. Whatever markup the text holds comes out as text."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

MOST_DIFF_LINES = 5000
_MOST_TO_PARSE = 100_000
_FORMATTER = HtmlFormatter(nowrap=True)
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_UNSEEN = re.compile(r"[\0-\x08\x0b-\x1f\x7f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
"""Characters that would make a command or a diff read otherwise than it runs."""


def _fit_into_page(state: StateCore) -> None:
    for token in state.tokens:
        token.attrs.pop("style", None)
        if token.type.startswith("heading"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        if token.type in ("table_open", "code_block"):
            token.attrSet("tabindex", "0")
        # Among programmers, __init__ is a name and not emphasis.
        for child in token.children or ():
            if child.tag in ("em", "strong") and child.markup.startswith("_"):
                child.type, child.content = "text", child.markup


def _fence(text: str, language: str, _attributes: str) -> str:
    return f'<pre tabindex="0"><code>{code(text, language)}</code></pre>'


# An image would make the browser fetch an address that a model chose.
_MARKDOWN = MarkdownIt("js-default", {"html": False, "highlight": _fence}).disable("image")
_MARKDOWN.core.ruler.push("fit_into_page", _fit_into_page)


def sentence(text: str) -> Markup:
    """Plain text, except that backticks mark code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))


def markdown(text: str) -> Markup:
    return _markdown(text) if len(text) <= _MOST_TO_PARSE else Markup('<p class="plain">{}</p>').format(text)


@functools.lru_cache(maxsize=1024)
def _markdown(text: str) -> Markup:
    return Markup(_MARKDOWN.render(text))


def code(text: str, language: str = "", *, path: str = "") -> Markup:
    text = _UNSEEN.sub(lambda found: f"<U+{ord(found[0]):04X}>", text.replace("\r\n", "\n"))
    if len(text) > _MOST_TO_PARSE:
        return Markup(escape(text))
    return Markup(highlight(text, _lexer(language, path.rpartition("/")[2]), _FORMATTER).removesuffix("\n"))


@functools.lru_cache(maxsize=256)
def _lexer(language: str, name: str) -> Lexer:
    try:
        found: Lexer = (get_lexer_for_filename if name else get_lexer_by_name)(name or language, stripnl=False)
    except ClassNotFound:
        found = TextLexer(stripnl=False)
    return found


@dataclass
class Line:
    kind: str
    text: str
    number: int | None = None


@dataclass
class File:
    path: str
    lines: list[Line] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)

    def highlighted(self) -> Iterator[tuple[Line, Markup]]:
        source = "".join(f"{'' if line.kind == 'note' else line.text}\n" for line in self.lines)
        for line, html in zip(self.lines, code(source, path=self.path).split("\n"), strict=False):
            yield line, Markup(escape(line.text)) if line.kind == "note" else html


def diff(patch: str) -> tuple[list[File], int]:
    """A unified diff by file, and how many of its lines are left out."""
    lines = patch.replace("\r\n", "\n").removesuffix("\n").split("\n") if patch else []
    files: list[File] = []
    old = new = None
    for text in lines[:MOST_DIFF_LINES]:
        if text.startswith("diff --git ") or not files:
            files.append(File(text.rpartition("b/" if text.endswith('"') else " b/")[2].rstrip('"')))
            old = new = None
        elif hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
            files[-1].lines.append(Line("note", text))
        elif old is not None and new is not None and not text.startswith("\\"):
            kind = {"+": "added", "-": "removed"}.get(text[:1], "kept")
            files[-1].lines.append(Line(kind, text[1:], old if kind == "removed" else new))
            old, new = old + (kind != "added"), new + (kind != "removed")
        elif text.startswith(("--- a/", "+++ b/")):
            files[-1].path = text[6:].removesuffix("\t")
        elif not text.startswith(("index ", "--- ", "+++ ")):
            files[-1].lines.append(Line("note", text))
    return files, max(len(lines) - MOST_DIFF_LINES, 0)
