"""The report: what a reviewer should look at first, then the evidence."""

import re
from collections import Counter
from collections.abc import Sequence

from handrail.delivery import proofs, secops
from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.rules.text import clip, code, fenced, some
from handrail.store import tables
from handrail.store.db import query, snapshot
from handrail.store.tx import Row, Tx
from handrail.team import access, artifacts, branch, execution, repository, retro, tasks, views

_ASSUMPTION = re.compile(r"\bAssum(?:ptions?|ed):\s*(.+?)(?=\s+Assum(?:ptions?|ed):|$)", re.MULTILINE)
_MOST_LISTED = 50


@query
def markdown(tx: Tx, actor: Actor, round_id: str) -> str:
    round = access.fetch(tx, actor, tables.rounds, round_id, "viewer")
    stored = artifacts.newest(tx, round, "report")
    return compose(tx, round, stored.content["tests"] if stored and stored.content["commit"] == round.tip else None)


def diff(actor: Actor, round_id: str, task: str | None = None) -> str:
    """The delivery against its base, or the newest commit that a task handed in."""
    with snapshot() as tx:
        round = access.fetch(tx, actor, tables.rounds, round_id, "viewer")
        ends, is_cleared = (round.base_commit, round.tip), True
        if task:
            made = tx.find(tables.submissions, round_id=round_id, task=tasks.by_key(tx, round_id, task).key)
            if not (newest := next((submission for submission in reversed(made) if submission.commit), None)):
                return ""
            ends, is_cleared = (newest.start, newest.commit), "secops" in newest.gates.get("passed", ())
    if ends[0] == ends[1]:
        return ""
    clone = repository.clone(round.project_id)
    return clone.diff(*ends) if is_cleared else secops.masked_diff(clone, *ends)


def compose(tx: Tx, round: Row, final: Json | None) -> str:
    """`final` is the result of the tests on the final commit."""
    own = tasks.of_round(tx, round.id)
    merged = tx.find(tables.submissions, round_id=round.id, status="merged")
    returned = tx.find(tables.submissions, round_id=round.id, status="returned")
    shown = views.describe(tx, round)
    criteria, standing = shown["criteria"], proofs.standing(merged)
    proven = sum(criterion["status"] == "proven" for criterion in criteria)
    where = f" on {code(round.branch)} at {code(round.tip[:10])}" if _is_on_branch(round) else ""
    status = shown["status"] if round.state == "open" else round.state
    state = "in progress" if status == "running" else status.replace("_", " ")
    lead = f"**{proven} of {len(criteria)} criteria proven**{where}. The round is {state}. {_text(round.reason or '')}"
    numbers = {task.key: task.n for task in own}
    in_order = sorted(merged, key=lambda submission: numbers.get(submission.task, 0))
    tested = final or next((s.gates["tests"] for s in reversed(merged) if s.task), None)
    sections = {
        "Look at this first": _bullets(_attention(own, merged, final)) or "Nothing stands out." * bool(merged),
        "Criteria": _criteria(criteria, standing, own),
        "Tests": _tests(tested, merged),
        "Changes and verdicts": _bullets([_change(submission, own, returned) for submission in in_order]),
        "Assumptions": _bullets(_assumptions(tx, round, merged)),
        "How to run it": _how_to_run(tx, round),
        "Cost": _cost(shown["usage"]),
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
        f"**{t.key} is {t.status}** ({_text(t.title)}): {_text(clip(t.reason or '', 600))}"
        for t in own
        if t.status in ("blocked", "skipped")
    ]
    # A point that every task shares, such as an unknown runner, is made once.
    about: dict[str, list[str]] = {}
    for submission in merged:
        for point in submission.gates["attention"]:
            about.setdefault(point, []).append(submission.task or "Pull request")
    noted = [f"{_text(point)} ({some(list(dict.fromkeys(keys)))})" for point, keys in about.items()]
    known = {name for submission in merged for name in submission.gates["tests"].get("flaky", ())}
    flaky = [code(name) for name in (final or {}).get("flaky", ()) if name not in known]
    return left_out + noted + [f"Flaky on the final commit: {some(flaky)}."] * bool(flaky)


def _criteria(criteria: Sequence[Json], standing: Sequence[Json], own: Sequence[Row]) -> str:
    asked = {task.key: task.title for task in own} | {criterion["id"]: criterion["text"] for criterion in criteria}
    by_name: dict[str, list[Json]] = {criterion["id"]: [] for criterion in criteria}
    for record in standing:
        by_name.setdefault(record["criterion"], []).append(record)
    rows = [
        [f"**{_text(name)}** {_text(clip(asked.get(name, ''), 400))}".strip(), *_evidence(record)]
        for name, records in by_name.items()
        for record in records or [{"status": "open"}]
    ]
    table = [["Criterion", "Status", "Tests", "Before", "After"], ["---"] * 5, *rows] if rows else []
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in table)


