"""The command line inside the test's own process, which saves its start-up, and a small team for it to run."""

import contextlib
import io
import json
import os
from typing import NamedTuple
from unittest import mock

from handrail.cli.app import invoke
from handrail.store import db
from support.model import ScriptedModel, call, together
from support.replies import team


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def handrail(*words, stdin=b""):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="") for _ in range(2))
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
    ):
        status = invoke([str(word) for word in words])
    return Result(status, *(stream.detach().getvalue().decode() for stream in (out, err)))


@contextlib.contextmanager
def workplace(folder, answer):
    """A fresh home, a current folder and a scripted model, with none of the machine's own settings."""
    kept = {name: value for name, value in os.environ.items() if not _is_setting(name)}
    with ScriptedModel(answer) as model, contextlib.chdir(folder):
        settings = {"HANDRAIL_HOME": str(folder / "home"), "GIT_CEILING_DIRECTORIES": str(folder.parent)}
        with mock.patch.dict(os.environ, kept | model.env | settings, clear=True):
            try:
                yield model
            finally:
                db.close()


def _is_setting(name):
    return name.startswith(("HANDRAIL_", "GITHUB_", "GITLAB_", "GITEA_")) or name.endswith(("_API_KEY", "_BASE_URL"))


def greeter(title="Greeter"):
    """Keyword arguments for `script`. No story covers the brief's second rule."""
    brief = call("write_brief", title=title, summary="It greets.", rules=["Be polite.", "Speak Welsh."])
    return team("hello") | {"creative": [together(brief, call("offer_handoff", to_agent="po"))]}
