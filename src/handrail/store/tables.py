"""Every table. `id` is the public name of a row, and `n` gives rows their order."""

from functools import partial
from typing import Any

import sqlalchemy as sa

from handrail.store.encoding import Text, new_id, now

metadata = sa.MetaData()
_JSON = sa.JSON(none_as_null=True)
_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _table(name: str, prefix: str | None, *parts: sa.schema.SchemaItem) -> sa.Table:
    named = [_column("id", unique=True, default=partial(new_id, prefix)), _column("at", default=now)] if prefix else []
    return sa.Table(name, metadata, sa.Column("n", _SERIAL, primary_key=True), *named, *parts)


def _column(name: str, kind: Any = Text, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _optional(name: str, kind: Any = Text, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, **options)


def _count(name: str) -> sa.Column[Any]:
    return _column(name, sa.BigInteger, default=0)


def _flag(name: str) -> sa.Column[Any]:
    return _column(name, sa.Boolean, default=False)


def _list(name: str) -> sa.Column[Any]:
    return _column(name, _JSON, default=list)


def _of(parent: str, *, optional: bool = False) -> sa.Column[Any]:
    return sa.Column(f"{parent}_id", Text, sa.ForeignKey(f"{parent}s.id"), nullable=optional)


def _index(table: str, *columns: str, only_one_where: str | None = None) -> sa.Index:
    name = "_".join([table, *columns, *(["once"] if only_one_where else [])])
    where = sa.text(only_one_where) if only_one_where else None
    return sa.Index(name, *columns, unique=where is not None, sqlite_where=where, postgresql_where=where)


users = _table("users", "usr", _column("name"), _flag("admin"), _index("users", "admin", only_one_where="admin = true"))

tokens = _table(
    "tokens",
    "tok",
    _of("user"),
    _column("hash", unique=True),
    _column("kind"),  # api, link or browser
    _optional("parent"),  # the token that a browser signed in with
    _optional("expires"),
)

projects = _table(
    "projects",
    "prj",
    _column("name"),
    _optional("location", unique=True),  # where the repository is, or is to be born
    _optional("base_branch"),
    _optional("provision_error"),
    _column("pace"),
    _count("max_parallel"),
    _column("budget_usd", sa.Double),
    _optional("token_budget", sa.BigInteger),
    _optional("test_command"),
    _optional("setup_command"),
    _optional("model"),
    _list("policy"),
    _list("waived"),
)

members = _table(
    "members", None, _of("project"), _of("user"), _column("role"), sa.UniqueConstraint("user_id", "project_id")
)

repositories = _table(
    "repositories", "rep", _of("project"), _column("location"), _column("origin"), sa.UniqueConstraint("project_id")
)

rounds = _table(
    "rounds",
    "rnd",
    _of("project"),
    _column("kind"),
    _column("state", default="open"),  # open, delivered, merged, cancelled or failed
    _optional("reason"),
    _column("started_by"),
    _column("title"),
    _column("request"),
    _optional("issue"),
    _optional("model"),
    _optional("pace"),  # None follows the project's, as max_parallel does
    _optional("max_parallel", sa.BigInteger),
    _flag("unattended"),
    _list("allow"),
    _column("budget_usd", sa.Double),
    _optional("token_budget", sa.BigInteger),
    _optional("test_command"),
    _optional("setup_command"),
    _optional("plan_id"),
    _optional("stories_id"),
    _column("staffing", _JSON, default=dict),
    _count("blocked_in_a_row"),
    _flag("tried"),  # set-up and tests have started on the base
    _optional("base_branch"),
    _optional("detached_in"),  # the linked worktree whose HEAD, on no branch, is the base
    _optional("base_commit"),
    _optional("branch"),
    _optional("tip"),  # the head of the delivery branch; git refs only follow it
    _optional("pushed"),  # where the branch stands in the project's repository
    _optional("publish_to"),
    _optional("published"),
    _optional("pull_number", sa.BigInteger),
    _optional("pull_request"),
    _list("feedback_used"),
    _index("rounds", "project_id", "n"),
    _index("rounds", "state"),
    _index("rounds", "project_id", only_one_where="kind = 'build' AND state IN ('open', 'delivered')"),
)

sessions = _table(
    "sessions",
    "ses",
    _of("project"),
    _of("round", optional=True),
    _column("kind"),
    _column("status", default="open"),
    _count("seq"),
    _column("hash", default=""),
    _index("sessions", "project_id", "n"),
    _index("sessions", "round_id"),
    _index("sessions", "round_id", only_one_where="kind = 'execution' AND status = 'open'"),
)

events = _table(
    "events",
    None,
    _of("session"),
    _count("seq"),
    _column("type"),
    _column("at"),
    _column("actor_kind"),
    _column("actor_id"),
    _column("payload", _JSON),
    _column("hash"),
    sa.UniqueConstraint("session_id", "seq"),
)

artifacts = _table(
    "artifacts",
    "art",
    _of("project"),
    _of("round", optional=True),
    _column("kind"),
    _column("author"),
    _column("content", _JSON),
    _index("artifacts", "project_id", "n"),
    _index("artifacts", "project_id", "kind", "n"),
    _index("artifacts", "round_id", "kind", "n"),
)

agents = _table(
    "agents",
    "agt",
    _of("project"),
    _of("round"),
    _of("session"),
    _column("name"),
    _optional("task"),
    _optional("subject"),  # the submission it reviews, the stories it models or the agent it answers to
    _flag("active"),  # addressable, and its session is open
    _column("status", default="idle"),
    _optional("waits_on"),
    _flag("started"),  # its first open call may have begun
    _flag("stopped"),  # a person ended its last turn, so the pace leaves the next step to a person
    _list("mail"),
    _count("steps"),
    _count("reminders"),
    _count("floor"),  # compaction has replaced the messages between the first and this one
    _count("calls"),
    _count("input_tokens"),
    _count("output_tokens"),
    _count("cached_tokens"),
    _count("unpriced_tokens"),
    _column("cost_usd", sa.Double, default=0),
    _count("reserved_tokens"),
    _optional("reserved_usd", sa.Double),
    _index("agents", "round_id"),
    _index("agents", "session_id"),
    _index("agents", "project_id", "active"),
)

messages = _table("messages", None, _of("agent"), _column("body", _JSON), _index("messages", "agent_id", "n"))

handoffs = _table(
    "handoffs",
    "hnd",
    _of("project"),
    _of("round"),
    _of("session"),
    _column("from_agent"),
    _column("to_agent"),
    _of("artifact", optional=True),
    _optional("note"),
    _column("offered_by"),  # the kind of actor
    _column("status", default="offered"),
    _optional("reason"),
    _optional("replaced_by"),
    _index("handoffs", "project_id", "n"),
    _index("handoffs", "round_id"),
    _index("handoffs", "status", "at"),
    _index("handoffs", "project_id", "to_agent", only_one_where="status = 'offered'"),
)

actions = _table(
    "actions",
    "act",
    _of("project"),
    _of("round", optional=True),
    _of("session"),
    _column("type"),
    _column("status"),
    _optional("agent"),
    _optional("job"),  # what the decision wakes
    _optional("call_id"),
    _column("summary"),
    _column("payload", _JSON),
    _optional("decided_by"),
    _optional("reason"),
    _index("actions", "project_id", "n"),
    _index("actions", "round_id", "type"),
    _index("actions", "status", "at"),
)

questions = _table(
    "questions",
    "qst",
    _of("project"),
    _of("round"),
    _of("session", optional=True),
    _column("type"),
    _column("status", default="open"),  # open, answered or withdrawn
    _optional("agent"),
    _optional("job"),
    _optional("task"),
    _column("text"),
    _list("options"),
    _optional("origin"),
    _optional("answer"),
    _index("questions", "round_id", "status"),
    _index("questions", "status", "at"),
)

tasks = _table(
    "tasks",
    "tsk",
    _of("project"),
    _of("round"),
    _column("key"),
    _column("kind", default="planned"),  # planned, revision or repair
    _column("title"),
    _column("module"),
    _column("description", default=""),
    _list("criteria"),
    _list("after"),
    _column("status", default="queued"),
    _optional("reason"),
    _count("corrections"),
    _list("guidance"),
    _column("outcomes", _JSON, default=dict),  # proven or unproven, by criterion
    _optional("start"),
    _optional("joins", _JSON),  # the two diverged commits that it reconciles
    _optional("began"),
    _optional("ended"),
    sa.UniqueConstraint("round_id", "key"),
)

submissions = _table(
    "submissions",
    "sub",
    _of("project"),
    _of("round"),
    _of("agent"),
    _optional("task"),
    _of("action", optional=True),
    _column("status", default="checking"),  # checking, in_review, queued, merged, returned or dropped
    _column("summary"),
    _list("proofs"),
    _optional("start"),
    _optional("commit"),
    _column("gates", _JSON, default=dict),
    _list("verdicts"),
    _optional("outcome"),
    _index("submissions", "round_id", "status"),
)

suite_runs = _table(
    "suite_runs",
    None,
    _of("project"),
    _of("round", optional=True),  # a green run has none, and serves every round
    _column("key", index=True),
    _column("run", _JSON),
)

instructions = _table(
    "instructions",
    "ins",
    _of("project"),
    _column("agent"),
    _column("text"),
    _column("diff"),
    _flag("reverted"),
    _index("instructions", "project_id", "agent"),
)

workers = _table("workers", "wrk", _column("host"), _optional("round_id"), _count("beat"))

jobs = _table(
    "jobs",
    None,
    _column("id", unique=True),  # the thing to advance
    _of("project"),
    _of("round"),
    _optional("workflow"),  # None until a worker that serves the round queues it
    _optional("worker"),
    _optional("claim"),
    _flag("again"),
    _index("jobs", "round_id"),
)
