"""Tools that write artifacts, and those that propose something from them."""

from handrail.agents.tools.registry import Left, Outcome, await_decision, tool
from handrail.rules import artifacts as shapes
from handrail.rules import plans
from handrail.rules.errors import Refusal
from handrail.rules.messages import Json
from handrail.rules.text import some
from handrail.store import tables
from handrail.store.tx import Row, Tx
from handrail.team import (
    actions,
    architecture,
    artifacts,
    decisions,
    execution,
    projects,
    repository,
    retro,
    submissions,
    turns,
)


class Patch(shapes.Shape):
    agent: str
    instructions: shapes.Words


def _write(tx: Tx, agent: Row, kind: str, content: shapes.Shape) -> str:
    artifacts.write(tx, turns.actor_of(agent), tx.get(tables.sessions, agent.session_id), kind, content.model_dump())
    return "Saved."


@tool()
def write_brief(tx: Tx, agent: Row, brief: shapes.Brief) -> Outcome:
    """Save the brief. Each rule is one thing that must be true of the result."""
    return _write(tx, agent, "brief", brief)


@tool()
def write_stories(tx: Tx, agent: Row, call: shapes.Stories) -> Outcome:
    """Save all the stories, replacing earlier ones. The criteria of S1 get the ids S1.1, S1.2, ..."""
    brief = artifacts.newest(tx, tx.get(tables.rounds, agent.round_id), "brief")
    count = len(brief.content["rules"]) if brief else 0
    if brief and (wrong := {str(n) for story in call.stories for n in story.rules if not 1 <= n <= count}):
        raise Refusal("invalid", f"The brief's rules are numbered 1 to {count}, so none is {some(sorted(wrong))}.")
    uncovered = plans.uncovered_rules(brief.content, call.model_dump()["stories"]) if brief else []
    return _write(tx, agent, "stories", call) + (f" No story covers: {'; '.join(uncovered)}" if uncovered else "")


@tool()
def write_module_map(tx: Tx, agent: Row, module_map: shapes.ModuleMap) -> Outcome:
    """Save the project's whole module map, with the commands that set up and test a fresh checkout."""
    session = tx.get(tables.sessions, agent.session_id)
    projects.set_module_map(turns.actor_of(agent), agent.project_id, module_map.model_dump(), session)
    return "Saved."


@tool()
def write_prototype(tx: Tx, agent: Row, page: shapes.Document) -> Outcome:
    """Save a prototype. `body` is one self-contained HTML page."""
    return _write(tx, agent, "prototype", page)


@tool()
def write_rfc(tx: Tx, agent: Row, rfc: shapes.Document) -> Outcome:
    """Save an RFC. `body` is Markdown."""
    return _write(tx, agent, "rfc", rfc)


@tool()
def write_workflows(tx: Tx, agent: Row, drafts: shapes.Files) -> Outcome:
    """Save all your workflow files, replacing earlier drafts."""
    return _write(tx, agent, "workflows", drafts)


@tool()
def write_threat_model(tx: Tx, agent: Row, model: shapes.ThreatModel) -> Outcome:
    """Save the threat model of one story that is marked security. `story` is its key."""
    left = architecture.add_threat_model(tx, agent, model.model_dump())
    return f"Saved. Still without one: {', '.join(left)}." if left else "Saved. Every marked story has one."


@tool()
def write_diagnosis(tx: Tx, agent: Row, diagnosis: shapes.Diagnosis) -> Outcome:
    """Save what went wrong in the round."""
    retro.add_diagnosis(tx, agent, diagnosis.model_dump())
    return "Saved."


@tool()
def propose_instruction_patch(tx: Tx, agent: Row, patch: Patch) -> Outcome:
    """Propose lines to add to one agent's standing instructions in this project. A person decides."""
    outcome = await_decision(tx, agent, retro.propose_patch(tx, agent, patch.agent, patch.instructions))
    assert outcome, "no rule can grant a ceiling"
    return outcome


@tool()
def propose_execution_plan(tx: Tx, agent: Row, plan: shapes.Plan) -> Outcome:
    """Propose the plan and wait for the decision. `agents` is how many developers may work in a module at once."""
    return await_decision(tx, agent, execution.propose_plan(tx, agent, plan.model_dump())) or decisions.PLAN_APPROVED


@tool()
def open_adr_pr(tx: Tx, agent: Row, adr: shapes.Document) -> Outcome:
    """Add an architecture decision record to the delivery branch. `body` is Markdown."""
    return _pull_request(tx, agent, "open_adr_pr", f"Record the decision: {adr.title}", adr.model_dump())


@tool()
def open_infra_pr(tx: Tx, agent: Row, change: shapes.InfraChange) -> Outcome:
    """Add or replace CI and packaging files on the delivery branch, all in one pull request."""
    drafts = artifacts.newest(tx, tx.get(tables.rounds, agent.round_id), "workflows")
    merged = tx.find(tables.actions, round_id=agent.round_id, type="open_infra_pr", status="executed")
    drafted = drafts.content["files"] if drafts and all(action.at < drafts.at for action in merged) else []
    files = {file["path"]: file for file in drafted + change.model_dump()["files"]}
    if not files:
        raise Refusal("invalid", "files is empty.")
    payload = {"title": change.title, "files": list(files.values())}
    return _pull_request(tx, agent, "open_infra_pr", f"{change.title} ({some(list(files), 5)})", payload)


def _pull_request(tx: Tx, agent: Row, kind: str, summary: str, payload: Json) -> Outcome:
    repository.require(tx, agent.project_id)
    if tx.get(tables.rounds, agent.round_id).state != "open":
        raise Refusal("round_delivered", "This round is delivered, and its branch takes no more changes unasked.")
    session = tx.get(tables.sessions, agent.session_id)
    action = actions.propose(tx, turns.actor_of(agent), session, kind, summary, payload, job=agent.id)
    if outcome := await_decision(tx, agent, action):
        return outcome
    turns.suspend(tx, agent, submissions.open_pull_request(tx, action).id, "working")
    return Left()
