"""Deciding an inbox item in place. Enter alone decides nothing."""

import os
import select
import sys
import termios
from collections.abc import Callable
from typing import NamedTuple

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from handrail.cli import cards, drawing, narration, summary
from handrail.rules.actors import Actor
from handrail.rules.errors import Failure, Refusal
from handrail.rules.messages import Json
from handrail.rules.roster import OBSERVERS
from handrail.team import inbox, views, watching

_IN_WORDS = ("question", "stopped_short", "message")
_SPELLED = {"yes": "y", "no": "n"}


class _Choice(NamedTuple):
    label: str
    take: Callable[[], object]


class _Later(Exception):
    """The person leaves the item in the inbox."""


class _Gone(Exception):
    """The item was settled elsewhere while the person was being asked."""


class Asker:
    def __init__(self, console: Console, actor: Actor, round_id: str) -> None:
        self._console, self._actor, self._round_id = console, actor, round_id
        self._left: set[str] = set()

    def takes(self, item: Json) -> bool:
        """A setting cannot be mended from inside this process."""
        return item["type"] != "setup" and item["id"] not in self._left

    def ask(self, item: Json) -> None:
        self._present(item)
        # What was typed before the item was shown is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        try:
            while self._waits(item):
                self._prompt(item)
        except _Later:
            self._left.add(item["id"])
        except _Gone:
            self._say("\nThis was settled elsewhere.", "dim")
        self._console.print()

    def _present(self, item: Json) -> None:
        self._console.print()
        if item["type"] in narration.DELIVERY:
            self._show_report()
        heading = drawing.text(summary.title(item), "bold")
        card = drawing.parts(cards.of_item(self._actor, item))
        self._console.print(Panel(card, title=heading, title_align="left", border_style="cyan", padding=(1, 2)))
        team = watching.at_work(self._actor, self._round_id)
        if names := [narration.who(agent.name, agent.task) for agent in team if not agent.waits_on]:
            self._say(f"Still at work meanwhile: {', '.join(names)}", "dim")

    def _prompt(self, item: Json) -> None:
        try:
            if item["type"] in _IN_WORDS:
                self._answer(item)
                return
            choices = self._choices(item)
            menu = (Text.assemble((key, "bold cyan"), f" {choice.label}") for key, choice in choices.items())
            self._console.print(Text("   ").join(menu))
            typed = self._read(item, "> ").lower()
            if choice := choices.get(_SPELLED.get(typed, typed)):
                choice.take()
        except (Refusal, Failure) as error:
            self._say(str(error), "red")

    def _answer(self, item: Json) -> None:
        self._say(f"Type your answer{' or a number' * bool(item['options'])}. Ctrl-D leaves it for later.", "dim")
        if typed := self._read(item, "> "):
            inbox.answer(self._actor, item["id"], typed)

    def _choices(self, item: Json) -> dict[str, _Choice]:
        actor, id = self._actor, item["id"]

        def reply() -> None:
            if words := self._read(item, "Your reply (Enter goes back): "):
                (inbox.answer if item["kind"] == "question" else inbox.deny)(actor, id, words)

        def later() -> None:
            raise _Later

        steps = {
            "y": lambda: inbox.approve(actor, id),
            "a": lambda: inbox.approve(actor, id, always=True),
            "n": lambda: inbox.deny(actor, id),
            "r": reply,
            "d": self._show_diff,
            "l": later,
        }
        return {key: _Choice(label, steps[key]) for key, label in (_labels(item) | {"l": "later"}).items()}

    def _read(self, item: Json, prompt: str) -> str:
        self._console.print(Text(prompt, "bold"), end="")
        while not select.select([sys.stdin], [], [], 0.5)[0]:
            if not self._waits(item):
                raise _Gone
        typed = os.read(sys.stdin.fileno(), 65536)
        if not typed:
            raise _Later
        # The other lines of a paste belong to this reply, and must not answer the next item.
        while select.select([sys.stdin], [], [], 0.05)[0] and (more := os.read(sys.stdin.fileno(), 65536)):
            typed += more
        return typed.decode(errors="replace").strip()

    def _waits(self, item: Json) -> bool:
        return any(each["id"] == item["id"] for each in views.round(self._actor, self._round_id)["waiting"])

    def _show_report(self) -> None:
        from handrail.delivery import report

        self._console.print(drawing.markdown(report.markdown(self._actor, self._round_id)), "")

    def _show_diff(self) -> None:
        from handrail.delivery import report

        self._console.print(drawing.diff(report.diff(self._actor, self._round_id)), "")

    def _say(self, words: str, style: str) -> None:
        self._console.print(drawing.text(words, style))


def _labels(item: Json) -> dict[str, str]:
    match item["type"]:
        case "merge_protected":
            return {"y": "merge", "r": "ask for changes", "d": "show the diff", "n": "deny and end the round"}
        case "publish_delivery":
            return {"y": "publish", "r": "ask for changes", "d": "show the diff", "n": "deny"}
        case "spend":
            return {"y": "raise the budget", "n": f"deny and end the {summary.held_up_by(item)}"}
        case "blocked_task":
            return {"y": "retry", "r": "retry with guidance", "n": "skip it and its dependants"}
        case "stopped":
            return {"y": "try again"} | ({"n": "end the retrospective"} if item["agent"] in OBSERVERS else {})
        case "handoff" | "propose_execution_plan":
            return {"y": "approve", "r": "ask for changes", "n": "deny"}
    if item["kind"] == "question":
        return {"y": "go ahead", "r": "reply"}
    always = {} if item["ceiling"] else {"a": "always allow"}
    return {"y": "approve", **always, "r": "deny with a reason", "n": "deny"}
