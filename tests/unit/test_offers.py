from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.rules.offers import Offer, settle_offer, why_no_repository

seeded = settings(derandomize=True, deadline=None, database=None)
offers = st.builds(Offer, st.sampled_from(["here", "there"]), st.sampled_from([None, "old", "new"]))
recipients = st.sets(st.sampled_from(["po", "architect", "dev-lead"]))


@seeded
@given(offers)
def test_a_first_offer_is_created_and_its_repeat_changes_nothing(offer):
    assert settle_offer(None, offer) == "created"
    assert settle_offer(offer, offer) == "already_offered"


@seeded
@given(offers, offers)
def test_only_another_session_or_another_artifact_replaces(pending, new):
    differs = pending.session_id != new.session_id or (new.artifact_id and new.artifact_id != pending.artifact_id)
    assert settle_offer(pending, new) == ("replaced_offer" if differs else "already_offered")


@seeded
@given(recipients, recipients)
def test_the_first_reason_that_applies_is_given(pending, accepted):
    applies = {
        "accept_architect": "architect" in pending,
        "accept_dev_lead": "dev-lead" in pending,
        "provision_failed": accepted - {"po"},
        "no_architect_handoff": True,
    }
    reason, sentence = why_no_repository(pending, accepted, "the disk is full", "/page")
    assert reason == next(name for name, holds in applies.items() if holds)
    assert ("the disk is full" in sentence and "/page" in sentence) == (reason == "provision_failed")
