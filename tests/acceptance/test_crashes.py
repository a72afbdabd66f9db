"""A seeded sample of scripts/crash_sweep.py: a killed round ends exactly as an unharmed one does."""

import random
import signal

import pytest

from handrail.store import tables
from support.crashes import Round, Site
from support.model import call, script, together
from support.replies import build, function, report, write
from support.repos import commit

SAMPLES = 4


@pytest.fixture(scope="module")
def unharmed(launcher, tmp_path_factory):
    with Round(launcher, tmp_path_factory.mktemp("unharmed")) as round:
        return round.play(), round.outcome()


@pytest.mark.parametrize("part", range(SAMPLES))
def test_a_kill_at_a_commit_or_a_git_effect_changes_nothing(launcher, unharmed, tmp_path, part):
    points, expected = unharmed
    kind = ("commit", "git")[part % 2]
    # The count varies a little with the threads' order, so the last few may not come.
    numbers = [number for number, point in enumerate(points[:-30], 1) if kind in point.split()]
    with Round(launcher, tmp_path) as round:
        round.play(kill_at=numbers[int(len(numbers) * (part + random.Random(part).random()) / SAMPLES)])
        assert round.kills == 1
        assert round.outcome() == expected


def test_kills_at_random_instants_change_nothing(launcher, unharmed, tmp_path, new_database):
    with Round(launcher, tmp_path, new_database()) as round:
        round.play(random_kills=8, chance=random.Random(1))
        assert round.kills
        assert round.outcome() == unharmed[1]


@pytest.mark.parametrize("then", ["resume", "cancel"])
def test_a_kill_while_a_conflict_becomes_a_task_leaves_no_worktree(launcher, tmp_path, then):
    mended = together(write(hello=f"# Theirs.\n{function('hello')}"), call("report_done", summary="Mended."))
    answer = script(T1=[together(build("hello"), report("hello"))], T2=[mended])
    with Site(launcher, tmp_path, answer) as site:
        assert site.fix("--yes").wait() == 0
        commit(tmp_path / "app", {"hello.py": "# Theirs.\n"})
        [merge] = site.rows(tables.actions, status="pending")
        assert site.start("approve", merge.id, kill_at="after git read-tree").wait() == -signal.SIGKILL
        assert len(site.rows(tables.tasks)) == 1 and any(site.home.glob("projects/*/work/task-*"))
        site.run(then, status=int(then == "cancel"))
        assert [task.status for task in site.rows(tables.tasks)] == ["merged"] * (2 if then == "resume" else 1)
        assert not list(site.home.glob("projects/*/work/*"))
