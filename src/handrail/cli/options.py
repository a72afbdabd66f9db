"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

AsJson = Annotated[bool, Option("--json", help="Print one JSON value. Progress goes to standard error.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Unattended: approve the brief and the plan, never the merge.")]
Detach = Annotated[bool, Option("--detach", help="Only record it, and do not follow the round.")]

Round = Annotated[str | None, Argument(metavar="[ROUND]", help="Default: the newest round.")]
Unfinished = Annotated[str | None, Argument(metavar="[ROUND]", help="Default: the newest unfinished round.")]
InRound = Annotated[str | None, Option("--round", metavar="ROUND", help="Default: the newest unfinished round.")]

Test = Annotated[str | None, Option("--test", metavar="CMD", help="The command that runs the tests.")]
Setup = Annotated[str | None, Option("--setup", metavar="CMD", help="The command that prepares a checkout.")]
Model = Annotated[str | None, Option("--model", metavar="PROVIDER:MODEL", help="Default: HANDRAIL_MODEL.")]
