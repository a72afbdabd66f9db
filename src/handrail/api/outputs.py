"""What answers carry."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from handrail.rules.actors import Rank
from handrail.rules.errors import Origin
from handrail.rules.offers import Outcome
from handrail.rules.policy import Pace, Rule

T = TypeVar("T")


class Output(BaseModel):
    model_config = ConfigDict(extra="allow")


class Page(BaseModel, Generic[T]):
    """Oldest first. Fewer items than `limit` means that there are no more."""

    items: list[T]


class Stored(Output):
    id: str
    at: str = Field(description="When it was made: ISO 8601, in UTC.")


class InProject(Stored):
    project_id: str
    round_id: str | None


class Health(Output):
    status: Literal["ok"]


class User(Stored):
    name: str
    admin: bool


class UserWithToken(User):
    token: str = Field(description="Shown only this once.")


class Token(Stored):
    user_id: str
    kind: Literal["api", "link", "browser"]
    parent: str | None = Field(description="The token that a browser signed in with.")
    expires: str | None


class TokenWithSecret(Token):
    token: str = Field(description="Shown only this once.")


class Member(Output):
    id: str = Field(description="The user's id.")
    name: str
    role: Rank


class Membership(Output):
    user_id: str
    role: Rank


class Role(Output):
    name: str
    kind: Literal["solo", "lead", "subagent", "gate", "observer"]
    addressable: bool
    job: str


class Project(Stored):
    name: str
    pace: Pace
    repository: str | None = Field(description="Where the repository is, or is to be born.")
    provision_error: str | None
    base_branch: str | None
    max_parallel: int
    budget_usd: float
    token_budget: int | None
    model: str | None
    test_command: str | None
    setup_command: str | None
    waived: list[str]
    latest_session_id: str | None = Field(description="Never the system session.")
    role: Rank = Field(description="The caller's.")


class Rules(Output):
    rules: list[Rule]


class Repository(Output):
    at: str
    project_id: str
    location: str
    origin: Literal["created", "adopted"]


class Readiness(Output):
    """If not ready, `code`, `detail` and `reason` are those of the refusal that activating would meet."""

    ready: bool
    code: str | None
    detail: str | None
    reason: str | None
    session_id: str | None = Field(description="The open execution session.")


class Activation(Output):
    session_id: str


class Artifact(InProject):
    kind: str
    author: str
    content: dict[str, Any]


class Patch(Stored):
    project_id: str
    agent: str
    text: str
    diff: str
    reverted: bool


class Usage(Output):
    calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost_usd: float | None = Field(description="Null when a model has no known price.")


class AgentUsage(Usage):
    agent: str


class InboxItem(InProject):
    """Also holds the fields of its kind, such as an action's `payload` or a question's `text` and `options`."""

    session_id: str | None
    kind: Literal["handoff", "action", "question"]
    type: str
    summary: str
    agent: str | None
    role: Rank = Field(description="The least that can decide it.")


class TaskSummary(Output):
    key: str
    kind: str
    title: str
    module: str
    status: Literal["queued", "working", "in_review", "merged", "blocked", "skipped"]
    corrections: int
    reason: str | None
    criteria: list[str]
    after: list[str]
    began: str | None
    ended: str | None


class Verdict(Output):
    agent: str
    verdict: Literal["approve", "request_changes"]
    summary: str
    findings: list[str]


class Submission(Stored):
    agent_id: str
    status: Literal["checking", "in_review", "queued", "merged", "returned", "dropped"]
    summary: str
    proofs: list[dict[str, Any]]
    start: str | None
    commit: str | None
    gates: dict[str, Any] = Field(description="The results of the gates that have run.")
    verdicts: list[Verdict]
    outcome: str | None = Field(description="The objection that went back to the developer.")


class Task(TaskSummary, InProject):
    description: str
    guidance: list[str]
    submissions: list[Submission]


class Criterion(Output):
    id: str
    text: str
    status: Literal["open", "proven", "unproven"]


class Round(Stored):
    project_id: str
    kind: Literal["build", "fix"]
    title: str
    status: Literal["running", "waiting", "over_budget", "delivered", "merged", "failed", "cancelled"]
    reason: str | None
    unattended: bool
    repository: str | None
    base_branch: str | None
    branch: str | None = Field(description="Its name, which is chosen before the branch is in the repository.")
    commit: str | None = Field(description="The head of the round's work.")
    pushed: str | None = Field(description="Where handrail last put the branch in the repository. Null before that.")
    pull_request: str | None
    tasks: list[TaskSummary]
    criteria: list[Criterion]
    waiting: list[InboxItem]
    usage: Usage
    budget_usd: float


class Report(Output):
    markdown: str


class Diff(Output):
    diff: str


class Recipient(Output):
    to: str


class Session(InProject):
    kind: Literal["chat", "execution", "system"]
    status: Literal["open", "closed"]
    seq: int = Field(description="That of its newest event.")


class Actor(BaseModel):
    kind: Literal["user", "agent", "system"]
    id: str


class Event(BaseModel):
    session_id: str
    seq: int
    type: str
    at: str
    actor: Actor
    payload: dict[str, Any]
    hash: str


class Agent(InProject):
    session_id: str
    agent: str
    task: str | None
    active: bool
    status: Literal["working", "idle", "awaiting_approval", "awaiting_answer"]
    waits_on: str | None = Field(description="The id of what its turn is suspended on.")


class Call(Output):
    id: str
    name: str
    arguments: str = Field(description="As the model wrote them, which need not be valid JSON.")


class Message(Output):
    id: str
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: list[Call]
    call_id: str | None


class Handoff(InProject):
    session_id: str
    from_agent: str
    to_agent: str
    artifact_id: str | None
    note: str | None
    status: Literal["offered", "accepted", "rejected", "superseded", "completed"]
    reason: str | None
    replaced_by: str | None


class Offered(Output):
    outcome: Outcome
    handoff: Handoff


class Milestone(Output):
    outcome: Literal["created", "already_offered"]
    offered: list[str]
    already_served: dict[str, Literal["offered", "active"]]


class Action(InProject):
    session_id: str
    type: str
    status: Literal["pending", "approved", "auto_approved", "denied", "cancelled", "executed", "failed"]
    agent: str | None
    summary: str
    payload: dict[str, Any]
    decided_by: str | None
    reason: str | None
    role: Rank = Field(description="The least that can decide it.")
    ceiling: bool


class Question(InProject):
    session_id: str | None
    type: str
    status: Literal["open", "answered", "withdrawn"]
    agent: str | None
    task: str | None
    text: str
    options: list[str]
    origin: Origin | None
    answer: str | None
