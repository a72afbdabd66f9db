"""The commands that only look."""

import sys
import time
from typing import Annotated

from typer import Option

from handrail import runtime
from handrail.cli import home
from handrail.cli.options import AsJson, Round
from handrail.cli.output import note, show, write, write_exactly
from handrail.rules.errors import Failure, Refusal


def status(round: Round = None, as_json: AsJson = False) -> None:
    """Show how a round stands, and what it waits for."""
    with runtime.loading():
        from handrail.cli import following
        from handrail.team import lookups, outcome

    actor, round_id = home.newest(round)
    if lookups.round(actor, round_id).state == "delivered":
        try:
            outcome.notice(round_id)
        except (Failure, Refusal) as error:
            note(f"Could not check whether it was merged elsewhere: {error}")
    following.glance(actor, round_id, as_json)


def log(
    round: Round = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing while the round runs.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a round's events."""
    from handrail.cli import following, narration
    from handrail.team import views, watching

    actor, round_id = home.newest(round)
    tail, kept = watching.Tail(actor, round_id, from_start=True), []
    if follow and views.is_busy(round_id):
        following.mention_no_worker(actor, round_id)
    while True:
        more = follow and views.is_busy(round_id)
        events = tail.read()
        if as_json:
            kept += events
        if events and (follow or not as_json):
            (note if as_json else write)("\n".join(map(narration.entry, events)))
        if not more:
            break
        time.sleep(0.2)
    if as_json:
        show({"items": kept}, "", as_json)


def report(round: Round = None, as_json: AsJson = False) -> None:
    """Show a round's report. In a pipe it is Markdown."""
    from handrail.delivery.report import markdown

    actor, round_id = home.newest(round)
    _document("report", round_id, markdown(actor, round_id), as_json)


def diff(
    round: Round = None,
    task: Annotated[str | None, Option("--task", metavar="TASK", help="Only this task's work.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what a round changes. In a pipe it is a patch."""
    from handrail.delivery import report

    actor, round_id = home.newest(round)
    _document("diff", round_id, report.diff(actor, round_id, task), as_json)


def _document(kind: str, round_id: str, text: str, as_json: bool) -> None:
    if as_json:
        show({"round_id": round_id, kind: text}, "", as_json)
    elif sys.stdout.isatty():
        from handrail.cli import drawing

        drawing.console().print(drawing.markdown(text) if kind == "report" else drawing.diff(text))
    else:
        write_exactly(text)
