"""A round and its inbox as plain text, with the commands that go on from there."""

from collections import Counter
from textwrap import indent

from handrail.cli import cards
from handrail.cli.narration import short, who
from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.rules.roster import OBSERVERS
from handrail.rules.text import counted
from handrail.team import lookups, views

_TITLES = {
    "handoff": "Handoff",
    "propose_execution_plan": "Plan",
    "merge_protected": "Merge",
    "publish_delivery": "Publish",
    "run_command": "Command",
    "spend": "Budget",
    "stopped_short": "Question",
    "setup": "Set-up",
}


def title(item: Json) -> str:
    name = _TITLES.get(item["type"]) or item["type"].replace("_", " ").capitalize()
    asker = item["agent"] if item["type"] not in ("bring", "message") else None
    return f"{name} from {who(asker, item.get('task'))}" if asker else name


def spend(usage: Json) -> str:
    cost = usage["cost_usd"]
    price = "cost unknown" if cost is None else "under $0.01" if 0 < cost < 0.005 else f"${cost:.2f}"
    return f"{price}, {usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out"


def progress(task: Json) -> str:
    count = task["corrections"]
    return str(task["status"].replace("_", " ")) + (f", {counted(count, 'correction')}" if count else "")


def of_round(actor: Actor, round: Json) -> str:
    counts = Counter(criterion["status"] for criterion in round["criteria"])
    facts = {
        "Why": round["reason"],
        "Repository": round["repository"],
        "Branch": round["branch"] and _branch(round),
        "Pull request": round["pull_request"],
        "Criteria": ", ".join(f"{count} {status}" for status, count in counts.items()),
        "Spent": spend(round["usage"]),
    }
    lines = [f"Round {round['id']} is {round['status'].replace('_', ' ')}: {round['title']}"]
    lines += [f"  {name:<13}{value}" for name, value in facts.items() if value]
    for task in round["tasks"]:
        why = f" {short(task['reason'], 300)}" if task["reason"] and task["status"] in ("blocked", "skipped") else ""
        lines.append(f"  {task['key']:<12} {short(task['title'], 72)} ({progress(task)}){why}")
    blocks = ["\n".join(lines)]
    if found := lookups.newest_artifact(actor, round["id"], "diagnosis"):
        blocks.append(of_diagnosis(found.content))
    return "\n\n".join([*blocks, *(of_item(actor, item) for item in round["waiting"]), *_resumption(round)])


def of_diagnosis(diagnosis: Json) -> str:
    return cards.as_text(list(cards.of_artifact("diagnosis", diagnosis)))


def _branch(round: Json) -> str:
    if not round["pushed"]:
        has_work = any(task["status"] == "merged" for task in round["tasks"])
        how = f"; `handrail diff {round['id']}` prints the merged work as a patch" * has_work
        return f"{round['branch']} (not in the repository{how})"
    behind = "" if round["pushed"] == round["commit"] else " (without the newest work)"
    return f"{round['branch']} at {round['pushed'][:12]}{behind}"


def of_item(actor: Actor, item: Json) -> str:
    body = indent(cards.as_text(cards.of_item(actor, item)), "  ")
    return "\n".join([f"{title(item)} ({item['id']})", body, "", *(f"  {line}" for line in commands(item))])


def placed(actor: Actor, item: Json) -> str:
    """For a list that spans projects."""
    project = lookups.project(actor, item["project_id"])
    where = ", ".join(filter(None, [project.location or project.name, item["round_id"]]))
    return f"{of_item(actor, item)}\n  # in {where}"


def setup_faults(round: Json) -> list[Json]:
    """A command tells these last, as its complaint."""
    return [item for item in views.own_halts(round["waiting"]) if item["type"] == "setup"]


def next_steps(round: Json) -> list[str]:
    lines, told_last = [], setup_faults(round)
    for item in round["waiting"]:
        what = "" if item in told_last else f" {short(item['summary'], 1000)}"
        lines += [f"{title(item)}:{what}", *(f"  {line}" for line in commands(item))]
    return lines + _resumption(round)


def _resumption(round: Json) -> list[str]:
    return [f"To try again: handrail resume {round['id']}"] if round["status"] == "failed" else []


def held_up_by(item: Json) -> str:
    return "retrospective" if item["agent"] in OBSERVERS else "round"


def commands(item: Json) -> list[str]:
    approve, deny, answer = (f"handrail {verb} {item['id']}" for verb in ("approve", "deny", "answer"))
    match item["type"]:
        case "setup" | "stopped":
            dismiss = [f"{deny}   # end the retrospective"] * (item["agent"] in OBSERVERS)
            return [f"handrail resume {item['round_id']}", *dismiss]
        case "spend":
            return [approve, f"{deny}   # end the {held_up_by(item)}"]
        case "question" | "stopped_short" | "message":
            return [f"{answer} TEXT"]
        case "blocked_task":
            return [f"{answer} TEXT   # retry with guidance", f"{deny}          # skip it and its dependants"]
        case "merge_protected" | "publish_delivery":
            return [f"handrail report {item['round_id']}", approve, f"{deny} --reason TEXT   # ask for changes"]
    return [approve] if item["kind"] == "question" else [approve, f"{deny} --reason TEXT"]
