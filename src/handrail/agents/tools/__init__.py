"""The tools. Each is one typed function: its docstring and its argument type are what the model sees."""

from handrail.agents.tools import code, planning, reporting, talking
from handrail.agents.tools.registry import TOOLS, Tool
from handrail.rules.roster import Role

__all__ = ["code", "of_role", "planning", "reporting", "talking"]


def of_role(role: Role, *, has_repository: bool) -> dict[str, Tool]:
    names = [*role.tools, *(("ask_user", "offer_handoff") if role.addressable else ()), "read_project"]
    return {name: TOOLS[name] for name in [*(("run", "read_file") if has_repository else ()), *names]}
