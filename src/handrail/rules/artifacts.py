"""What agents write down. These types validate it, and give the tools their schemas."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from handrail.rules.plans import check_order

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
# Keys and module names end up in agents' names and in HTTP headers.
Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_./-]{0,39}$")]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


def _unique(what: str, names: Iterable[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise ValueError(f"the {what} {name} is used twice")
        seen.add(name)


class Brief(Shape):
    title: Words
    summary: Words
    rules: list[Words]


class Story(Shape):
    key: Key = Field(description="S1, S2, ...")
    title: Words
    criteria: list[Words] = Field(min_length=1)
    description: str = ""
    rules: list[int] = Field([], description="numbers of the brief's rules that it covers")
    security: bool = False
    performance: bool = False


class Stories(Shape):
    stories: list[Story] = Field(min_length=1)

    @model_validator(mode="after")
    def _keys_differ(self) -> Self:
        _unique("key", (story.key for story in self.stories))
        return self


class Module(Shape):
    name: Key
    purpose: Words
    paths: list[Words]
    depends_on: list[str] = []


class ModuleMap(Shape):
    modules: list[Module] = Field(min_length=1)
    test_command: Words
    setup_command: str | None = None

    @model_validator(mode="after")
    def _has_no_cycle(self) -> Self:
        _unique("name", (module.name for module in self.modules))
        if any(module.name == "lead" for module in self.modules):
            raise ValueError("a module cannot be named lead, since dev-lead is an agent")
        check_order("depends_on", {module.name: module.depends_on for module in self.modules})
        return self


class Document(Shape):
    title: Words
    body: Words


class File(Shape):
    path: Words
    content: str


class Files(Shape):
    files: list[File] = Field(min_length=1)


class InfraChange(Shape):
    title: Words
    files: list[File]


class Threat(Shape):
    threat: Words
    mitigation: Words


class ThreatModel(Shape):
    story: str
    threats: list[Threat] = Field(min_length=1)


class Staffing(Shape):
    name: str
    agents: int = Field(ge=1, le=1000)


class PlannedTask(Shape):
    key: Key = Field(description="T1, T2, ...")
    title: Words
    module: str
    criteria: list[str] = Field(description="ids such as S1.1")
    description: str = ""
    after: list[str] = Field([], description="keys of tasks that must merge first")


class Plan(Shape):
    summary: Words
    modules: list[Staffing] = Field(min_length=1)
    tasks: list[PlannedTask] = Field(min_length=1)

    @model_validator(mode="after")
    def _has_no_cycle(self) -> Self:
        _unique("key", (task.key for task in self.tasks))
        _unique("module", (module.name for module in self.modules))
        check_order("after", {task.key: task.after for task in self.tasks})
        return self


class Claim(Shape):
    claim: Words
    events: list[int] = Field(min_length=1, description="numbers of the events that show it")


class Diagnosis(Shape):
    summary: Words
    claims: list[Claim]
