"""A person talks to an agent, or stops it."""

from handrail.rules import plans
from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.roster import OBSERVERS, is_developer
from handrail.rules.text import checked, headline, some
from handrail.store.db import operation
from handrail.store.tables import agents
from handrail.store.tables import questions as questions_table
from handrail.store.tables import rounds as rounds_table
from handrail.store.tables import tasks as tasks_table
from handrail.store.tx import Row, Tx
from handrail.team import access, endings, handoffs, questions, rounds, sessions, stopping, tasks, turns


@operation
def send(tx: Tx, actor: Actor, session_id: str, to: str, text: str) -> None:
    """`to` is an agent's name, its id, or a task's key."""
    session = sessions.fetch_open(tx, actor, session_id)
    text = checked("message", text)
    task = tx.last(tasks_table, round_id=session.round_id, key=to)
    if task and task.status in ("queued", "blocked"):
        rounds.record(tx, actor, tx.get(rounds_table, task.round_id), "user.message", agent=None, task=to, text=text)
        _guide(tx, actor, task, text)
        return
    for agent in _addressed(tx, session, to):
        tell(tx, actor, agent, text)


@operation
def say(tx: Tx, actor: Actor, round_id: str, text: str, to: str | None = None) -> str:
    """Sends to whoever `to` names in the round, by default to the agent at work. Returns who that is."""
    round = access.fetch(tx, actor, rounds_table, round_id, "developer")
    rounds.require_open(round)
    team = [a for a in tx.find(agents, round_id=round_id) if a.name not in OBSERVERS and _listens(tx, a)]
    to = to or _at_work(tx, round, team)
    # A lead can be active in two sessions, and the one that is busy is meant.
    named = sorted((a for a in team if to in (a.name, a.task, a.id)), key=lambda agent: agent.status != "idle")
    send(actor, named[-1].session_id if named else sessions.of_round(tx, round).id, to, text)
    return to


def _at_work(tx: Tx, round: Row, team: list[Row]) -> str:
    unsettled = [task for task in tasks.of_round(tx, round.id) if task.status not in plans.SETTLED]
    busy = [agent.name for agent in team if agent.active and agent.status != "idle"]
    busy += [task.key for task in unsettled if task.status in plans.UNDER_WAY]
    resting = handoffs.furthest(tx, round) or next((agent for agent in reversed(team) if agent.active), None)
    names = busy or [task.key for task in unsettled] or ([resting.name] if resting else [])
    if len(names) != 1:
        raise Refusal("invalid", f"Say who it is for with --to: {some(names)}." if names else "No agent is listening.")
    return str(names[0])


@operation
def stop(tx: Tx, actor: Actor, session_id: str, name: str) -> None:
    """Ends the agent's turn. The next message starts a new one."""
    for agent in _addressed(tx, sessions.fetch_open(tx, actor, session_id), name):
        if not turns.in_turn(agent):
            continue
        stopping.interrupt(tx, actor, agent)
        if is_developer(agent.name):
            tasks.block(tx, tasks.by_key(tx, agent.round_id, agent.task), "policy", "A person stopped its developer.")
        else:
            tx.update(agents, agent.id, stopped=True)
            endings.follow_up(tx, agent, "A person stopped it.")


def tell(tx: Tx, actor: Actor, agent: Row, text: str) -> None:
    turns.record(tx, agent, "user.message", by=actor, text=text)
    round = tx.get(rounds_table, agent.round_id)
    if not round.request:
        tx.update(rounds_table, round.id, request=text, title=headline(text))
    asked = questions.still_open(tx, agent.round_id, job=agent.id, agent=agent.name)
    if is_developer(agent.name):
        _guide(tx, actor, tasks.by_key(tx, agent.round_id, agent.task), text)
        if asked:
            answer_agent(tx, actor, asked[0], None)
    elif asked:
        answer_agent(tx, actor, asked[0], text)
    elif turns.in_turn(agent):
        turns.post(tx, agent, text)
    else:
        turns.start(tx, agent, text, reminders=0)
    if agent.status == "awaiting_approval":
        why = f"{agent.name} waits for a decision, and a message is not one. It reads this after the decision."
        turns.record_error(tx, agent, "policy", why)


def _guide(tx: Tx, actor: Actor, task: Row, text: str) -> None:
    if task.status == "blocked":
        tasks.retry(actor, task.round_id, task.key, text)
    else:
        tasks.guide(tx, task, text)


def answer_agent(tx: Tx, actor: Actor, question: Row, text: str | None) -> None:
    """Closes a question that an agent waits on, and lets it go on."""
    agent = tx.get(agents, question.job)
    questions.mark_answered(tx, actor, tx.get(questions_table, question.id), text)
    if question.type == "question":
        turns.settle(tx, agent, text or "No answer was given. Decide, and record the assumption.")
    elif question.type == "stopped_short":
        turns.start(tx, agent, text or "Decide for yourself, record your assumptions, and go on.", reminders=0)
    else:
        if text:
            turns.post(tx, agent, text)
        turns.carry_on(tx, agent)


def _listens(tx: Tx, agent: Row) -> bool:
    if is_developer(agent.name) and not turns.in_turn(agent):
        task = tasks.by_key(tx, agent.round_id, agent.task)
        current = tasks.developer(tx, task)
        return task.status not in plans.SETTLED and current is not None and current.id == agent.id
    return agent.active or turns.in_turn(agent)


def _addressed(tx: Tx, session: Row, to: str) -> list[Row]:
    found = [
        agent
        for agent in tx.find(agents, session_id=session.id)
        if (to in (agent.name, agent.id) or (to == agent.task and is_developer(agent.name))) and _listens(tx, agent)
    ]
    if not found:
        raise Refusal("agent_not_active", f"{to[:60]} is not active in this session.")
    return found
