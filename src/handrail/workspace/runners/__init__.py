"""Runs a project's test command and learns which tests passed, failed and were skipped."""

from handrail.workspace.runners.arguments import with_arguments
from handrail.workspace.runners.suite import run_suite

__all__ = ["run_suite", "with_arguments"]
