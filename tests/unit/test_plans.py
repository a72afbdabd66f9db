from collections import Counter
from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from handrail.rules import plans
from handrail.rules.artifacts import ModuleMap, Plan, Stories
from handrail.rules.errors import Refusal

seeded = settings(derandomize=True, deadline=None, database=None)
STORIES = [{"key": "S1", "title": "One", "criteria": ["a", "b"], "rules": [2]}]
MODULES = {"modules": [{"name": "core"}, {"name": "web"}]}


@dataclass
class Task:
    key: str
    module: str = "core"
    after: list[str] = field(default_factory=list)
    status: str = "queued"
    title: str = "Work"


@st.composite
def task_lists(draw):
    keys = [f"T{n}" for n in range(draw(st.integers(1, 8)))]
    earlier = (st.lists(st.sampled_from(keys[:n]), max_size=2) if n else st.just([]) for n in range(len(keys)))
    made = [Task(key, draw(st.sampled_from(["core", "web"])), draw(next(earlier))) for key in keys]
    return draw(st.permutations(made))


def plan(modules=(("core", 1),), **changes):
    task = {"key": "T1", "title": "Work", "module": "core", "criteria": ["S1.1", "S1.2"]} | changes
    return {"summary": "All", "modules": [{"name": name, "agents": n} for name, n in modules], "tasks": [task]}


def check(proposed):
    plans.check_plan(Plan.model_validate(proposed).model_dump(), STORIES, MODULES)


@pytest.mark.parametrize(
    ("proposed", "said"),
    [
        (plan() | {"tasks": []}, "at least 1"),
        (plan([("core", 0)]), "greater than or equal to 1"),
        (plan([("core", 1), ("moon", 1)]), "not moon"),
        (plan(module="web"), "at least one agent each: web"),
        (plan(criteria=["S1.1"]), "No task covers the criteria S1.2"),
        (plan(criteria=["S1.1", "S1.2", "S9.1"]), "No story has the criteria S9.1"),
        (plan(after=["T1"]), "cycle"),
        (plan(after=["T7"]), "T7"),
        (plan() | {"tasks": plan()["tasks"] * 2}, "used twice"),
    ],
)
def test_a_faulty_plan_is_told_what_to_change(proposed, said):
    check(plan())
    with pytest.raises((Refusal, ValidationError), match=said):
        check(proposed)


def test_a_newer_plan_cannot_put_other_work_under_a_begun_key():
    plans.check_against_begun(plan(), [Task("T1"), Task("T2", title="Left out")])
    with pytest.raises(Refusal, match="new keys"):
        plans.check_against_begun(plan(title="Other work"), [Task("T1")])


@pytest.mark.parametrize(
    ("needs", "said"), [({"a": ["b"], "b": ["a"]}, "cycle"), ({"a": ["c"]}, "names c"), ({"lead": []}, "dev-lead")]
)
def test_a_faulty_module_map_is_refused(needs, said):
    modules = [{"name": name, "purpose": "It", "paths": ["."], "depends_on": used} for name, used in needs.items()]
    with pytest.raises(ValidationError, match=said):
        ModuleMap.model_validate({"modules": modules, "test_command": "true"})


@pytest.mark.parametrize("stories", [[], STORIES * 2, [STORIES[0] | {"criteria": []}], [STORIES[0] | {"key": "S\n1"}]])
def test_stories_need_distinct_plain_keys_and_criteria(stories):
    with pytest.raises(ValidationError):
        Stories.model_validate({"stories": stories})


def test_the_rules_that_no_story_covers_are_named():
    assert plans.uncovered_rules({"rules": ["first", "second", "third"]}, STORIES) == ["first", "third"]


@seeded
@given(task_lists(), st.integers(1, 4), st.integers(1, 3), st.randoms(use_true_random=False))
def test_scheduling_keeps_every_limit_and_finishes_every_task(tasks, max_parallel, in_core, chance):
    by_key = {task.key: task for task in tasks}
    for _ in tasks:
        for key in plans.startable(tasks, max_parallel, {"core": in_core}):
            assert all(by_key[earlier].status == "merged" for earlier in by_key[key].after)
            by_key[key].status = chance.choice(plans.UNDER_WAY)
        busy = [task for task in tasks if task.status in plans.UNDER_WAY]
        assert len(busy) <= max_parallel
        assert Counter(task.module for task in busy)["core"] <= in_core
        assert not plans.startable(tasks, max_parallel, {"core": in_core})
        chance.choice(busy).status = "merged"
    assert {task.status for task in tasks} == {"merged"}


@seeded
@given(task_lists())
def test_dependants_are_exactly_the_tasks_that_could_never_start(tasks):
    tasks[0].status = "blocked"
    while ready := plans.startable(tasks, 1, {}):
        next(task for task in tasks if task.key in ready).status = "merged"
    assert plans.with_dependants(tasks[0].key, tasks) == {task.key for task in tasks if task.status != "merged"}
