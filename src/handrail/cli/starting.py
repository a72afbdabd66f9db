"""The commands that start a round."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from handrail import runtime
from handrail.cli import home, serving, startup
from handrail.cli import request as requests
from handrail.cli.options import AsJson, Model, Setup, Test, Yes
from handrail.cli.output import note
from handrail.rules.roster import first_agent

Request = Annotated[str, Argument(metavar="REQUEST", help="Text, @FILE, - for standard input, or an issue's URL.")]
Repo = Annotated[
    str | None,
    Option("--repo", metavar="PATH|URL", help="Default: the issue's repository, else the one around this folder."),
]
Base = Annotated[str | None, Option("--base", metavar="BRANCH", help="Default: the branch that is checked out.")]
Pace = Annotated[
    Literal["guided", "checkpoints"] | None,
    Option("--pace", help="Decide every step, or only the brief, the plan and the merge (the default)."),
]
Parallel = Annotated[int | None, Option("--max-parallel", metavar="N", help="Developers at once. Default: 2.")]
Budget = Annotated[float | None, Option("--budget", metavar="USD", help="The most to spend. Default: 20.")]
Tokens = Annotated[int | None, Option("--token-budget", metavar="N", help="The most tokens to use.")]
Publish = Annotated[bool, Option("--publish", help="Also push the delivery to origin and open its pull request.")]
Allow = Annotated[list[str] | None, Option("--allow", metavar="ACTION", help="Allow this action in this round.")]
Serve = Annotated[bool, Option("--serve", help="Show it in the page, and take the decisions there.")]

_RECORDED = (
    "This demo replays recorded replies, which were model-played: no model is called and nothing is paid.\n"
    "All else is real: git, the sandbox, the tests and the gates run on this machine."
)


def _command(kind: Literal["build", "fix"], name: str, summary: str) -> Any:
    def command(
        request: Request,
        repo: Repo = None,
        base: Base = None,
        test: Test = None,
        setup: Setup = None,
        pace: Pace = None,
        max_parallel: Parallel = None,
        budget: Budget = None,
        token_budget: Tokens = None,
        model: Model = None,
        publish: Publish = False,
        allow: Allow = None,
        yes: Yes = False,
        as_json: AsJson = False,
    ) -> int:
        return _start(
            repo,
            requests.read("request", request),
            as_json,
            kind=kind,
            unattended=yes,
            base_branch=base,
            test_command=test,
            setup_command=setup,
            pace=pace,
            max_parallel=max_parallel,
            budget_usd=budget,
            token_budget=token_budget,
            model=model,
            publish=publish,
            allow=tuple(allow or ()),
        )

    command.__name__, command.__doc__ = name, summary
    return command


run = _command("build", "run", "Take a request through the whole team to a branch.")
fix = _command("fix", "fix", "Make one change to a repository, with no planning.")


def demo(yes: Yes = False, serve: Serve = False, as_json: AsJson = False) -> int:
    """Replay a recorded round in a new folder. Needs no key."""
    from handrail.cli.following import can_ask
    from handrail.models import replay
    from handrail.team import starting

    folder = starting.unused_folder(Path.cwd(), "handrail-demo")
    note(_RECORDED)
    if serve:
        serving.run_server("127.0.0.1", 0, begin=lambda: _begin_demo(str(folder), replay.request(), yes))
        return 0
    return _start(str(folder), replay.request(), as_json, model="replay:demo", unattended=yes or not can_ask())


def _begin_demo(folder: str, request: str, unattended: bool) -> str:
    from handrail.team import starting, users

    options = starting.Options(model="replay:demo", unattended=unattended)
    return f"/rounds/{starting.start_at(users.administrator(), folder, request, options).id}/conversation"


def _start(repo: str | None, request: str, as_json: bool, **settings: Any) -> int:
    with runtime.loading():
        from handrail.cli.following import follow
        from handrail.team import starting, users, views
        from handrail.workspace import sandbox

    options = starting.Options(**settings)
    startup.warm(first_agent(options.kind), options.model)
    surveyed = starting.survey(repo, request, options) if home.is_new() else None
    sandbox.kind()
    actor = users.administrator()
    round = starting.start_at(actor, repo, request, options, surveyed)

    def introduce() -> None:
        place = views.round(actor, round.id)["repository"]
        note(f"Round {round.id} in {place}")
        _say_what_is_left_out(starting.worktree(repo, place), round.base_branch)

    return follow(actor, round.id, as_json, ask=not options.unattended, introduce=introduce)


def _say_what_is_left_out(place: str, base_branch: str | None) -> None:
    from handrail.workspace import git

    if git.is_url(place) or git.locate(Path(place)) is None:
        return
    if base_branch is None:
        note("HEAD is detached, so work starts from the commit that is checked out. --base names a branch instead.")
    if left_out := git.Source(place).left_out():
        note(left_out)
