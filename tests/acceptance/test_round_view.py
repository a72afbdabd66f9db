"""A round as it is shown, alone and in a list."""

import sqlalchemy as sa

from handrail.store import db
from handrail.team import listings, rounds, views
from support.cli import handrail
from support.model import call, together
from support.replies import brief, build, report, small_project, team
from support.repos import git

GIVE_UP = call("report_blocked", reason="No idea.")


def test_a_branch_is_not_shown_as_there_before_it_is(shop):
    repo = small_project(shop.folder / "repo")
    round = shop.fix(repo, "--token-budget", 10, dev=[together(build("hello"), report("hello"))])
    assert (round["status"], round["pushed"], git(repo, "branch", "--list", "handrail/*")) == ("over_budget", None, "")
    assert f"{round['branch']} (not in the repository)\n" in handrail("status").out
    assert round["branch"] not in shop.report() and "The round is over budget." in shop.report()
    while round["status"] == "over_budget":
        round = shop.decide("approve", round, "spend")
    assert round["pushed"] == round["commit"] == git(repo, "rev-parse", round["branch"])
    assert f"{round['branch']} at {round['commit'][:12]}\n" in handrail("status").out


def test_merged_work_can_be_had_while_the_round_waits_and_cancelling_leaves_no_task_queued(shop):
    steps = team("one", "two", "three", after={"T3": ["T2"]}) | {"T2": [GIVE_UP]}
    round = shop.run(small_project(shop.folder / "repo"), yes=False, **steps)
    for _ in ("brief", "plan"):
        round = shop.json("approve", round["waiting"][0]["id"])
    assert f"`handrail diff {round['id']}`" in handrail("status").out and "+def one" in handrail("diff").out
    assert "The round is waiting." in shop.report()
    assert [task["status"] for task in shop.json("cancel")["tasks"]] == ["merged", "blocked", "skipped"]


def test_a_branch_is_shown_where_it_stands_while_newer_work_is_held_back(shop):
    repo = small_project(shop.folder / "repo")
    steps = {"T1": [together(build("hello"), report("hello"))], "T2": [together(build("bye"), report("bye", "T2"))]}
    delivered = shop.fix(repo, **steps)
    git(repo, "switch", delivered["branch"])
    stuck = shop.json("revise", "--request", "Say bye too")
    assert stuck["commit"] != stuck["pushed"] == git(repo, "rev-parse", "HEAD")
    assert f"at {delivered['commit'][:12]} (without the newest work)\n" in handrail("status").out
    assert "git switch" not in shop.report()


def test_more_rounds_in_a_list_cost_no_more_queries(crew):
    def listed():
        statements, engine = [], db.database().engine

        def note(_connection, _cursor, statement, *_):
            statements.append(statement)

        sa.event.listen(engine, "before_cursor_execute", note)
        found = listings.rounds(crew.admin, crew.project)
        sa.event.remove(engine, "before_cursor_execute", note)
        return found, len(statements)

    crew.start(team("hello") | {"T1": [GIVE_UP]}, unattended=True)
    _, for_one = listed()
    for title in ("Second", "Third"):
        rounds.cancel(crew.admin, crew.round)
        crew.start({"creative": [together(brief("Draft"), brief(title)), call("ask_user", question="Which?")]})
    found, for_three = listed()
    assert for_three == for_one
    assert found == [views.round(crew.admin, round["id"]) for round in found]
    assert [(r["title"], len(r["tasks"]), len(r["criteria"]), len(r["waiting"])) for r in found] == [
        ("Names", 1, 1, 0),
        ("Second", 0, 0, 0),
        ("Third", 0, 0, 1),
    ]
