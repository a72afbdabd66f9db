"""Who decides an action: a rule, the pace, or a person."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from handrail.rules import shell
from handrail.rules.actors import Rank
from handrail.rules.errors import Refusal

Effect = Literal["allow", "ask", "deny"]
Pace = Literal["guided", "checkpoints"]
_STRICTEST_FIRST: tuple[Effect, ...] = ("deny", "ask", "allow")


@dataclass(frozen=True)
class ActionType:
    decider: Rank = "maintainer"
    ceiling: bool = False
    routine: bool = False
    """Allowed by default at the `checkpoints` pace."""


ACTIONS = {
    "run_command": ActionType("developer"),
    "open_adr_pr": ActionType(routine=True),
    "open_infra_pr": ActionType(routine=True),
    "publish_delivery": ActionType(routine=True),
    "propose_execution_plan": ActionType(),
    "merge_protected": ActionType(ceiling=True),
    "parallelize": ActionType(ceiling=True),
    "raise_max_parallel": ActionType(ceiling=True),
    "instruction_patch": ActionType(ceiling=True),
    "spend": ActionType("owner", ceiling=True),
}


@dataclass(frozen=True)
class Rule:
    action: str
    effect: Effect
    agent: str | None = None
    match: str | None = None
    """A glob, for each command of a `run_command` and for the summary of any other action."""


@dataclass(frozen=True)
class Proposal:
    type: str
    agent: str | None
    subject: str
    """The command line, or the summary."""
    changes_ci: bool = False


def check_rule(rule: Rule) -> None:
    if rule.action != "*" and rule.action not in ACTIONS:
        raise Refusal("invalid", f"action: {rule.action!r} is not an action. Use * or one of {', '.join(ACTIONS)}.")
    if rule.effect == "allow" and rule.action != "*" and ACTIONS[rule.action].ceiling:
        raise Refusal("ceiling", f"{rule.action} always takes a person. No rule can allow it.")


def effect(proposal: Proposal, rules: Sequence[Rule], pace: Pace) -> Effect:
    kind = ACTIONS[proposal.type]
    default: Effect = "allow" if kind.routine and pace == "checkpoints" and not proposal.changes_ci else "ask"
    fitting = [
        r for r in rules if r.action in ("*", proposal.type) and fnmatchcase(proposal.agent or "", r.agent or "*")
    ]
    line = _line(proposal)
    effects = {_command_effect(command, fitting) or default for command in line.commands}
    if not line.understood:
        effects |= {"ask", _command_effect(shell.Command(proposal.subject), fitting) or default}
    if kind.ceiling:
        effects.add("ask")
    return next(found for found in _STRICTEST_FIRST if found in effects)


def unattended_effect(action_type: str) -> Effect:
    """What becomes of an action that would ask, when nobody is there."""
    if action_type == "propose_execution_plan":
        return "allow"
    return "ask" if ACTIONS[action_type].ceiling or action_type == "publish_delivery" else "deny"


def always_allow(proposal: Proposal, rules: Sequence[Rule]) -> list[Rule]:
    """`rules`, with the narrowest ones added that allow this proposal from now on."""
    check_rule(Rule(proposal.type, "allow"))
    line = _line(proposal)
    if not line.understood:
        raise Refusal("invalid", "This line cannot be split into commands, so no rule can cover it. Approve it once.")
    matches = [glob.escape(command.written) if proposal.type == "run_command" else None for command in line.commands]
    widened = list(dict.fromkeys([*rules, *(Rule(proposal.type, "allow", match=match) for match in matches)]))
    if effect(proposal, widened, "guided") != "allow":
        raise Refusal("invalid", "A stricter rule of the policy covers this. Approve it once, or change that rule.")
    return widened


def _line(proposal: Proposal) -> shell.Line:
    if proposal.type == "run_command":
        return shell.parse(proposal.subject)
    return shell.Line((shell.Command(proposal.subject),), understood=True)


def _command_effect(command: shell.Command, rules: Sequence[Rule]) -> Effect | None:
    def matches(rule: Rule) -> bool:
        spellings = [command.written] if rule.effect == "allow" else command.spellings()
        return any(fnmatchcase(spelling, rule.match or "*") for spelling in spellings)

    effects = {rule.effect for rule in rules if matches(rule)}
    return next((found for found in _STRICTEST_FIRST if found in effects), None)
