"""A person talks to an agent, or stops it."""

from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.roster import is_developer
from handrail.rules.text import checked, headline
from handrail.store.db import operation
from handrail.store.tables import agents
from handrail.store.tables import questions as questions_table
from handrail.store.tables import rounds as rounds_table
from handrail.store.tables import tasks as tasks_table
from handrail.store.tx import Row, Tx
from handrail.team import access, endings, questions, rounds, sessions, stopping, tasks, turns


@operation
def send(tx: Tx, actor: Actor, session_id: str, to: str, text: str) -> None:
    """`to` is an agent's name, its id, or a task's key."""
    session = sessions.fetch_open(tx, actor, session_id)
    text = checked("message", text)
    task = tx.last(tasks_table, round_id=session.round_id, key=to)
    if task and task.status == "queued":
        tx.update(tasks_table, task.id, guidance=[*task.guidance, text])
        rounds.record(tx, actor, tx.get(rounds_table, task.round_id), "user.message", agent=None, task=to, text=text)
        return
    for agent in _addressed(tx, session, to):
        tell(tx, actor, agent, text)


@operation
def say(tx: Tx, actor: Actor, round_id: str, text: str, to: str | None = None) -> str:
    """Sends to whoever `to` names in the round, by default to the agent at work. Returns who that is."""
    rounds.require_open(access.fetch(tx, actor, rounds_table, round_id, "developer"))
    team = [agent for agent in tx.find(agents, round_id=round_id) if _listens(tx, agent)]
    if to is None:
        busy = [a for a in team if a.status != "idle" and (a.active or is_developer(a.name))] or team[-1:]
        if len(busy) != 1:
            names = ", ".join(agent.task or agent.name for agent in busy)
            raise Refusal("invalid", f"Say who it is for with --to: {names}." if busy else "No agent is listening.")
        to = str(busy[0].task or busy[0].name)
    named = [agent.session_id for agent in team if to in (agent.name, agent.task, agent.id)]
    send(actor, named[-1] if named else sessions.of_round(tx, tx.get(rounds_table, round_id)).id, to, text)
    return to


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
            endings.follow_up(tx, agent, "A person stopped it.")


def tell(tx: Tx, actor: Actor, agent: Row, text: str) -> None:
    turns.record(tx, agent, "user.message", by=actor, text=text)
    round = tx.get(rounds_table, agent.round_id)
    if not round.request:
        tx.update(rounds_table, round.id, request=text, title=headline(text))
    asked = questions.still_open(tx, agent.round_id, job=agent.id)
    if asked:
        answer_agent(tx, actor, asked[0], text)
    elif turns.in_turn(agent):
        turns.post(tx, agent, text)
        if agent.status == "awaiting_approval":
            why = f"{agent.name} waits for a decision, and a message is not one. It reads this after the decision."
            turns.record_error(tx, agent, "policy", why)
    elif is_developer(agent.name):
        tasks.retry(actor, agent.round_id, agent.task, text)
    else:
        turns.start(tx, agent, text, reminders=0)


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
        return task.status == "blocked" and current is not None and current.id == agent.id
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
