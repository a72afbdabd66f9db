"""A person approves or denies an action, and what each decision sets in motion."""

from handrail.rules import policy
from handrail.rules.actors import POLICY, Actor
from handrail.rules.errors import Refusal
from handrail.rules.text import checked, headline
from handrail.store.db import operation
from handrail.store.tables import actions as actions_table
from handrail.store.tables import agents
from handrail.store.tables import projects as projects_table
from handrail.store.tables import rounds as rounds_table
from handrail.store.tx import Row, Tx
from handrail.team import access, actions, budget, projects, retro, rounds, submissions, tasks, turns, wakeups

PLAN_APPROVED = "The plan is approved. handrail starts the developers; you have nothing more to do."


@operation
def approve(tx: Tx, actor: Actor, action_id: str, reason: str | None = None, *, always: bool = False) -> Row:
    """`always` also adds a policy rule that allows the same again."""
    action = _decide(tx, actor, action_id, "approved", reason)
    if always:
        present = [policy.Rule(**rule) for rule in tx.get(projects_table, action.project_id).policy]
        projects.set_policy(actor, action.project_id, policy.always_allow(actions.proposal(action), present))
    _carry_out(tx, action)
    return tx.get(actions_table, action_id)


@operation
def deny(tx: Tx, actor: Actor, action_id: str, reason: str | None = None) -> Row:
    action = _decide(tx, actor, action_id, "denied", reason)
    match action.type:
        case "spend":
            budget.refuse(tx, action)
        case "merge_protected" | "publish_delivery":
            _refuse_delivery(tx, actor, action)
        case _ if agent := _proposer(tx, action):
            turns.settle(tx, agent, actions.denial(action), went_through=False)
        case _ if action.job:
            wakeups.wake(tx, action, action.job)
    return action


def _decide(tx: Tx, actor: Actor, action_id: str, status: str, reason: str | None) -> Row:
    action = access.fetch(tx, actor, actions_table, action_id, "viewer")
    kind = policy.ACTIONS[action.type]
    access.require(tx, actor, action.project_id, kind.decider)
    if kind.ceiling and actor.kind != "user":
        raise Refusal("ceiling", f"{action.type} always takes a person.")
    reason = checked("reason", reason) if reason and reason.strip() else None
    if not actions.decide(tx, actor, action, status, reason):
        raise Refusal("already_decided", f"This action is already {action.status.replace('_', ' ')}.")
    wakeups.nudge(tx, action.project_id, action.round_id)
    return tx.get(actions_table, action_id)


def _proposer(tx: Tx, action: Row) -> Row | None:
    return tx.last(agents, id=action.job, waits_on=action.id) if action.job else None


def _carry_out(tx: Tx, action: Row) -> None:
    """Effects on rows happen here, with the decision. Any other runs as a job."""
    agent = _proposer(tx, action)
    match action.type:
        case "propose_execution_plan":
            remark = f" The person adds: {action.reason}" if action.reason else ""
            turns.settle(tx, agent, PLAN_APPROVED + remark)
        case "open_adr_pr" | "open_infra_pr":
            turns.suspend(tx, agent, submissions.open_pull_request(tx, action).id, "working")
        case "run_command" if agent:
            turns.carry_on(tx, agent, started=False)
        case "run_command" | "merge_protected" | "publish_delivery":
            wakeups.wake(tx, action, action.job)
        case _:
            _change_rows(tx, action)
            actions.conclude(tx, action)
            if agent:
                turns.settle(tx, agent, "Approved and applied.")


def _change_rows(tx: Tx, action: Row) -> None:
    match action.type:
        case "spend":
            budget.grant(tx, action)
        case "instruction_patch":
            retro.apply_patch(tx, action)
        case "raise_max_parallel":
            limit = max(action.payload["agents"], tx.get(projects_table, action.project_id).max_parallel)
            projects.change(POLICY, action.project_id, max_parallel=limit)
        case "parallelize":
            round = tx.get(rounds_table, action.round_id)
            limit = max(action.payload["agents"], rounds.setting(tx, round, "max_parallel"))
            tx.update(rounds_table, round.id, max_parallel=limit)


def _refuse_delivery(tx: Tx, actor: Actor, action: Row) -> None:
    round = tx.get(rounds_table, action.round_id)
    if action.reason:
        add_revision(tx, actor, round, action.reason)
    elif action.type == "publish_delivery" and round.pushed and not round.published:
        # The branch is in the person's own repository, where it can still be merged.
        tx.update(rounds_table, round.id, publish_to=None)
    else:
        rounds.end(actor, round.id, "cancelled", "A person turned the delivery down.")


def add_revision(tx: Tx, actor: Actor, round: Row, request: str) -> Row:
    actions.cancel_pending(tx, actor, round_id=round.id, job=round.id)
    return tasks.add_follow_up(tx, round, "revision", headline(request), request)
