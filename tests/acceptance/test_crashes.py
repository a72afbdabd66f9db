"""A seeded sample of scripts/crash_sweep.py: a killed round ends exactly as an unharmed one does."""

import random

import pytest

from support.crashes import Round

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
