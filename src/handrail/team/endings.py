"""What follows when a turn ends, or when a job fails."""

from handrail.rules.actors import SYSTEM
from handrail.rules.errors import Failure, SetupFailure
from handrail.rules.roster import is_developer, role_of
from handrail.rules.text import clip
from handrail.store.db import operation
from handrail.store.tables import agents
from handrail.store.tables import rounds as rounds_table
from handrail.store.tx import Row, Tx
from handrail.team import actions, architecture, artifacts, questions, retro, reviews, rounds, sessions, tasks, turns

REMINDERS = 2
_REPORT = "Your task is not finished until you call report_done or report_blocked. Go on, with real tool calls."


def conclude(tx: Tx, agent: Row, last_words: str = "", fault: str | None = None) -> None:
    """Ends the turn. `fault` says why it was cut short."""
    agent = tx.get(agents, agent.id)
    if fault:
        turns.record_error(tx, agent, "model", fault)
    if is_developer(agent.name):
        _developer_stopped(tx, agent, last_words, fault)
    elif agent.mail:
        turns.finish(tx, agent)
        turns.start(tx, agent)
    elif owes(tx, agent):
        stop_short(tx, agent, fault or last_words)
    else:
        turns.finish(tx, agent)
        follow_up(tx, agent, fault or last_words)


def follow_up(tx: Tx, agent: Row, last_words: str) -> None:
    """Whoever waited for this subagent's turn goes on."""
    round = tx.get(rounds_table, agent.round_id)
    match agent.name:
        case "qa-automation" | "qa-performance":
            reviews.advance(tx, agent.subject)
        case "infra-workflows":
            drafts = _written(tx, round, agent)
            paths = ", ".join(file["path"] for file in drafts.content["files"]) if drafts else None
            outcome = f"It drafted {paths}. Your open_infra_pr will include them." if paths else "It drafted nothing."
            turns.settle(tx, tx.get(agents, agent.subject), f"infra-workflows says: {last_words}\n{outcome}")
        case "psychologist" if _written(tx, round, agent):
            retro.observe(tx, SYSTEM, round, "anamnesis")
        case "psychologist":
            turns.record_error(tx, agent, "model", "The psychologist wrote no diagnosis. Run the retrospective again.")
        case "appsec" if left := architecture.unmodelled(tx, round):
            turns.record_error(tx, agent, "model", f"appsec left {', '.join(left)} without a threat model.")


def _written(tx: Tx, round: Row, agent: Row) -> Row | None:
    """What this agent wrote, and not an earlier one of its name."""
    newest = artifacts.newest(tx, round, str(role_of(agent.name).writes))
    return newest if newest and newest.at >= agent.at else None


def owes(tx: Tx, agent: Row) -> bool:
    role = role_of(agent.name)
    if not role.owes or role.writes is None:
        return False
    if role.writes == "plan":
        plan = actions.newest_plan(tx, agent.round_id)
        return not (plan and plan.status in actions.GRANTED) and not tasks.of_round(tx, agent.round_id)
    return artifacts.newest(tx, tx.get(rounds_table, agent.round_id), role.writes) is None


def stop_short(tx: Tx, agent: Row, last_words: str) -> None:
    turns.finish(tx, agent, "awaiting_answer")
    if tx.get(rounds_table, agent.round_id).unattended:
        remind(tx, agent, last_words)
    else:
        text = (
            clip(last_words, 4000) or f"{agent.name} stopped without writing the {_debt(agent)}. Tell it how to go on."
        )
        questions.ask(tx, agent, agent.session_id, "stopped_short", text, agent=agent.name, job=agent.id)


def remind(tx: Tx, agent: Row, last_words: str) -> None:
    if agent.reminders < REMINDERS:
        tool = role_of(agent.name).tools[0]
        text = f"Nobody can answer in this run. Decide, record your assumptions, and call {tool} now."
        turns.start(tx, agent, text, reminders=agent.reminders + 1)
        return
    why = f"{agent.name} wrote no {_debt(agent)} after {REMINDERS} reminders.{_quote(last_words)}"
    turns.record_error(tx, agent, "model", why)
    rounds.end(SYSTEM, agent.round_id, "failed", why)


def _developer_stopped(tx: Tx, agent: Row, last_words: str, fault: str | None) -> None:
    if not fault and agent.reminders < REMINDERS:
        turns.post(tx, agent, _REPORT)
        turns.carry_on(tx, agent, reminders=agent.reminders + 1)
        return
    why = fault or f"The developer stopped without a report, after {REMINDERS} reminders.{_quote(last_words)}"
    tasks.block(tx, tasks.by_key(tx, agent.round_id, agent.task), "model", why)


def _debt(agent: Row) -> str:
    return str(role_of(agent.name).writes).replace("_", " ")


def _quote(last_words: str) -> str:
    return f" Its last words: {clip(last_words, 600)}" if last_words.strip() else ""


@operation
def halt(tx: Tx, job: Row, failure: Failure) -> None:
    """Puts a failed job in the inbox. All that it had done stays, and `resume` runs it again."""
    kind = "setup" if isinstance(failure, SetupFailure) else "stopped"
    about = {"job": job.id, "origin": failure.origin}
    questions.withdraw(tx, job.round_id, job=job.id, type=questions.HALTS)
    # An agent's job can also fail while it tidies up, after the turn has ended or begun to wait.
    if agent := tx.last(agents, id=job.id, status="working", waits_on=None):
        turns.record_error(tx, agent, failure.origin, failure.message)
        question = questions.ask(
            tx, job, agent.session_id, kind, failure.message, **about, agent=agent.name, task=agent.task
        )
        turns.suspend(tx, agent, question.id, "awaiting_answer")
    else:
        round = tx.get(rounds_table, job.round_id)
        rounds.record(tx, SYSTEM, round, "round.error", origin=failure.origin, message=failure.message)
        questions.ask(tx, job, sessions.of_round(tx, round).id, kind, failure.message, **about)
