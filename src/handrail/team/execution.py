"""From a plan to tasks: proposing it, activating execution, and changing its width."""

from typing import Literal

from handrail.rules import plans
from handrail.rules.actors import SYSTEM, Actor
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json
from handrail.rules.text import counted
from handrail.store import log
from handrail.store.db import operation
from handrail.store.tables import artifacts as artifacts_table
from handrail.store.tables import projects
from handrail.store.tables import rounds as rounds_table
from handrail.store.tables import sessions as sessions_table
from handrail.store.tables import tasks as tasks_table
from handrail.store.tx import Row, Tx
from handrail.team import (
    access,
    actions,
    architecture,
    artifacts,
    handoffs,
    repository,
    rounds,
    sessions,
    tasks,
    turns,
    wakeups,
)

LEADS = ("qa", "dev-lead")
"""Their subagents do the work, so activating execution activates them."""


def propose_plan(tx: Tx, lead: Row, plan: Json) -> Row:
    round, session = tx.get(rounds_table, lead.round_id), tx.get(sessions_table, lead.session_id)
    module_map = architecture.require_module_map(tx, round.project_id)
    pinned, brief = artifacts.newest(tx, round, "stories"), artifacts.newest(tx, round, "brief")
    stories = pinned.content["stories"] if pinned else []
    plans.check_plan(plan, stories, module_map.content)
    plans.check_against_begun(plan, _begun(tx, round))
    content = plan | {
        "stories_id": pinned and pinned.id,
        "module_map_id": module_map.id,
        "criteria": plans.criteria(stories),
        "test_command": rounds.setting(tx, round, "test_command") or module_map.content["test_command"],
        "uncovered_rules": plans.uncovered_rules(brief.content, stories) if brief else [],
    }
    actor = turns.actor_of(lead)
    payload = content | {"artifact_id": artifacts.write(tx, actor, session, "plan", content).id}
    count = len(plan["tasks"])
    summary = f"Carry out a plan of {counted(count, 'task')}: {plan['summary']}"
    return actions.propose(tx, actor, session, "propose_execution_plan", summary, payload, job=lead.id)


def approved_plan(tx: Tx, round: Row) -> Row | None:
    """The round's newest plan, if it is approved and execution has not taken it up."""
    plan = actions.newest_plan(tx, round.id)
    return plan if plan and plan.status in actions.GRANTED and plan.payload["artifact_id"] != round.plan_id else None


def was_closed(tx: Tx, round: Row) -> bool:
    """Whether the round has tasks, and no session to carry them out in."""
    return bool(tasks.of_round(tx, round.id)) and not sessions.newest_open(tx, round.id, "execution")


def check_ready(tx: Tx, project_id: str) -> None:
    """Raises the refusal that activating execution would meet."""
    architecture.require_module_map(tx, project_id)
    repository.require(tx, project_id)
    round = rounds.open_build(tx, project_id)
    plan = round and actions.newest_plan(tx, round.id)
    if plan and plan.status == "pending":
        raise Refusal("plan_pending", "The plan still waits for a decision. Approve it first.")
    if plan and plan.status not in actions.GRANTED:
        raise Refusal("plan_denied", f"The newest plan was {plan.status}. Ask the dev-lead for another.")


@operation
def activate(tx: Tx, actor: Actor, project_id: str) -> Row:
    """The execution session. Activating again takes up the tasks of a newer plan."""
    project = access.fetch(tx, actor, projects, project_id, "maintainer")
    check_ready(tx, project_id)
    round = rounds.open_or_new_build(tx, actor, project)
    session = sessions.newest_open(tx, round.id, "execution") or open_session(tx, actor, round)
    if plan := approved_plan(tx, round):
        _take_up(tx, round, plan.payload)
    elif not tasks.of_round(tx, round.id) and (stories := artifacts.newest(tx, round, "stories")):
        module = architecture.require_module_map(tx, project_id).content["modules"][0]["name"]
        tx.update(rounds_table, round.id, stories_id=stories.id)
        for task in plans.task_for_each_story(stories.content["stories"], module):
            tasks.add(tx, round, **task)
    wakeups.nudge(tx, project_id, round.id)
    return session


def restart(tx: Tx, actor: Actor, round: Row) -> None:
    """Activates execution for this round, of either kind."""
    if round.kind == "build":
        activate(actor, round.project_id)
    else:
        access.require(tx, actor, round.project_id, "maintainer")
        open_session(tx, actor, round)


def open_session(tx: Tx, actor: Actor, round: Row) -> Row:
    session = sessions.begin(tx, actor, round.project_id, round.id, "execution")
    log.append(tx, session.id, actor, "execution.activated")
    for name in LEADS if round.kind == "build" else ():
        handoffs.bring_in(tx, actor, session, name)
    for task in tx.find(tasks_table, round_id=round.id, status="blocked"):
        tasks.retry(actor, round.id, task.key)
    return session


def _begun(tx: Tx, round: Row) -> list[Row]:
    """The tasks that a newer plan leaves as they are."""
    return [t for t in tasks.of_round(tx, round.id) if t.kind != "planned" or t.status != "queued" or t.start]


def _take_up(tx: Tx, round: Row, plan: Json) -> None:
    begun = {task.key for task in _begun(tx, round)}
    guidance = {task.key: task.guidance for task in tasks.of_round(tx, round.id) if task.key not in begun}
    tx.delete(tasks_table, round_id=round.id, key=tuple(guidance))
    fresh = [task for task in plan["tasks"] if task["key"] not in begun]
    staffing = {module["name"]: module["agents"] for module in plan["modules"]}
    pins = {"plan_id": plan["artifact_id"], "stories_id": plan["stories_id"]}
    tx.update(rounds_table, round.id, **pins, staffing=staffing, state="open" if fresh else round.state)
    if fresh:
        actions.cancel_pending(tx, Actor("agent", "dev-lead"), round_id=round.id, job=round.id)
    for task in fresh:
        tasks.add(tx, round, **task, guidance=guidance.get(task["key"], []))
    for skipped in tx.find(tasks_table, round_id=round.id, status="skipped"):
        tasks.leave_out(tx, SYSTEM, skipped, None)


def module_map_of(tx: Tx, round: Row) -> Json | None:
    """The one that the round's plan pins, or else the project's newest."""
    if round.plan_id:
        found = tx.get(artifacts_table, tx.get(artifacts_table, round.plan_id).content["module_map_id"])
    else:
        found = artifacts.module_map(tx, round.project_id)
    return found.content if found else None


def command(tx: Tx, round: Row, name: Literal["test_command", "setup_command"]) -> str | None:
    """A person's choice beats the architect's. None leaves it to detection."""
    chosen: str | None = rounds.setting(tx, round, name)
    return chosen if chosen is not None else (module_map_of(tx, round) or {}).get(name)


@operation
def parallelize(tx: Tx, actor: Actor, project_id: str, agents: int) -> Row:
    access.require(tx, actor, project_id, "developer")
    round = rounds.open_build(tx, project_id)
    session = round and sessions.newest_open(tx, round.id)
    if not session:
        raise Refusal("no_open_round", "No build round is under way, so there is nothing to widen.")
    summary = f"Let {agents} developers work at once in this round"
    return actions.propose(tx, actor, session, "parallelize", summary, {"agents": agents})


@operation
def raise_max_parallel(tx: Tx, actor: Actor, project_id: str, agents: int) -> Row:
    access.require(tx, actor, project_id, "developer")
    summary = f"Let {agents} developers work at once in this project from now on"
    return actions.propose(
        tx, actor, sessions.system(tx, project_id), "raise_max_parallel", summary, {"agents": agents}
    )
