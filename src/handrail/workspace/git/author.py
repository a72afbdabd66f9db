"""Whose name goes on a commit."""

import os
from collections.abc import Mapping
from pathlib import Path

from handrail.workspace.git import files

NAME, EMAIL = "handrail", "handrail@localhost"
SETTINGS = r"^(user|author)\.(name|email)$"


def choose(config: Mapping[str, str]) -> tuple[str, str]:
    """The user's identity by git's order of precedence, else handrail's."""

    def part(key: str) -> str:
        values = (os.environ.get(f"GIT_AUTHOR_{key.upper()}"), config.get(f"author.{key}"), config.get(f"user.{key}"))
        return " ".join(next(filter(None, values), "").split())

    name = part("name")
    return name if any(map(str.isalnum, name)) else NAME, part("email") or EMAIL


def variables(name: str = NAME, email: str = EMAIL) -> dict[str, str]:
    return {
        "GIT_AUTHOR_NAME": name,
        "GIT_AUTHOR_EMAIL": email,
        "GIT_COMMITTER_NAME": name,
        "GIT_COMMITTER_EMAIL": email,
    }


def remember(clone: Path, config: Mapping[str, str]) -> None:
    """The identity may be set in the user's repository alone, which the clone sees only when it fetches."""
    files.write(clone / "author", "\n".join(choose(config)))


def recall(clone: Path) -> dict[str, str]:
    file = clone / "author"
    return variables(*os.fsdecode(file.read_bytes()).splitlines()) if file.exists() else variables()
