"""Tools that reach the person, the rest of the team, or what the team has written."""

from pydantic import Field

from handrail.agents import rendering
from handrail.agents.tools.registry import Enough, Left, Outcome, tool
from handrail.rules.actors import SYSTEM
from handrail.rules.artifacts import Shape, Words
from handrail.rules.errors import Refusal
from handrail.rules.roster import role_of
from handrail.store import tables
from handrail.store.tx import Row, Tx
from handrail.team import handoffs, pace, questions, turns


class Question(Shape):
    question: Words
    options: list[str] = []


class Handoff(Shape):
    to_agent: str
    note: str | None = None


class Kind(Shape):
    kind: str | None = Field(None, description="such as brief, stories, module_map, plan, adr")


class Delegation(Shape):
    task: Words


@tool()
def ask_user(tx: Tx, agent: Row, call: Question) -> Outcome:
    """Ask the person and wait. Only for what changes the result and has no sensible default."""
    if tx.get(tables.rounds, agent.round_id).unattended:
        turns.record(tx, agent, "question.unasked", text=call.question)
        return pace.ASSUME
    about = {"agent": agent.name, "job": agent.id, "options": call.options}
    question = questions.ask(tx, agent, agent.session_id, "question", call.question, **about)
    turns.suspend(tx, agent, question.id, "awaiting_answer")
    return Left()


@tool()
def offer_handoff(tx: Tx, agent: Row, call: Handoff) -> Outcome:
    """Offer your newest artifact to another agent. This ends your turn."""
    kind = role_of(agent.name).writes
    own = kind and tx.last(tables.artifacts, round_id=agent.round_id, kind=kind, author=agent.name)
    offered = handoffs.offer(turns.actor_of(agent), agent.session_id, call.to_agent, own.id if own else None, call.note)
    return Enough(f"The handoff to {call.to_agent}: {offered.outcome}.")


@tool()
def read_project(tx: Tx, agent: Row, call: Kind) -> Outcome:
    """Read the team's current artifacts."""
    if call.kind and call.kind not in rendering.KINDS:
        raise Refusal("invalid", f"kind must be one of {', '.join(rendering.KINDS)}.")
    kinds = [call.kind] if call.kind else [kind for kind in rendering.KINDS if kind not in ("prototype", "report")]
    return "\n\n".join(rendering.current(tx, tx.get(tables.rounds, agent.round_id), kinds)) or "There is none yet."


@tool()
def delegate_workflows(tx: Tx, agent: Row, call: Delegation) -> Outcome:
    """Have infra-workflows draft CI workflows, and wait. Its files join your next open_infra_pr."""
    helper = turns.spawn(tx, SYSTEM, tx.get(tables.sessions, agent.session_id), "infra-workflows", subject=agent.id)
    turns.start(tx, helper, f"infra asks: {call.task}")
    turns.suspend(tx, agent, helper.id, "working")
    return Left()
