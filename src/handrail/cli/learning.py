"""The retrospective, and the standing instructions that come of it."""

from textwrap import indent
from typing import Annotated

from typer import Option

from handrail.cli import home
from handrail.cli.options import AsJson, Round
from handrail.cli.output import complain, show


def retro(round: Round = None, as_json: AsJson = False) -> int:
    """Diagnose a round, and propose better instructions."""
    from handrail import models
    from handrail.cli import following, summary
    from handrail.team import lookups, retro, views

    actor, round_id = home.newest(round)
    models.check(models.choose("psychologist", lookups.round(actor, round_id).model))
    observer = retro.start(actor, round_id)
    following.work(actor, round_id, ask=False)
    found = lookups.newest_artifact(actor, round_id, "diagnosis")
    diagnosis = found.content if found and found.at >= observer.at else None
    items = views.round(actor, round_id)["waiting"]
    waiting = [item for item in items if item["at"] >= observer.at or item["type"] == "spend"]
    blocks = [summary.of_diagnosis(diagnosis) if diagnosis else "There is no diagnosis."]
    blocks += [summary.of_item(actor, item) for item in waiting] or ["No change to the instructions is proposed."]
    show({"round_id": round_id, "diagnosis": diagnosis, "waiting": waiting}, "\n\n".join(blocks), as_json)
    kinds = {item["type"]: item for item in waiting}
    if "setup" in kinds:
        complain(kinds["setup"]["text"])
        return 2
    return 4 if "spend" in kinds else 0 if diagnosis and "stopped" not in kinds else 1


def instructions(
    revert: Annotated[str | None, Option("--revert", metavar="ID", help="Take this one back.")] = None,
    as_json: AsJson = False,
) -> None:
    """List agents' standing instructions, or revert one."""
    from handrail.team import lookups, retro, users

    actor = users.administrator() if revert is None else home.actor()
    if revert is not None:
        retro.revert(actor, revert)
    items = lookups.standing_instructions(actor)
    blocks = [
        f"{item['id']}  {item['agent']} in {item['project']}{' (reverted)' * item['reverted']}\n"
        + indent(item["text"], "  ")
        for item in items
    ]
    none = "No agent has standing instructions. `handrail retro` proposes them."
    show({"items": items}, "\n\n".join(blocks) or none, as_json)
