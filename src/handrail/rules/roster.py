"""The team. The API, the page and the prompts all read this one table."""

from dataclasses import dataclass
from typing import Literal

DEVELOPER = "dev"


@dataclass(frozen=True)
class Role:
    name: str
    kind: Literal["solo", "lead", "subagent", "gate", "observer"]
    job: str
    tools: tuple[str, ...] = ()
    """Beyond those that every agent, or every addressable one, has."""
    reads: tuple[str, ...] = ()
    """The kinds of artifact in its first prompt."""
    writes: str | None = None
    owes: bool = False
    """Whether a turn that ends with nothing written has stopped short."""
    offers_to: str | None = None
    cap: int = 40
    """Model calls in one turn."""

    @property
    def addressable(self) -> bool:
        return self.kind in ("solo", "lead")


_DESIGN = ("brief", "stories", "module_map", "threat_model")

ROSTER = {
    role.name: role
    for role in (
        Role(
            "creative",
            "solo",
            "Turns an idea into a brief with business rules.",
            tools=("write_brief",),
            reads=("brief",),
            writes="brief",
            owes=True,
            offers_to="po",
        ),
        Role(
            "po",
            "solo",
            "Writes stories with testable criteria.",
            tools=("write_stories",),
            reads=("brief", "stories", "prototype"),
            writes="stories",
            owes=True,
            offers_to="architect",
        ),
        Role(
            "architect",
            "solo",
            "Writes the module map with the test command, and ADRs.",
            tools=("write_module_map", "open_adr_pr"),
            reads=(*_DESIGN, "rfc", "adr"),
            writes="module_map",
            owes=True,
        ),
        Role(
            "ux-designer",
            "solo",
            "Writes an HTML prototype.",
            tools=("write_prototype",),
            reads=("brief", "stories", "prototype"),
            writes="prototype",
        ),
        Role(
            "staff",
            "solo",
            "Writes an RFC on a hard question and offers it to the architect.",
            tools=("write_rfc",),
            reads=(*_DESIGN, "rfc", "adr"),
            writes="rfc",
            offers_to="architect",
        ),
        Role(
            "dev-lead",
            "lead",
            "Proposes the execution plan, which its developers carry out.",
            tools=("propose_execution_plan",),
            reads=(*_DESIGN, "plan"),
            writes="plan",
            owes=True,
        ),
        Role("qa", "lead", "Gives one verdict for each commit, and advises on testing.", reads=(*_DESIGN, "verdict")),
        Role(
            "infra",
            "lead",
            "Proposes CI and packaging files where the project needs them.",
            tools=("open_infra_pr", "delegate_workflows"),
            reads=("brief", "module_map", "threat_model"),
        ),
        Role(
            DEVELOPER,
            "subagent",
            "Builds one task and proves it with tests. Named dev-<module>.",
            tools=("write_file", "edit_file", "report_done", "report_blocked"),
            cap=100,
        ),
        Role("qa-automation", "subagent", "Reviews a commit against its criteria.", tools=("give_verdict",)),
        Role("qa-performance", "subagent", "Measures a commit whose story is marked performance.", ("give_verdict",)),
        Role(
            "infra-workflows",
            "subagent",
            "Drafts CI workflows for infra's pull request.",
            tools=("write_workflows",),
            reads=("module_map",),
            writes="workflows",
        ),
        Role("secops", "gate", "Scans what each commit adds. Uses no model."),
        Role(
            "appsec",
            "gate",
            "Writes a threat model for each story marked security.",
            tools=("write_threat_model",),
            reads=_DESIGN,
            writes="threat_model",
        ),
        Role(
            "psychologist",
            "observer",
            "Explains what went wrong in a round, citing its events.",
            tools=("write_diagnosis",),
            writes="diagnosis",
        ),
        Role(
            "anamnesis",
            "observer",
            "Turns a diagnosis and a person's corrections into an instruction patch.",
            tools=("propose_instruction_patch",),
            reads=("diagnosis",),
        ),
    )
}

ADDRESSABLE = tuple(name for name, role in ROSTER.items() if role.addressable)
PIPELINE = tuple(name for name, role in ROSTER.items() if role.owes)
"""The agents that a build round passes through, in order."""
OBSERVERS = tuple(name for name, role in ROSTER.items() if role.kind == "observer")


def role_of(agent: str) -> Role:
    """Each `dev-<module>` plays the developer's role."""
    return ROSTER[DEVELOPER if agent.startswith("dev-") and agent not in ROSTER else agent]


def is_developer(agent: str) -> bool:
    return role_of(agent).name == DEVELOPER


def first_agent(round_kind: str) -> str:
    return "creative" if round_kind == "build" else DEVELOPER
