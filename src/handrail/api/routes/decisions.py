"""What waits for a person: handoffs, actions and questions."""

from handrail.api import inputs, outputs
from handrail.api.auth import Caller, guarded_router
from handrail.api.inputs import DEFAULT_LIMIT, After, Limit
from handrail.api.outputs import Page
from handrail.api.problems import refusals
from handrail.rules.messages import Json
from handrail.team import decisions, handoffs, inbox, listings

router = guarded_router("decisions")

_NOT_OFFERED = refusals("handoff_not_offered", "session_closed")


@router.get("/inbox", response_model=Page[outputs.InboxItem])
def get_inbox(actor: Caller, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """What the caller can decide, across projects."""
    return {"items": inbox.for_user(actor, after, limit)}


@router.post(
    "/sessions/{session_id}/handoffs",
    response_model=outputs.Offered,
    responses=refusals("agent_not_addressable", "agent_already_active", "session_closed"),
)
def offer_handoff(actor: Caller, session_id: str, body: inputs.NewHandoff) -> Json:
    """A project has at most one pending offer for each recipient. Takes a developer."""
    offered = handoffs.offer(actor, session_id, body.to_agent, body.artifact_id, body.note)
    return {"outcome": offered.outcome, "handoff": listings.handoff(actor, offered.handoff.id)}


@router.get("/projects/{project_id}/handoffs", response_model=Page[outputs.Handoff])
def list_handoffs(
    actor: Caller, project_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT, status: str | None = None
) -> Json:
    """Of all its sessions."""
    return {"items": listings.handoffs(actor, project_id, after, limit, status=status)}


@router.post("/handoffs/{handoff_id}/accept", response_model=outputs.Handoff, responses=_NOT_OFFERED)
def accept_handoff(actor: Caller, handoff_id: str) -> Json:
    """Activates the recipient and starts its first turn. Takes a developer."""
    return listings.handoff(actor, handoffs.accept(actor, handoff_id).id)


@router.post("/handoffs/{handoff_id}/reject", response_model=outputs.Handoff, responses=_NOT_OFFERED)
def reject_handoff(actor: Caller, handoff_id: str, body: inputs.Reason = inputs.Reason()) -> Json:
    """A reason goes to the agent whose work was offered. Takes a developer."""
    inbox.deny(actor, listings.handoff(actor, handoff_id)["id"], body.reason)
    return listings.handoff(actor, handoff_id)


@router.get("/projects/{project_id}/actions", response_model=Page[outputs.Action])
def list_actions(
    actor: Caller, project_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT, status: str | None = None
) -> Json:
    """Decided ones included."""
    return {"items": listings.actions(actor, project_id, after, limit, status=status)}


@router.get("/actions/{action_id}", response_model=outputs.Action)
def get_action(actor: Caller, action_id: str) -> Json:
    """An approval covers exactly this payload."""
    return listings.action(actor, action_id)


@router.post(
    "/actions/{action_id}/approve", response_model=outputs.Action, responses=refusals("already_decided", "ceiling")
)
def approve_action(actor: Caller, action_id: str, body: inputs.Approval = inputs.Approval()) -> Json:
    """The first decision wins. Takes the action's `role`; `always` takes a maintainer, and no ceiling has it."""
    decisions.approve(actor, action_id, body.reason, always=body.always)
    return listings.action(actor, action_id)


@router.post("/actions/{action_id}/deny", response_model=outputs.Action, responses=refusals("already_decided"))
def deny_action(actor: Caller, action_id: str, body: inputs.Reason = inputs.Reason()) -> Json:
    """The agent reads the reason. For a merge, a reason becomes a new task and no reason ends the round."""
    decisions.deny(actor, action_id, body.reason)
    return listings.action(actor, action_id)


@router.post("/questions/{question_id}/answer", response_model=outputs.Question, responses=refusals("already_decided"))
def answer_question(actor: Caller, question_id: str, body: inputs.Text) -> Json:
    """For a blocked task, the answer is guidance for another try. Takes a developer."""
    inbox.answer(actor, listings.question(actor, question_id)["id"], body.text)
    return listings.question(actor, question_id)


@router.post(
    "/questions/{question_id}/approve",
    response_model=outputs.Question,
    responses=refusals("already_decided", "no_module_map", "no_repository", "plan_pending", "plan_denied"),
)
def approve_question(actor: Caller, question_id: str) -> Json:
    """Takes the step that the question suggests, or tries again what has stopped. Takes a developer."""
    inbox.approve(actor, listings.question(actor, question_id)["id"])
    return listings.question(actor, question_id)


@router.post("/questions/{question_id}/deny", response_model=outputs.Question, responses=refusals("already_decided"))
def deny_question(actor: Caller, question_id: str, body: inputs.Reason = inputs.Reason()) -> Json:
    """Declines to answer, which takes a developer, or skips a blocked task, which takes a maintainer."""
    inbox.deny(actor, listings.question(actor, question_id)["id"], body.reason)
    return listings.question(actor, question_id)
