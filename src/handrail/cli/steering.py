"""The commands that change a round's course."""

from typing import Annotated

from typer import Argument, Option

from handrail.cli import home
from handrail.cli import request as requests
from handrail.cli.options import AsJson, Detach, InRound, Model, Setup, Test, Unfinished, Yes
from handrail.cli.output import note, show

Task = Annotated[str, Argument(metavar="TASK", help="Its key, such as T2.")]


def resume(
    round: Unfinished = None,
    test: Test = None,
    setup: Setup = None,
    model: Model = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> int:
    """Carry a round on from where it stopped."""
    from handrail.cli import following
    from handrail.team import lookups, resuming, views
    from handrail.workspace import sandbox

    actor, round_id = home.unfinished(round)
    if lookups.round(actor, round_id).state in views.UNFINISHED or views.has_stopped(views.round(actor, round_id)):
        sandbox.kind()
        resuming.resume(actor, round_id, test_command=test, setup_command=setup, model=model, unattended=yes)
    return following.follow(actor, round_id, as_json, ask=not yes)


def cancel(round: Unfinished = None, as_json: AsJson = False) -> int:
    """End a round and stop its agents. What has merged stays on its branch."""
    from handrail.cli import following
    from handrail.team import rounds

    actor, round_id = home.unfinished(round)
    rounds.cancel(actor, round_id)
    return following.follow(actor, round_id, as_json, ask=False)


def say(
    text: Annotated[str, Argument(metavar="TEXT", help="The message, or - for standard input.")],
    to: Annotated[str | None, Option("--to", metavar="AGENT|TASK", help="Default: the agent at work.")] = None,
    round: InRound = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> int:
    """Steer an agent while it works."""
    from handrail.cli import following
    from handrail.team import conversation

    words = requests.read("message", text) if text == "-" else text
    actor, round_id = home.under_way(round)
    note(f"Sent to {conversation.say(actor, round_id, words, to)}.")
    return following.follow_if_alone(actor, round_id, as_json, detach=detach)


def revise(
    round: Annotated[str | None, Argument(metavar="[ROUND]", help="Default: the newest delivery.")] = None,
    request: Annotated[
        str | None,
        Option("--request", metavar="TEXT", help="Text, @FILE or -. Default: the pull request's review and checks."),
    ] = None,
    yes: Yes = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> int:
    """Ask for changes to a delivery, as a new task on its branch."""
    from handrail.cli import following
    from handrail.team import resuming

    words = None if request is None else requests.read("request", request)
    actor, round_id = home.newest(round, ("delivered",))
    resuming.revise(actor, round_id, words)
    if yes:
        resuming.leave_unattended(actor, round_id)
    return following.go_on(actor, round_id, as_json, detach=detach, ask=not yes)


def retry(
    task: Task,
    guidance: Annotated[str | None, Option("--guidance", metavar="TEXT", help="What to do differently.")] = None,
    round: InRound = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> int:
    """Give a blocked task another try."""
    from handrail.cli import following
    from handrail.team import tasks

    actor, round_id = home.under_way(round)
    tasks.retry(actor, round_id, task, guidance)
    return following.follow_if_alone(actor, round_id, as_json, detach=detach)


def skip(
    task: Task,
    reason: Annotated[str | None, Option("--reason", metavar="TEXT", help="For the report.")] = None,
    round: InRound = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> int:
    """Leave out a task and those that depend on it."""
    from handrail.cli import following
    from handrail.team import tasks

    actor, round_id = home.under_way(round)
    tasks.skip(actor, round_id, task, reason)
    return following.follow_if_alone(actor, round_id, as_json, detach=detach)


def waive(
    finding: Annotated[str, Argument(metavar="FINDING", help="The id that SecOps showed.")],
    undo: Annotated[bool, Option("--undo", help="Withdraw the waiver.")] = False,
    round: InRound = None,
    as_json: AsJson = False,
) -> None:
    """Stop SecOps objecting to one finding in a round's project."""
    from handrail.team import lookups, waivers

    actor, round_id = home.unfinished(round)
    row = lookups.round(actor, round_id)
    shown = {"project_id": row.project_id, "finding_id": finding}
    if undo:
        waivers.withdraw(actor, row.project_id, finding)
        show(shown, f"SecOps objects to finding {finding} again, in commits that it has not yet judged.", as_json)
        return
    waivers.waive(actor, row.project_id, finding)
    keys = waivers.blocked_by(actor, round_id, finding)
    steps = {"open": [f"retry {key} --round {round_id}" for key in keys], "failed": [f"resume {round_id}"]}
    lines = [f"Finding {finding} is waived.", *(f"To go on: handrail {step}" for step in steps.get(row.state, ()))]
    show(shown, "\n".join(lines), as_json)


def parallelize(
    agents: Annotated[int, Argument(metavar="N", min=1, max=1000, help="Developers at once.")],
    for_good: Annotated[bool, Option("--for-good", help="Raise the project's limit, not only this round's.")] = False,
    round: InRound = None,
    as_json: AsJson = False,
) -> None:
    """Propose letting more developers work at once."""
    from handrail.team import execution, lookups

    actor, round_id = home.under_way(round)
    propose = execution.raise_max_parallel if for_good else execution.parallelize
    action = propose(actor, lookups.round(actor, round_id).project_id, agents)
    then = f"To confirm: handrail approve {action.id}" if action.status == "pending" else action.reason
    shown = {name: getattr(action, name) for name in ("id", "type", "status", "summary", "payload", "round_id")}
    show(shown, f"{action.summary}. {then}", as_json)
