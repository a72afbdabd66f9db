"""Rich renderables. Strings become `Text` here, so that none is read as markup."""

from itertools import groupby

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.markdown import Markdown, TableElement
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from handrail.cli.cards import Part
from handrail.cli.output import plain

_DIFF_STYLES = (("diff ", "bold"), ("+++", "bold"), ("---", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))


class _WholeTable(TableElement):
    """Rich cuts a long word off, and in a report those are the names of the tests."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Markdown(Markdown):
    elements = Markdown.elements | {"table_open": _WholeTable}


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def text(words: str, style: str = "") -> Text:
    return Text(plain(words), style)


def markdown(source: str) -> RenderableType:
    # A terminal hyperlink would hide where it leads.
    return _Markdown(plain(source), hyperlinks=False, code_theme="ansi_dark", inline_code_theme="ansi_dark")


def diff(patch: str) -> RenderableType:
    def style(line: str) -> str:
        return next((style for start, style in _DIFF_STYLES if line.startswith(start)), "")

    return Text("\n").join(Text(line, style(line)) for line in plain(patch).splitlines())


def parts(card: list[Part]) -> RenderableType:
    drawn: list[RenderableType] = []
    for is_list, run in groupby(card, lambda part: part.kind == "item"):
        if not is_list:
            drawn += map(_part, run)
            continue
        grid = Table.grid(padding=(0, 1))
        grid.add_column(style="cyan", no_wrap=True)
        grid.add_column(overflow="fold")
        for item in run:
            grid.add_row(text(item.label), text(item.text))
        drawn.append(Padding(grid, (0, 0, 0, 2)))
    return Group(*drawn)


def _part(part: Part) -> RenderableType:
    match part.kind:
        case "heading":
            return Padding(text(part.text, "bold"), (1, 0, 0, 0))
        case "code":
            return Padding(text(part.text.rstrip(), "yellow"), (0, 0, 0, 2))
        case "diff":
            return Padding(diff(part.text), (1, 0, 0, 2))
    return text(part.text)
