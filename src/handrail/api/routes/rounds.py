"""Rounds and their tasks."""

from handrail.api import inputs, outputs
from handrail.api.auth import Caller, guarded_router
from handrail.api.inputs import DEFAULT_LIMIT, After, Limit
from handrail.api.outputs import Page
from handrail.api.problems import refusals
from handrail.rules.artifacts import Story
from handrail.rules.messages import Json
from handrail.team import conversation, listings, outcome, resuming, retro, rounds, starting, tasks, views

router = guarded_router("rounds")


@router.get("/projects/{project_id}/rounds", response_model=Page[outputs.Round])
def list_rounds(actor: Caller, project_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """Ended ones included."""
    return {"items": listings.rounds(actor, project_id, after, limit)}


@router.post(
    "/projects/{project_id}/rounds",
    status_code=201,
    response_model=outputs.Round,
    responses=refusals("ceiling", "round_open", "no_repository", "agent_already_active", "setup_required", "failed"),
)
def start_round(actor: Caller, project_id: str, body: inputs.NewRound) -> Json:
    """Answers at once, and the work goes on in a worker."""
    options = starting.Options(**body.model_dump(exclude={"request"}))
    return views.round(actor, starting.start(actor, project_id, body.request, options).id)


@router.get("/rounds/{round_id}", response_model=outputs.Round)
def get_round(actor: Caller, round_id: str) -> Json:
    """The same value as `handrail status --json`."""
    outcome.glance(actor, round_id)
    return views.round(actor, round_id)


@router.post(
    "/rounds/{round_id}/resume",
    response_model=outputs.Round,
    responses=refusals("round_ended", "round_open", "setup_required"),
)
def resume_round(actor: Caller, round_id: str, body: inputs.Resumption = inputs.Resumption()) -> Json:
    """Tries again whatever has stopped. Takes a developer; with a new setting or for a failed round, a maintainer."""
    resuming.resume(actor, round_id, **body.model_dump())
    return views.round(actor, round_id)


@router.post("/rounds/{round_id}/cancel", response_model=outputs.Round, responses=refusals("round_ended"))
def cancel_round(actor: Caller, round_id: str) -> Json:
    """Takes a maintainer. A developer may cancel their own round before execution starts."""
    rounds.cancel(actor, round_id)
    return views.round(actor, round_id)


@router.post(
    "/rounds/{round_id}/revise",
    response_model=outputs.Round,
    responses=refusals("not_delivered", "nothing_to_revise", "failed"),
)
def revise_round(actor: Caller, round_id: str, body: inputs.Revision = inputs.Revision()) -> Json:
    """Adds a task to a delivery, on the same branch. Takes a maintainer."""
    resuming.revise(actor, round_id, body.request)
    return views.round(actor, round_id)


@router.post(
    "/rounds/{round_id}/messages",
    status_code=202,
    response_model=outputs.Recipient,
    responses=refusals("agent_not_active", "round_ended", "session_closed"),
)
def steer_round(actor: Caller, round_id: str, body: inputs.Steering) -> Json:
    """As `handrail say`. Takes a developer."""
    return {"to": conversation.say(actor, round_id, body.text, body.to)}


@router.post(
    "/rounds/{round_id}/retro", status_code=202, response_model=outputs.Agent, responses=refusals("turn_in_progress")
)
def start_retro(actor: Caller, round_id: str) -> Json:
    """Starts the psychologist, whom anamnesis follows. Takes a maintainer."""
    return listings.agent(actor, retro.start(actor, round_id).id)


@router.get("/rounds/{round_id}/report", response_model=outputs.Report, responses=refusals("failed"))
def get_report(actor: Caller, round_id: str) -> Json:
    """Each criterion with its proof, the verdicts, the assumptions and the cost."""
    from handrail.delivery import report

    return {"markdown": report.markdown(actor, round_id)}


@router.get("/rounds/{round_id}/diff", response_model=outputs.Diff, responses=refusals("failed"))
def get_diff(actor: Caller, round_id: str, task: str | None = None) -> Json:
    """What the delivery changes, or with a task's key what that task does."""
    from handrail.delivery import report

    return {"diff": report.diff(actor, round_id, task)}


@router.get("/rounds/{round_id}/stories", response_model=Page[Story])
def list_stories(actor: Caller, round_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """Those that execution works from, or before it the newest. `after` is a story's key."""
    return {"items": listings.page_of(listings.stories(actor, round_id), "key", after, limit)}


@router.get("/rounds/{round_id}/usage", response_model=Page[outputs.AgentUsage])
def get_round_usage(actor: Caller, round_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """By agent. `after` is an agent's name."""
    return {"items": listings.page_of(listings.round_usage(actor, round_id), "agent", after, limit)}


@router.get("/rounds/{round_id}/tasks", response_model=Page[outputs.Task])
def list_tasks(actor: Caller, round_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """Each with its submissions, their gate results and their verdicts."""
    return {"items": listings.tasks(actor, round_id, after, limit)}


@router.get("/rounds/{round_id}/tasks/{key:path}", response_model=outputs.Task)
def get_task(actor: Caller, round_id: str, key: str) -> Json:
    """By its key, such as T1."""
    return listings.task(actor, round_id, key)


@router.post(
    "/rounds/{round_id}/tasks/{key:path}/retry",
    response_model=outputs.Task,
    responses=refusals("task_not_blocked", "round_ended"),
)
def retry_task(actor: Caller, round_id: str, key: str, body: inputs.Guidance = inputs.Guidance()) -> Json:
    """Gives a blocked task another try. Takes a developer."""
    tasks.retry(actor, round_id, key, body.guidance)
    return listings.task(actor, round_id, key)


@router.post(
    "/rounds/{round_id}/tasks/{key:path}/skip",
    response_model=outputs.Task,
    responses=refusals("task_settled", "round_ended"),
)
def skip_task(actor: Caller, round_id: str, key: str, body: inputs.Reason = inputs.Reason()) -> Json:
    """Leaves out the task and all that depend on it. Takes a maintainer."""
    tasks.skip(actor, round_id, key, body.reason)
    return listings.task(actor, round_id, key)
