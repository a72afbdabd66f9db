"""What a new handoff does to the pending one, and why a project has no repository."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["created", "already_offered", "replaced_offer"]

BIRTH_DOORS = ("architect", "dev-lead")
"""Accepting a handoff to one of these gives the project its repository."""


@dataclass(frozen=True)
class Offer:
    session_id: str
    artifact_id: str | None


def settle_offer(pending: Offer | None, new: Offer) -> Outcome:
    if pending is None:
        return "created"
    if pending.session_id != new.session_id:
        return "replaced_offer"
    return "already_offered" if new.artifact_id in (None, pending.artifact_id) else "replaced_offer"


def why_no_repository(pending: Collection[str], accepted: Collection[str], failure: str, page: str) -> tuple[str, str]:
    """The reason and its sentence, from the recipients of the pending and the accepted offers."""
    if "architect" in pending:
        return "accept_architect", "There is no repository yet. Accept the handoff to the architect, which creates it."
    if "dev-lead" in pending:
        return "accept_dev_lead", "There is no repository yet. Accept the handoff to the dev-lead, which creates it."
    if any(agent in accepted for agent in BIRTH_DOORS):
        return "provision_failed", f"The repository could not be created: {failure.rstrip('.')}. Try again at {page}."
    return "no_architect_handoff", "There is no repository yet. It is born when a handoff to the architect is accepted."
