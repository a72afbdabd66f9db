"""`handrail eval`: measuring a model on tasks with hidden tests."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from handrail import runtime
from handrail.cli.options import AsJson, Model
from handrail.cli.output import note, show
from handrail.rules.messages import Json

if TYPE_CHECKING:
    from handrail.evaluation.scores import Attempt
    from handrail.evaluation.tasks import Task

Folder = Annotated[Path, Argument(metavar="FOLDER", help="A folder of tasks, or one task.")]
Kind = Annotated[Literal["run", "fix"] | None, Option("--kind", help="Default: each kind that a task names.")]
Names = Annotated[list[str] | None, Option("--task", metavar="NAME", help="Only this task. May be repeated.")]
Budget = Annotated[float | None, Option("--budget", metavar="USD", help="The most for each attempt. Default: 20.")]
Tokens = Annotated[int | None, Option("--token-budget", metavar="N", help="The most tokens for each attempt.")]
Keep = Annotated[Path | None, Option("--keep", metavar="FOLDER", help="Leave each attempt's home and repository here.")]
Check = Annotated[bool, Option("--check", help="Call no model: see each task fail, then pass with its solution.")]

_HEADINGS = ("Task", "Kind", "Outcome", "Calls", "Tokens in", "Tokens out", "Cost", "Time")


def eval(
    folder: Folder,
    model: Model = None,
    kind: Kind = None,
    names: Names = None,
    budget: Budget = None,
    token_budget: Tokens = None,
    keep: Keep = None,
    check: Check = False,
    as_json: AsJson = False,
) -> int:
    """Measure a model on tasks with hidden tests."""
    with runtime.loading():
        from handrail.evaluation import attempts, tasks
        from handrail.team.starting import Options

    chosen = tasks.load(folder, names or (), kind)
    if check:
        return _check(chosen, as_json)
    options = Options(model=model, budget_usd=budget, token_budget=token_budget)
    planned, done = sum(len(task.kinds) for task in chosen), list["Attempt"]()
    try:
        for attempt in attempts.attempt_all(chosen, options, keep):
            done.append(attempt)
            note(f"[{len(done)}/{planned}] {attempt.task}, {attempt.kind}: {_words(attempt.outcome)}")
    finally:
        # What has been paid for is reported, also after an interrupt or a refused key.
        if done:
            _report(done, planned, as_json)
    return int(any(attempt.outcome != "solved" for attempt in done))


def _check(chosen: Sequence["Task"], as_json: bool) -> int:
    from handrail.evaluation.examiner import examining

    flaws: dict[str, str | None] = {}
    for task in chosen:
        with examining(task) as examiner:
            flaws[task.name] = examiner.flaw()
    items = [{"task": name, "sound": flaw is None, "reason": flaw} for name, flaw in flaws.items()]
    lines = [f"{name}: {flaw or 'fails at its start, and passes with its solution'}" for name, flaw in flaws.items()]
    show({"tasks": items}, "\n".join(lines), as_json)
    return int(any(flaws.values()))


def _report(done: Sequence["Attempt"], planned: int, as_json: bool) -> None:
    from handrail.evaluation import scores

    listed, totals = [asdict(attempt) for attempt in done], scores.totals(done)
    rows = [_row(one["task"], one["kind"], _words(one["outcome"]), one) for one in listed]
    rows += [
        _row("All", kind, f"{total['solved']} of {total['attempts']} solved", total) for kind, total in totals.items()
    ]
    reasons = [f"{one.task}, {one.kind}:\n{indent(one.reason, '  ')}" for one in done if one.reason]
    counts = [
        f"{kind}: " + ", ".join(f"{total[outcome]} {_words(outcome)}" for outcome in scores.OUTCOMES)
        for kind, total in totals.items()
    ]
    text = "\n\n".join([*reasons, _table([_HEADINGS, *rows]), "\n".join(counts)])
    show({"planned": planned, "attempts": listed, "totals": totals}, text, as_json)


def _row(task: str, kind: str, outcome: str, spent: Json) -> tuple[str, ...]:
    counts = (f"{spent[name]:,}" for name in ("calls", "input_tokens", "output_tokens"))
    cost = "unknown" if spent["cost_usd"] is None else f"${spent['cost_usd']:.3f}"
    return task, kind, outcome, *counts, cost, f"{spent['seconds']:.0f} s"


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(widths[n]) if n < 3 else cell.rjust(widths[n]) for n, cell in enumerate(row))
        for row in rows
    )


def _words(outcome: str) -> str:
    return outcome.replace("_", " ")
