"""What a scanner saw, before it is matched with the added lines."""

from dataclasses import dataclass

from handrail.rules.results import Severity


@dataclass(frozen=True)
class Hit:
    scanner: str
    rule: str
    path: str
    lines: range
    message: str
    severity: Severity
    # The text that gives the finding its id. It may be a secret, so it is only ever hashed.
    evidence: str
