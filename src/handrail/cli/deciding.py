"""The inbox, and the commands that decide what is in it."""

from collections.abc import Callable
from typing import Annotated

from typer import Argument, Option

from handrail import runtime
from handrail.cli import home, request
from handrail.cli.options import AsJson, Detach, Yes
from handrail.cli.output import note, show
from handrail.rules.actors import Actor

Id = Annotated[str, Argument(metavar="ID", help="As `handrail inbox` shows it.")]


def inbox(as_json: AsJson = False) -> None:
    """List what waits for you."""
    with runtime.loading():
        from handrail.cli import summary
        from handrail.team import inbox, users

    actor = users.administrator()
    items = inbox.for_user(actor)
    text = "" if as_json else "\n\n".join(summary.placed(actor, item) for item in items)
    show({"items": items}, text or "Nothing waits for you.", as_json)


def approve(
    id: Id,
    always: Annotated[bool, Option("--always", help="Also add a rule that allows the same from now on.")] = False,
    yes: Yes = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> int:
    """Approve an inbox item, then follow its round."""
    from handrail.rules.errors import Refusal
    from handrail.team import inbox

    if always and not id.startswith("act_"):
        raise Refusal("invalid", "--always adds a rule for an action, and this is no action. Approve it once.")
    return _decide(lambda actor: inbox.approve(actor, id, always=always).round_id, "Approved", id, yes, detach, as_json)


def deny(
    id: Id,
    reason: Annotated[str | None, Option("--reason", metavar="TEXT", help="What should change.")] = None,
    yes: Yes = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> int:
    """Deny an inbox item, then follow its round."""
    from handrail.team import inbox

    return _decide(lambda actor: inbox.deny(actor, id, reason).round_id, "Denied", id, yes, detach, as_json)


def answer(
    id: Id,
    text: Annotated[str, Argument(metavar="TEXT", help="The answer, or - for standard input.")],
    yes: Yes = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> int:
    """Answer a question, then follow its round."""
    from handrail.team import inbox

    words = request.read("answer", text) if text == "-" else text
    return _decide(lambda actor: inbox.answer(actor, id, words).round_id, "Answered", id, yes, detach, as_json)


def _decide(decision: Callable[[Actor], str | None], done: str, id: str, yes: bool, detach: bool, as_json: bool) -> int:
    from handrail.cli import following
    from handrail.team import resuming

    actor = home.actor()
    round_id = decision(actor)
    if round_id is None:
        show({"id": id, "round_id": None}, f"{done} {id}.", as_json)
        return 0
    note(f"{done} {id}.")
    if yes:
        resuming.leave_unattended(actor, round_id)
    return following.go_on(actor, round_id, as_json, detach=detach, ask=not yes)
