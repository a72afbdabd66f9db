"""What happens to a delivery: publishing it, and merging it once a person has approved."""

from handrail import forges
from handrail.delivery import pushing, repairs
from handrail.delivery.suite import Suite
from handrail.rules import paths
from handrail.rules.actors import SYSTEM
from handrail.rules.errors import Failure
from handrail.rules.messages import Json
from handrail.rules.stop import Stop
from handrail.rules.text import some
from handrail.store import tables
from handrail.store.db import snapshot, transaction
from handrail.store.tx import Row, Tx
from handrail.team import actions, artifacts, outcome, repository, rounds, sessions, wakeups
from handrail.workspace.git import Conflict

_TYPES = ("publish_delivery", "merge_protected")


def advance(round: Row, stop: Stop) -> None:
    with snapshot() as tx:
        newest = tx.last(tables.actions, round_id=round.id, type=_TYPES)
    if newest and newest.status in actions.GRANTED:
        _carry_out(round, newest, stop)
    elif newest and newest.status == "pending":
        outcome.notice_quietly(round.id)
    else:
        _propose(round)


def _propose(round: Row) -> None:
    changes = repository.clone(round.project_id).changes(round.base_commit, round.tip) if round.publish_to else []
    with transaction() as tx:
        current = tx.get(tables.rounds, round.id)
        if current.state != "delivered" or current.tip != round.tip:
            return
        kind, summary, payload = _next_action(tx, current, [c.path for c in changes if paths.is_ci(c.path)])
        last = tx.last(tables.actions, round_id=round.id, type=kind)
        report = artifacts.newest(tx, current, "report")
        if last and report and last.at > report.at and last.status == "failed":
            summary += f". The last try failed: {last.reason}"
            payload["last_failure"] = last.reason
        session = sessions.newest_open(tx, round.id, "execution")
        session = session or sessions.begin(tx, SYSTEM, round.project_id, round.id, "execution")
        status = actions.propose(tx, SYSTEM, session, kind, summary, payload, job=round.id).status
        # A branch in the person's own repository can be merged without being published.
        goes_on = status != "denied" or (kind == "publish_delivery" and round.pushed)
        if goes_on and status != "pending":
            wakeups.nudge(tx, round.project_id, round.id)
    if not goes_on:
        raise Failure("policy", f"A rule of this project denies {kind}. Change it and resume, or cancel the round.")


def _next_action(tx: Tx, round: Row, ci_files: list[str]) -> tuple[str, str, Json]:
    payload = {"commit": round.tip, "branch": round.branch, "base": round.base_branch}
    refused = round.pushed and tx.last(
        tables.actions, round_id=round.id, type=_TYPES[0], status="denied", decided_by="policy"
    )
    if round.publish_to and round.published != round.tip and not refused:
        warning = f", with changed CI files ({some(ci_files, 5)})" if ci_files else ""
        summary = f"Push {round.branch} to {round.publish_to}{warning}"
        return "publish_delivery", summary, payload | {"remote": round.publish_to, "ci_files": ci_files}
    return "merge_protected", f"Merge {round.branch} ({round.tip[:10]}) into {round.base_branch or 'the base'}", payload


def _carry_out(round: Row, action: Row, stop: Stop) -> None:
    try:
        if action.payload["commit"] != round.tip:
            raise Failure("policy", "The branch has moved since this was approved.")
        if action.type == "publish_delivery":
            _publish(round, action, stop)
        else:
            _merge(round, action, stop)
    except Failure as failure:
        with transaction() as tx:
            actions.conclude(tx, action, failure.message)
            rounds.record(tx, SYSTEM, round, "round.error", origin=failure.origin, message=failure.message)
            wakeups.nudge(tx, round.project_id, round.id)
        if action.type == "merge_protected" and round.pull_number:
            outcome.notice_quietly(round.id)


def _publish(round: Row, action: Row, stop: Stop) -> None:
    pushing.push(round, round.publish_to, stop)
    pull: Json = {}
    if forge := forges.find(round.publish_to, stop):
        with snapshot() as tx:
            report = artifacts.newest(tx, round, "report")
        assert report, "a delivery has its report"
        body = forges.inert(report.content["body"], forges.parse_issue(round.issue) if round.issue else None)
        opened = forge.publish(round.branch, round.base_branch, forges.inert_line(report.content["title"]), body)
        pull = {"pull_number": opened.number, "pull_request": opened.url}
    with transaction() as tx:
        tx.update(tables.rounds, round.id, published=round.tip, **pull)
        actions.conclude(tx, action)
        wakeups.nudge(tx, round.project_id, round.id)


def _merge(round: Row, action: Row, stop: Stop) -> None:
    forge = outcome.pull_request_forge(round)
    with snapshot() as tx:
        location = round.publish_to if forge else repository.require(tx, round.project_id).location
    clone, source = repository.clone(round.project_id), repository.source(location)
    base = clone.fetch(source, round.base_branch, stop=stop)
    if base is None or not clone.is_ancestor(round.tip, base):
        if round.base_branch is None:
            raise Failure(
                "infra", f"The round began on a detached HEAD, so it has no base. Merge {round.branch} yourself."
            )
        merged = _tested_merge(round, action, base, stop) if base else round.tip
        if merged is None:
            return
        if forge:
            forge.merge(round.pull_number, round.tip)
        elif merged != base:
            clone.land(source, merged, round.base_branch, expect=base, stop=stop)
    with transaction() as tx:
        actions.conclude(tx, action)
        rounds.end(SYSTEM, round.id, "merged")


def _tested_merge(round: Row, action: Row, base: str, stop: Stop) -> str | None:
    """What the base becomes. None if that does not work, and has become a task."""
    clone = repository.clone(round.project_id)
    message = f"Merge {round.branch}"
    # A landing that a kill cut short is finished only by the same commit.
    kept = f"{round.id}/{base}-{round.tip}"
    merged = clone.head(f"refs/kept/{kept}") or clone.combine(base, round.tip, message, squash=False)
    if isinstance(merged, Conflict):
        facts: str | None = f"They conflict in {some(merged.paths)}."
    else:
        if merged != round.tip and clone.tree(merged) == clone.tree(base):
            # It was squashed or rebased onto the base by hand.
            return base
        clone.keep(kept, merged)
        with Suite(round, round.id, stop) as suite:
            facts = None if merged == round.tip else suite.judge(merged, base).objection
        if facts is None:
            return merged
    repairs.add_join(round, base, f"the new commits of {round.base_branch}", str(facts), is_base=True)
    with transaction() as tx:
        actions.conclude(tx, action, f"{round.base_branch} has moved, and merging with it is now a task. {facts}")
    return None
