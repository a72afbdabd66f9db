"""The report: what a reviewer should look at first, then the evidence."""

import re
from collections.abc import Sequence

from handrail.delivery import proofs
from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.rules.text import clip, code, fenced, some
from handrail.store import tables
from handrail.store.db import query, snapshot
from handrail.store.tx import Row, Tx
from handrail.team import access, artifacts, branch, budget, execution, repository, retro, tasks, views

_ASSUMPTION = re.compile(r"\bAssum(?:ptions?|ed):\s*(.+?)(?=\s+Assum(?:ptions?|ed):|$)", re.MULTILINE)


@query
def markdown(tx: Tx, actor: Actor, round_id: str) -> str:
    round = access.fetch(tx, actor, tables.rounds, round_id, "viewer")
    stored = artifacts.newest(tx, round, "report")
    return compose(tx, round, stored.content["tests"] if stored and stored.content["commit"] == round.tip else None)


def diff(actor: Actor, round_id: str, task: str | None = None) -> str:
    """The delivery against its base, or the newest commit that a task handed in."""
    with snapshot() as tx:
        round = access.fetch(tx, actor, tables.rounds, round_id, "viewer")
        ends = round.base_commit, round.tip
        if task:
            made = tx.find(tables.submissions, round_id=round_id, task=tasks.by_key(tx, round_id, task).key)
            # A commit that has not passed SecOps may hold a secret.
            clean = [submission for submission in made if "secops" in submission.gates.get("passed", ())]
            ends = (clean[-1].start, clean[-1].commit) if clean else (None, None)
    return repository.clone(round.project_id).diff(*ends) if ends[0] != ends[1] else ""


def compose(tx: Tx, round: Row, final: Json | None) -> str:
    """`final` is the result of the tests on the final commit."""
    own = tasks.of_round(tx, round.id)
    merged = tx.find(tables.submissions, round_id=round.id, status="merged")
    criteria, standing = views.criteria(tx, round, own), proofs.standing(merged)
    proven = sum(criterion["status"] == "proven" for criterion in criteria)
    where = f" on {code(round.branch)} at {code(round.tip[:10])}" if round.branch else ""
    state = "in progress" if round.state == "open" else round.state
    lead = f"**{proven} of {len(criteria)} criteria proven**{where}. The round is {state}. {_text(round.reason or '')}"
    tested = final or next((s.gates["tests"] for s in reversed(merged) if s.task), None)
    sections = {
        "Look at this first": _bullets(_attention(own, merged, final)) or "Nothing stands out.",
        "Criteria": _criteria(criteria, standing),
        "Tests": _tests(execution.command(tx, round, "test_command"), tested),
        "Changes and verdicts": _bullets([_change(submission, own) for submission in merged]),
        "Assumptions": _bullets(_assumptions(tx, round, merged)),
        "How to run it": _how_to_run(tx, round),
        "Cost": _cost(budget.usage(tx, round.id)),
    }
    parts = [f"## {title}\n\n{body}" for title, body in sections.items() if body]
    return "\n\n".join([f"# {_text(branch.title(tx, round))}", lead.strip(), *parts]) + "\n"


def _text(words: str) -> str:
    """A model's words on one line, where they cannot pass for a heading, a link or a row of the report."""
    pieces = re.split(r"(`[^`]+`)", " ".join(clip(words, 3000).split()))
    return "".join(p if n % 2 else re.sub(r"([\\`*<\[\]])", r"\\\1", p) for n, p in enumerate(pieces))


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in dict.fromkeys(items))


def _attention(own: Sequence[Row], merged: Sequence[Row], final: Json | None) -> list[str]:
    left_out = [
        f"**{t.key} is {t.status}:** {_text(t.reason or '')}" for t in own if t.status in ("blocked", "skipped")
    ]
    noted = [f"{s.task or 'Pull request'}: {_text(point)}" for s in merged for point in s.gates["attention"]]
    flaky = (
        [f"Flaky on the final commit: {some([code(n) for n in final['flaky']])}."] if final and final["flaky"] else []
    )
    return left_out + noted + flaky


def _criteria(criteria: Sequence[Json], standing: Sequence[Json]) -> str:
    wanted = {criterion["id"]: f"**{criterion['id']}** {_text(criterion['text'])}" for criterion in criteria}
    by_name: dict[str, list[Json]] = {name: [] for name in wanted}
    for record in standing:
        by_name.setdefault(record["criterion"], []).append(record)
    rows = [
        [wanted.get(name) or f"**{_text(name)}**", *_evidence(record)]
        for name, records in by_name.items()
        for record in records or [{"status": "open"}]
    ]
    table = [["Criterion", "Status", "Tests", "Before", "After"], ["---"] * 5, *rows]
    return (
        "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in table) if rows else ""
    )


def _evidence(record: Json) -> list[str]:
    if record["status"] != "proven":
        return [record["status"], _text(record.get("unproven", "")), "", ""]
    tests = some([code(name) for name in record["tests"]], 4) or code(record["command"])
    return ["proven", tests, record["before"], record["after"]]


def _tests(command: str | None, result: Json | None) -> str:
    if not command or not result:
        return ""
    told = f"handrail ran {code(command)}: {result['told'].partition(';')[0]}."
    earlier = _bullets([code(name) for name in result["earlier"][:50]])
    return (
        f"{told}\n\nThese {len(result['earlier'])} failed before the round too, and did not block:\n\n{earlier}"
        if earlier
        else told
    )


def _change(submission: Row, own: Sequence[Row]) -> str:
    if not submission.task:
        return _text(submission.summary)
    task = next(task for task in own if task.key == submission.task)
    corrections = f" ({task.corrections} correction{'s' * (task.corrections > 1)})" if task.corrections else ""
    verdicts = [
        f"\n  - {verdict['agent']} approves: {_text(' '.join([verdict['summary'], *verdict['findings']]))}"
        for verdict in submission.verdicts
    ]
    return f"**{task.key}** {_text(task.title)}{corrections}: {_text(submission.summary)}{''.join(verdicts)}"


def _assumptions(tx: Tx, round: Row, merged: Sequence[Row]) -> list[str]:
    brief = artifacts.newest(tx, round, "brief")
    written = [brief.content["summary"]] if brief else []
    written += [story["description"] for story in artifacts.stories(tx, round)] + [s.summary for s in merged]
    unasked = tx.rows(retro.round_events(round.id).where(tables.events.c.type == "question.unasked"))
    return [_text(found) for text in written for found in _ASSUMPTION.findall(text)] + [
        f"{event.payload['agent']} decided alone: {_text(event.payload['text'])}" for event in unasked
    ]


def _how_to_run(tx: Tx, round: Row) -> str:
    if not round.branch or round.tip == round.base_commit:
        return ""
    setup, test = (execution.command(tx, round, name) for name in ("setup_command", "test_command"))
    lines = [f"git switch {round.branch}", setup, test and test.replace("{args}", "").strip()]
    return fenced("\n".join(filter(None, lines)), "sh")


def _cost(usage: Json) -> str:
    cost = (
        "Unknown cost (the model has no known price)" if usage["cost_usd"] is None else f"{usage['cost_usd']:.4f} USD"
    )
    tokens = f"{usage['input_tokens']:,} input and {usage['output_tokens']:,} output tokens"
    return f"{cost}: {usage['calls']} model calls, {tokens}."
