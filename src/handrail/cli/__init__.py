"""The command line. Modules here import what is heavy inside their commands, so that `--help` stays quick."""

from handrail.cli.app import main

__all__ = ["main"]
