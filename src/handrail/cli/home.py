"""Finding what a command is about, without creating a home only to refuse."""

import os

from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal


def is_new() -> bool:
    from handrail import config

    return not os.environ.get("HANDRAIL_DATABASE_URL") and not os.access(config.home() / "handrail.db", os.F_OK)


def actor() -> Actor:
    """For a command that needs an earlier round."""
    from handrail import config
    from handrail.team import users

    if is_new():
        raise Refusal(
            "not_found", f"{config.home()} has no round yet. Start one with `handrail run` or `handrail fix`."
        )
    return users.administrator()


def newest(named: str | None, states: tuple[str, ...] | None = None) -> tuple[Actor, str]:
    """The round that was named, else the newest in one of these states, else the newest."""
    from handrail.team import views

    person = actor()
    if named is not None:
        return person, named
    try:
        return person, views.newest_round(person, states)
    except Refusal:
        return person, views.newest_round(person)


def unfinished(named: str | None) -> tuple[Actor, str]:
    from handrail.team import views

    return newest(named, views.UNFINISHED)


def under_way(named: str | None) -> tuple[Actor, str]:
    from handrail.team import rounds

    return newest(named, rounds.LIVE)
