"""The team at work, on a terminal."""

import sys
import termios
from contextlib import ExitStack, suppress
from typing import Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from handrail.cli import drawing, narration, summary
from handrail.cli.asking import Asker
from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.rules.plans import SETTLED
from handrail.store import drafts
from handrail.store.tx import Row
from handrail.team import views, watching

_COLOURS = {"working": "cyan", "in_review": "magenta", "merged": "green", "blocked": "red"}
_WAITS = {"act": "waits for a decision", "qst": "waits for you", "sub": "is being checked"}


class LiveView:
    """Milestones scroll by above a board that is redrawn in place. The board gives way while the person is asked."""

    def __init__(self, actor: Actor, round_id: str, ask: bool) -> None:
        self._actor, self._round_id = actor, round_id
        self._console = drawing.console(stderr=True)
        self._asker = Asker(self._console, actor, round_id) if ask else None
        self._spinner = Spinner("dots", style="cyan")
        self._doing: dict[str, str] = {}
        self._waiting: list[Json] = []
        self._shown = ExitStack()
        self._live: Live | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._hide()

    def update(self, events: list[Json]) -> None:
        for event in events:
            if (doing := narration.activity(event)) and "agent_id" in event["payload"]:
                self._doing[event["payload"]["agent_id"]] = doing
            if line := narration.milestone(event):
                self._console.print(drawing.text(line, "" if event["type"] == "agent.message" else "dim"))
        round = views.round(self._actor, self._round_id)
        self._waiting = round["waiting"]
        (self._live or self._show()).update(self._board(round), refresh=True)

    def ask(self) -> bool:
        if not self._asker or not (item := next(filter(self._asker.takes, self._waiting), None)):
            return False
        self._hide()
        self._asker.ask(item)
        return True

    def _show(self) -> Live:
        if self._asker:
            # Keys that were echoed would tear the board.
            before = termios.tcgetattr(sys.stdin)
            self._shown.callback(termios.tcsetattr, sys.stdin, termios.TCSANOW, before)
            termios.tcsetattr(sys.stdin, termios.TCSANOW, [*before[:3], before[3] & ~termios.ECHO, *before[4:]])
        live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._live = self._shown.enter_context(live)
        # Rich hides the cursor, and after Ctrl-Z or a kill the shell would be left without one.
        self._console.show_cursor()
        return self._live

    def _hide(self) -> None:
        self._live = None
        with suppress(OSError, termios.error):  # the terminal has gone
            self._shown.close()

    def _board(self, round: Json) -> RenderableType:
        room = max(2, (self._console.height - 8) // 2)
        team = watching.at_work(self._actor, self._round_id)
        agents = [self._agent(agent) for agent in team]
        tasks = round["tasks"]
        if len(tasks) > room:
            tasks = sorted(tasks, key=lambda task: (task["status"] in SETTLED, task["status"] == "queued"))
        merged = sum(task["status"] == "merged" for task in tasks)
        count = f"{merged} of {len(tasks)} merged · " if tasks else ""
        return Group(
            Text(),
            _line(round["title"], "bold"),
            _grid(agents or [(self._spinner, _line("handrail", "bold"), _line("git, set-up and tests", "dim"))], room),
            *((Text(), _grid([_task(task) for task in tasks], room)) if tasks else ()),
            _line(f"{count}{summary.spend(round['usage'])} · Ctrl-C pauses", "dim"),
        )

    def _agent(self, agent: Row) -> tuple[RenderableType, ...]:
        name = _line(narration.who(agent.name, agent.task), "bold")
        if agent.waits_on:
            return Text("·"), name, _line(_WAITS.get(agent.waits_on[:3], "waits for a colleague"), "dim")
        draft = drafts.read(agent.session_id).get(agent.id, "").strip()
        return self._spinner, name, _line(draft[-200:].rpartition("\n")[2] or self._doing.get(agent.id, "thinking"))


def _line(words: str, style: str = "") -> Text:
    line = drawing.text(narration.short(words), style)
    line.no_wrap, line.overflow = True, "ellipsis"
    return line


def _task(task: Json) -> tuple[RenderableType, ...]:
    return _line(task["key"]), _line(summary.progress(task), _COLOURS.get(task["status"], "dim")), _line(task["title"])


def _grid(rows: list[tuple[RenderableType, ...]], room: int) -> Table:
    grid = Table.grid(padding=(0, 2), expand=True)
    for ratio in (None, None, 1):
        grid.add_column(no_wrap=True, ratio=ratio)
    for row in rows[:room]:
        grid.add_row(*row)
    if len(rows) > room:
        grid.add_row("", _line(f"and {len(rows) - room} more", "dim"))
    return grid
