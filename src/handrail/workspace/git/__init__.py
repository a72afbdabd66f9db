"""Everything that handrail does with git: the user's repository, its own clone, and that clone's checkouts."""

from handrail.workspace.git.birth import create_repository
from handrail.workspace.git.checkout import Checkout
from handrail.workspace.git.clone import Clone
from handrail.workspace.git.history import Change, Conflict
from handrail.workspace.git.process import check_version
from handrail.workspace.git.source import Source, identity, locate
from handrail.workspace.git.urls import is_url, without_credentials

__all__ = [
    "Change",
    "Checkout",
    "Clone",
    "Conflict",
    "Source",
    "check_version",
    "create_repository",
    "identity",
    "is_url",
    "locate",
    "without_credentials",
]
