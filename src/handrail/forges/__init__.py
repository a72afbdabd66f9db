"""Issues and pull requests on GitHub, GitLab and Gitea, behind one interface."""

from handrail.forges.addresses import find, parse_issue
from handrail.forges.forge import Forge
from handrail.forges.text import inert, inert_line
from handrail.forges.values import Feedback, IssueRef, PullRequest

__all__ = ["Feedback", "Forge", "IssueRef", "PullRequest", "find", "inert", "inert_line", "parse_issue"]
