"""Whether a plan holds together, and which of its tasks may start."""

from collections import Counter
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Protocol

from handrail.rules.errors import Refusal
from handrail.rules.messages import Json

MAX_CORRECTIONS = 3
MAX_BLOCKED_IN_A_ROW = 3
UNDER_WAY = ("working", "in_review")
SETTLED = ("merged", "skipped")


class Task(Protocol):
    key: str
    title: str
    module: str
    status: str
    after: list[str]


def check_order(field: str, graph: Mapping[str, Sequence[str]]) -> None:
    if unknown := sorted({name for names in graph.values() for name in names} - graph.keys()):
        raise ValueError(f"{field} names {', '.join(unknown)}, which is not in this list")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as cycle:
        raise ValueError(f"{field} has a cycle: {' -> '.join(cycle.args[1])}") from None


def story_criteria(story: Json) -> dict[str, str]:
    return {f"{story['key']}.{number}": text for number, text in enumerate(story["criteria"], 1)}


def criteria(stories: Sequence[Json]) -> dict[str, str]:
    """Each criterion's text by its id."""
    return {name: text for story in stories for name, text in story_criteria(story).items()}


def stories_of(names: Sequence[str], stories: Sequence[Json]) -> list[Json]:
    return [story for story in stories if story_criteria(story).keys() & set(names)]


def check_plan(plan: Json, stories: Sequence[Json], module_map: Json) -> None:
    known = [module["name"] for module in module_map["modules"]]
    staffed = {module["name"] for module in plan["modules"]}
    planned = {name for task in plan["tasks"] for name in task["criteria"]}
    wanted = criteria(stories).keys()
    faults = {
        f"The module map has only {', '.join(known)}, not": staffed - set(known),
        "Add these to modules, with at least one agent each:": {task["module"] for task in plan["tasks"]} - staffed,
        "No story has the criteria": planned - wanted,
        "No task covers the criteria": wanted - planned,
    }
    if found := [f"{text} {', '.join(sorted(names))}." for text, names in faults.items() if names]:
        raise Refusal("invalid", " ".join(found))


def check_against_begun(plan: Json, begun: Sequence[Task]) -> None:
    """A task that has begun is not run again, so other work under its key would be lost."""
    titles = {task["key"]: task["title"] for task in plan["tasks"]}
    if reused := [f"{task.key} ({task.title})" for task in begun if titles.get(task.key, task.title) != task.title]:
        advice = "Keep their titles, and give new work new keys."
        raise Refusal("invalid", f"These tasks have begun and cannot change: {', '.join(reused)}. {advice}")


def uncovered_rules(brief: Json, stories: Sequence[Json]) -> list[str]:
    covered = {number for story in stories for number in story["rules"]}
    return [rule for number, rule in enumerate(brief["rules"], 1) if number not in covered]


def task_for_each_story(stories: Sequence[Json], module: str) -> list[Json]:
    return [
        {"key": f"T{number}", "title": story["title"], "module": module, "criteria": list(story_criteria(story))}
        for number, story in enumerate(stories, 1)
    ]


def startable(tasks: Sequence[Task], max_parallel: int, staffing: Mapping[str, int]) -> list[str]:
    merged = {task.key for task in tasks if task.status == "merged"}
    busy = Counter(task.module for task in tasks if task.status in UNDER_WAY)
    keys = []
    for task in tasks:
        has_room = busy.total() < max_parallel and busy[task.module] < staffing.get(task.module, max_parallel)
        if task.status == "queued" and has_room and merged.issuperset(task.after):
            busy[task.module] += 1
            keys.append(task.key)
    return keys


def with_dependants(key: str, tasks: Sequence[Task]) -> set[str]:
    found = {key}
    while more := {task.key for task in tasks if found.intersection(task.after)} - found:
        found |= more
    return found
