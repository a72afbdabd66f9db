"""Where the commands and file tools of agents, set-ups and tests run."""

from handrail.workspace.sandbox.confine import Kind
from handrail.workspace.sandbox.probe import kind, survey
from handrail.workspace.sandbox.sandbox import CommandResult, Sandbox

__all__ = ["CommandResult", "Kind", "Sandbox", "kind", "survey"]