def _evidence(record: Json) -> list[str]:
    if record["status"] in ("open", "unproven"):
        return [f"**{record['status']}**", _text(record.get("unproven", "")), "", ""]
    tests = some([code(name) for name in record["tests"]], 4) or code(record["command"])
    if record["status"] == "moved":
        return ["proven by earlier tests", tests, "not seen to fail", record["after"]]
    return ["proven", tests, record["before"], record["after"]]


def _tests(result: Json | None, merged: Sequence[Row]) -> str:
    if not result:
        return ""
    runner = f"read from {result['runner']}" if result["runner"] else "the runner is unknown, so that alone decides"
    parts = [f"handrail ran {code(result['command'])} in a clean checkout: {result['counts']} ({runner})."]
    if earlier := result["earlier"]:
        rest = [f"and {len(earlier) - _MOST_LISTED} more"] * (len(earlier) > _MOST_LISTED)
        parts += ["Already failing before this work:", _bullets([*map(code, earlier[:_MOST_LISTED]), *rest])]
    if hooks := dict.fromkeys(s.gates["passed"]["hooks"] for s in merged if "hooks" in s.gates["passed"]):
        parts.append(f"pre-commit hooks that passed: {_text('; '.join(hooks))}.")
    return "\n\n".join(parts)


def _change(submission: Row, own: Sequence[Row], returned: Sequence[Row]) -> str:
    if not submission.task:
        return f"**Pull request** {_text(submission.summary)}"
    task = next(task for task in own if task.key == submission.task)
    lines = [f"**{task.key}** {_text(task.title)}", f"The developer says: {_text(submission.summary)}"]
    senders = Counter(_sender(earlier) for earlier in returned if earlier.task == task.key)
    if named := [sender + f" ({times} times)" * (times > 1) for sender, times in senders.items()]:
        lines.append(f"Sent back by: {', '.join(named)}.")
    lines.append(f"SecOps: {submission.gates['passed']['secops']}.")
    lines += [
        f"{verdict['agent']} approves: {_text(' '.join([verdict['summary'], *verdict['findings']]))}"
        for verdict in submission.verdicts
    ]
    return "\n  - ".join(lines)


def _sender(returned: Row) -> str:
    if gate := returned.gates.get("objected"):
        return f"the {gate} gate"
    approved = returned.verdicts and all(verdict["verdict"] == "approve" for verdict in returned.verdicts)
    return "the merge queue" if approved else "qa" if returned.gates else "a gate that could not run"


def _assumptions(tx: Tx, round: Row, merged: Sequence[Row]) -> list[str]:
    brief = artifacts.newest(tx, round, "brief")
    written = [brief.content["summary"]] if brief else []
    written += [story["description"] for story in artifacts.stories(tx, round)] + [s.summary for s in merged]
    unasked = tx.rows(retro.round_events(round.id).where(tables.events.c.type == "question.unasked"))
    return [_text(found) for text in written for found in _ASSUMPTION.findall(text)] + [
        f"{event.payload['agent']} decided alone: {_text(event.payload['text'])}" for event in unasked
    ]


def _is_on_branch(round: Row) -> bool:
    """A delivery's report is also its pull request's body, so it is written as for the published branch."""
    return round.state == "delivered" or (round.tip is not None and round.tip == views.pushed(round))


def _how_to_run(tx: Tx, round: Row) -> str:
    if not _is_on_branch(round):
        return ""
    setup, test = (execution.command(tx, round, name) for name in ("setup_command", "test_command"))
    lines = [setup, test and test.replace("{args}", "").strip()]
    if round.state != "merged":
        # handrail cannot revise a branch of yours while it is checked out.
        lines = [f"git switch {round.branch}", *lines, "git switch -"]
    return fenced("\n".join(filter(None, lines)), "sh")


def _cost(usage: Json) -> str:
    cost = (
        "Unknown cost (the model has no known price)" if usage["cost_usd"] is None else f"{usage['cost_usd']:.4f} USD"
    )
    tokens = f"{usage['input_tokens']:,} input and {usage['output_tokens']:,} output tokens"
    return f"{cost}: {usage['calls']} model call{'s' * (usage['calls'] != 1)}, {tokens}."
