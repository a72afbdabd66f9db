"""What requests may carry."""

from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, StringConstraints, field_validator

from handrail.rules.actors import Rank
from handrail.rules.artifacts import ModuleMap
from handrail.rules.policy import Effect, Pace
from handrail.store.encoding import storable


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it cannot hold a NUL character")
    return text


def _line(most: int) -> tuple[Any, ...]:
    return StringConstraints(strip_whitespace=True, min_length=1, max_length=most), AfterValidator(_without_nul)


Name = Annotated[str, *_line(200)]
Line = Annotated[str, *_line(4096)]
Command = Annotated[str, *_line(20_000)]
Prose = Annotated[str, AfterValidator(storable), Field(description="Up to 1 MB.")]
Agents = Annotated[int, Field(strict=True, ge=1, le=1000)]
Dollars = Annotated[float, Field(strict=True, gt=0, le=1e9, allow_inf_nan=False)]
Tokens = Annotated[int, Field(strict=True, ge=1, le=10**14)]

MAX_POSITION = 2**53
DEFAULT_LIMIT = 100
After = Annotated[str | None, Query(description="The id of the last item that you have.")]
Position = Annotated[int, Query(ge=0, le=MAX_POSITION, description="The number of the last item that you have.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class NewUser(Input):
    name: Name


class NewToken(Input):
    user_id: str | None = Field(
        default=None, description="By default the caller. Only the administrator names another."
    )


class NewMembership(Input):
    role: Rank


class Settings(Input):
    pace: Pace | None = None
    base_branch: Name | None = None
    max_parallel: Agents | None = None
    budget_usd: Dollars | None = None
    token_budget: Tokens | None = None
    test_command: Command | None = None
    setup_command: Command | None = None
    model: Name | None = None


class NewProject(Settings):
    name: Name
    repository: Line | None = Field(
        default=None, description="A path on the server, or a URL. By default in the home folder."
    )


class ProjectChange(Settings):
    """Only the fields that are sent change. Null clears a branch, a command or the token budget."""

    name: Name | None = None

    @field_validator("name", "pace", "max_parallel", "budget_usd")
    @classmethod
    def _stays_set(cls, value: object) -> object:
        if value is None:
            raise ValueError("a project always has one, so it cannot be null")
        return value


class NewRule(Input):
    action: Name = Field(description="An action's type, or `*`.", examples=["run_command"])
    effect: Effect
    agent: Name | None = Field(default=None, description="A glob for the agent's name.")
    match: Command | None = Field(default=None, description="A glob for each command, or for another action's summary.")


class Policy(Input):
    rules: list[NewRule] = Field(max_length=1000)


class NewModuleMap(ModuleMap):
    model_config = ConfigDict(defer_build=False)


class Provision(Input):
    repository: Line | None = Field(default=None, description="Replaces the planned place. Only for the administrator.")


class Waiver(Input):
    finding: Line = Field(description="The id that SecOps showed.")


class Width(Input):
    agents: Agents


class NewRound(Settings):
    """A developer may start an attended build round. Any other field takes a maintainer, and a budget an owner."""

    request: Prose
    kind: Literal["build", "fix"] = "build"
    unattended: StrictBool = False
    publish: StrictBool = False
    allow: tuple[Name, ...] = Field(default=(), max_length=100, description="Types of action to allow in this round.")


class Resumption(Input):
    test_command: Command | None = None
    setup_command: Command | None = None
    model: Name | None = None
    unattended: StrictBool = False


class Revision(Input):
    request: Prose | None = Field(default=None, description="By default, what is new on the pull request.")


class Guidance(Input):
    guidance: Prose | None = None


class Text(Input):
    text: Prose


class Steering(Text):
    to: Name | None = Field(default=None, description="An agent's name or a task's key. By default the agent at work.")


class NewHandoff(Input):
    to_agent: str = Field(examples=["po"])
    artifact_id: str | None = None
    note: Command | None = None


class Reason(Input):
    reason: Prose | None = None


class Approval(Reason):
    always: StrictBool = Field(default=False, description="Also adds a policy rule that allows the same again.")
