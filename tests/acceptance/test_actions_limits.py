"""`parallelize` and `raise_max_parallel`."""

import threading

import pytest

from handrail.team import decisions, execution, listings, projects
from support.crew import meanwhile
from support.model import call
from support.replies import plan, team

GIVE_UP = call("report_blocked", reason="No idea.")


@pytest.mark.parametrize(("propose", "for_good"), [(execution.parallelize, 1), (execution.raise_max_parallel, 3)])
def test_an_approval_starts_more_developers_up_to_the_plans_own_limit(crew, propose, for_good):
    second_began, seen = threading.Event(), []

    def widen():
        action = propose(crew.member("developer"), crew.project, 3)
        seen.append(crew.tasks())
        decisions.approve(crew.member("maintainer"), action.id)
        assert second_began.wait(60)

    def look():
        seen.append(crew.tasks())
        second_began.set()

    two_agents = plan("a", "b", "c")
    two_agents["calls"][0]["arguments"]["modules"][0]["agents"] = 2
    steps = {"dev_lead": [two_agents], "T1": [meanwhile(widen, GIVE_UP)], "T2": [meanwhile(look, GIVE_UP)]}
    projects.change(crew.admin, crew.project, max_parallel=1)
    crew.start(team("a", "b", "c") | steps | {"T3": [GIVE_UP]}, unattended=True)
    assert [list(tasks.values()).count("working") for tasks in seen] == [1, 2]
    assert [action["status"] for action in crew.actions(propose.__name__)] == ["executed"]
    assert listings.project(crew.admin, crew.project)["max_parallel"] == for_good


@pytest.mark.parametrize(("decide", "agents"), [(decisions.deny, 5), (decisions.approve, 1)])
def test_a_denial_changes_nothing_and_an_approval_never_lowers_the_limit(crew, decide, agents):
    decide(crew.admin, execution.raise_max_parallel(crew.admin, crew.project, agents).id)
    assert listings.project(crew.admin, crew.project)["max_parallel"] == 2
