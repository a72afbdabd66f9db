"""Sessions, their events and their agents."""

from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.responses import StreamingResponse

from handrail.api import inputs, outputs
from handrail.api.auth import Caller, guarded_router, secret_of
from handrail.api.inputs import DEFAULT_LIMIT, MAX_POSITION, After, Limit, Position
from handrail.api.outputs import Page
from handrail.api.problems import refusals
from handrail.api.stream import Reader
from handrail.rules.messages import Json
from handrail.team import architecture, conversation, handoffs, listings, rounds, sessions

router = guarded_router("sessions")


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/projects/{project_id}/sessions", response_model=Page[outputs.Session])
def list_sessions(
    actor: Caller, project_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT, round_id: str | None = None
) -> Json:
    """The system session comes first."""
    return {"items": listings.sessions(actor, project_id, after, limit, round_id)}


@router.post("/projects/{project_id}/sessions", status_code=201, response_model=outputs.Session)
def open_session(actor: Caller, project_id: str) -> Json:
    """Opens a chat session in the open build round, or in a new one. Takes a developer."""
    return listings.session(actor, rounds.open_chat(actor, project_id).id)


@router.get("/sessions/{session_id}", response_model=outputs.Session)
def get_session(actor: Caller, session_id: str) -> Json:
    """With the `seq` of its newest event."""
    return listings.session(actor, session_id)


@router.post("/sessions/{session_id}/close", response_model=outputs.Session, responses=refusals("session_closed"))
def close_session(actor: Caller, session_id: str) -> Json:
    """Ends its turns and cancels their pending actions. Takes a developer, and for execution a maintainer."""
    return listings.session(actor, sessions.close(actor, session_id).id)


@router.get("/sessions/{session_id}/events", response_model=Page[outputs.Event])
def list_events(actor: Caller, session_id: str, after: Position = 0, limit: Limit = DEFAULT_LIMIT) -> Json:
    """`after` is a `seq`."""
    return {"items": listings.events(actor, session_id, after, limit)}


@router.get("/sessions/{session_id}/stream", response_class=EventStream)
def stream_events(
    request: Request,
    actor: Caller,
    secret: Annotated[str | None, Depends(secret_of)],
    session_id: str,
    after: Position = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_POSITION, description="Replaces `after`.")] = None,
) -> EventStream:
    """The same events as server-sent events, each with its `seq` as the id, and then new ones as they happen.

    Model text in flight comes as events named `draft`, with no id. Their payload is `agent`, `agent_id`, `task`,
    `offset` and `text`; offset 0 begins a reply. The stream ends when the token or the membership is revoked.
    """
    listings.session(actor, session_id)
    reader = Reader(secret, session_id, after if last_event_id is None else last_event_id)
    return EventStream(request.app.state.watcher.follow(reader), headers={"X-Accel-Buffering": "no"})


@router.get("/sessions/{session_id}/agents", response_model=Page[outputs.Agent])
def list_agents(actor: Caller, session_id: str, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Json:
    """All that were brought into the session, subagents included."""
    return {"items": listings.agents(actor, session_id, after, limit)}


@router.get("/agents/{agent_id}/transcript", response_model=Page[outputs.Message])
def get_transcript(actor: Caller, agent_id: str, after: Position = 0, limit: Limit = DEFAULT_LIMIT) -> Json:
    """What one agent of a session read and wrote. `agent_id` is its `id` there."""
    return {"items": listings.transcript(actor, agent_id, after, limit)}


@router.post(
    "/sessions/{session_id}/agents/{agent:path}/activate",
    response_model=outputs.Agent,
    responses=refusals("agent_not_addressable", "handoff_required", "agent_already_active", "session_closed"),
)
def activate_agent(actor: Caller, session_id: str, agent: str) -> Json:
    """Only `creative` needs no accepted handoff. It then waits for a message. Takes a developer."""
    return listings.agent(actor, handoffs.activate(actor, session_id, agent).id)


@router.post(
    "/sessions/{session_id}/agents/{agent:path}/messages",
    status_code=202,
    response_model=outputs.Recipient,
    responses=refusals("agent_not_active", "session_closed"),
)
def send_message(actor: Caller, session_id: str, agent: str, body: inputs.Text) -> Json:
    """`agent` is a name, an id or a task's key. A message is never an approval. Takes a developer."""
    conversation.send(actor, session_id, agent, body.text)
    return {"to": agent}


@router.post(
    "/sessions/{session_id}/agents/{agent:path}/cancel",
    status_code=202,
    response_model=outputs.Recipient,
    responses=refusals("agent_not_active", "session_closed"),
)
def cancel_turn(actor: Caller, session_id: str, agent: str) -> Json:
    """Ends the agent's turn and its processes. The next message starts a new one. Takes a developer."""
    conversation.stop(actor, session_id, agent)
    return {"to": agent}


@router.post(
    "/sessions/{session_id}/architecture-ready",
    response_model=outputs.Milestone,
    responses=refusals("no_module_map", "turn_in_progress", "session_closed"),
)
def confirm_architecture(actor: Caller, session_id: str) -> Json:
    """Offers the module map to `infra` and `dev-lead`, unless they have an offer or are active. Takes a developer."""
    return architecture.confirm(actor, session_id)
