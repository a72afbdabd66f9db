"""The first schema. A released migration never changes, so it imports nothing from handrail."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _only_one_where(condition: str) -> dict[str, Any]:
    return {"unique": True, "sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "projects",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("name", sa.Text),
        sa.Column("location", sa.Text),
        sa.Column("base_branch", sa.Text),
        sa.Column("provision_error", sa.Text),
        _required("pace", sa.Text),
        _required("max_parallel", sa.BigInteger),
        _required("budget_usd", sa.Double),
        sa.Column("token_budget", sa.BigInteger),
        sa.Column("test_command", sa.Text),
        sa.Column("setup_command", sa.Text),
        sa.Column("model", sa.Text),
        _required("policy", sa.JSON),
        _required("waived", sa.JSON),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("location"),
    )
    op.create_table(
        "users",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("name", sa.Text),
        _required("admin", sa.Boolean),
        sa.UniqueConstraint("id"),
    )
    op.create_index("users_admin_once", "users", ["admin"], **_only_one_where("admin = true"))
    op.create_table(
        "workers",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("host", sa.Text),
        sa.Column("round_id", sa.Text),
        _required("beat", sa.BigInteger),
        sa.UniqueConstraint("id"),
    )
    op.create_table(
        "instructions",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        _required("agent", sa.Text),
        _required("text", sa.Text),
        _required("diff", sa.Text),
        _required("reverted", sa.Boolean),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.UniqueConstraint("id"),
    )
    op.create_index("instructions_project_id_agent", "instructions", ["project_id", "agent"])
    op.create_table(
        "members",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("project_id", sa.Text),
        _required("user_id", sa.Text),
        _required("role", sa.Text),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.UniqueConstraint("user_id", "project_id"),
    )
    op.create_table(
        "repositories",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        _required("location", sa.Text),
        _required("origin", sa.Text),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("project_id"),
    )
    op.create_table(
        "rounds",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        _required("kind", sa.Text),
        _required("state", sa.Text),
        sa.Column("reason", sa.Text),
        _required("started_by", sa.Text),
        _required("title", sa.Text),
        _required("request", sa.Text),
        sa.Column("issue", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("pace", sa.Text),
        sa.Column("max_parallel", sa.BigInteger),
        _required("unattended", sa.Boolean),
        _required("allow", sa.JSON),
        _required("budget_usd", sa.Double),
        sa.Column("token_budget", sa.BigInteger),
        sa.Column("test_command", sa.Text),
        sa.Column("setup_command", sa.Text),
        sa.Column("plan_id", sa.Text),
        sa.Column("stories_id", sa.Text),
        _required("staffing", sa.JSON),
        _required("blocked_in_a_row", sa.BigInteger),
        _required("tried", sa.Boolean),
        sa.Column("base_branch", sa.Text),
        sa.Column("detached_in", sa.Text),
        sa.Column("base_commit", sa.Text),
        sa.Column("branch", sa.Text),
        sa.Column("tip", sa.Text),
        sa.Column("pushed", sa.Text),
        sa.Column("publish_to", sa.Text),
        sa.Column("published", sa.Text),
        sa.Column("pull_number", sa.BigInteger),
        sa.Column("pull_request", sa.Text),
        _required("feedback_used", sa.JSON),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.UniqueConstraint("id"),
    )
    op.create_index("rounds_project_id_n", "rounds", ["project_id", "n"])
    op.create_index(
        "rounds_project_id_once",
        "rounds",
        ["project_id"],
        **_only_one_where("kind = 'build' AND state IN ('open', 'delivered')"),
    )
    op.create_index("rounds_state", "rounds", ["state"])
    op.create_table(
        "tokens",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("user_id", sa.Text),
        _required("hash", sa.Text),
        _required("kind", sa.Text),
        sa.Column("parent", sa.Text),
        sa.Column("expires", sa.Text),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.UniqueConstraint("hash"),
        sa.UniqueConstraint("id"),
    )
    op.create_table(
        "artifacts",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        sa.Column("round_id", sa.Text),
        _required("kind", sa.Text),
        _required("author", sa.Text),
        _required("content", sa.JSON),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.UniqueConstraint("id"),
    )
    op.create_index("artifacts_project_id_kind_n", "artifacts", ["project_id", "kind", "n"])
    op.create_index("artifacts_project_id_n", "artifacts", ["project_id", "n"])
    op.create_index("artifacts_round_id_kind_n", "artifacts", ["round_id", "kind", "n"])
    op.create_table(
        "jobs",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("project_id", sa.Text),
        _required("round_id", sa.Text),
        sa.Column("workflow", sa.Text),
        sa.Column("worker", sa.Text),
        sa.Column("claim", sa.Text),
        _required("again", sa.Boolean),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.UniqueConstraint("id"),
    )
    op.create_index("jobs_round_id", "jobs", ["round_id"])
    op.create_table(
        "sessions",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        sa.Column("round_id", sa.Text),
        _required("kind", sa.Text),
        _required("status", sa.Text),
        _required("seq", sa.BigInteger),
        _required("hash", sa.Text),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.UniqueConstraint("id"),
    )
    op.create_index("sessions_project_id_n", "sessions", ["project_id", "n"])
    op.create_index("sessions_round_id", "sessions", ["round_id"])
    op.create_index(
        "sessions_round_id_once", "sessions", ["round_id"], **_only_one_where("kind = 'execution' AND status = 'open'")
    )
    op.create_table(
        "suite_runs",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("project_id", sa.Text),
        sa.Column("round_id", sa.Text),
        _required("key", sa.Text),
        _required("run", sa.JSON),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
    )
    op.create_index("ix_suite_runs_key", "suite_runs", ["key"])
    op.create_table(
        "tasks",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        _required("round_id", sa.Text),
        _required("key", sa.Text),
        _required("kind", sa.Text),
        _required("title", sa.Text),
        _required("module", sa.Text),
        _required("description", sa.Text),
        _required("criteria", sa.JSON),
        _required("after", sa.JSON),
        _required("status", sa.Text),
        sa.Column("reason", sa.Text),
        _required("corrections", sa.BigInteger),
        _required("guidance", sa.JSON),
        _required("outcomes", sa.JSON),
        sa.Column("start", sa.Text),
        sa.Column("joins", sa.JSON),
        sa.Column("began", sa.Text),
        sa.Column("ended", sa.Text),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("round_id", "key"),
    )
    op.create_table(
        "actions",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        sa.Column("round_id", sa.Text),
        _required("session_id", sa.Text),
        _required("type", sa.Text),
        _required("status", sa.Text),
        sa.Column("agent", sa.Text),
        sa.Column("job", sa.Text),
        sa.Column("call_id", sa.Text),
        _required("summary", sa.Text),
        _required("payload", sa.JSON),
        sa.Column("decided_by", sa.Text),
        sa.Column("reason", sa.Text),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"]),
        sa.UniqueConstraint("id"),
    )
    op.create_index("actions_project_id_n", "actions", ["project_id", "n"])
    op.create_index("actions_round_id_type", "actions", ["round_id", "type"])
    op.create_index("actions_status_at", "actions", ["status", "at"])
    op.create_table(
        "agents",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        _required("round_id", sa.Text),
        _required("session_id", sa.Text),
        _required("name", sa.Text),
        sa.Column("task", sa.Text),
        sa.Column("subject", sa.Text),
        _required("active", sa.Boolean),
        _required("status", sa.Text),
        sa.Column("waits_on", sa.Text),
        _required("started", sa.Boolean),
        _required("stopped", sa.Boolean),
        _required("mail", sa.JSON),
        _required("steps", sa.BigInteger),
        _required("reminders", sa.BigInteger),
        _required("floor", sa.BigInteger),
        _required("calls", sa.BigInteger),
        _required("input_tokens", sa.BigInteger),
        _required("output_tokens", sa.BigInteger),
        _required("cached_tokens", sa.BigInteger),
        _required("unpriced_tokens", sa.BigInteger),
        _required("cost_usd", sa.Double),
        _required("reserved_tokens", sa.BigInteger),
        sa.Column("reserved_usd", sa.Double),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"]),
        sa.UniqueConstraint("id"),
    )
    op.create_index("agents_project_id_active", "agents", ["project_id", "active"])
    op.create_index("agents_round_id", "agents", ["round_id"])
    op.create_index("agents_session_id", "agents", ["session_id"])
    op.create_table(
        "events",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("session_id", sa.Text),
        _required("seq", sa.BigInteger),
        _required("type", sa.Text),
        _required("at", sa.Text),
        _required("actor_kind", sa.Text),
        _required("actor_id", sa.Text),
        _required("payload", sa.JSON),
        _required("hash", sa.Text),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"]),
        sa.UniqueConstraint("session_id", "seq"),
    )
    op.create_table(
        "handoffs",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        _required("round_id", sa.Text),
        _required("session_id", sa.Text),
        _required("from_agent", sa.Text),
        _required("to_agent", sa.Text),
        sa.Column("artifact_id", sa.Text),
        sa.Column("note", sa.Text),
        _required("offered_by", sa.Text),
        _required("status", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("replaced_by", sa.Text),
        sa.ForeignKeyConstraint(["artifact_id"], ["artifacts.id"]),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"]),
        sa.UniqueConstraint("id"),
    )
    op.create_index("handoffs_project_id_n", "handoffs", ["project_id", "n"])
    op.create_index(
        "handoffs_project_id_to_agent_once",
        "handoffs",
        ["project_id", "to_agent"],
        **_only_one_where("status = 'offered'"),
    )
    op.create_index("handoffs_round_id", "handoffs", ["round_id"])
    op.create_index("handoffs_status_at", "handoffs", ["status", "at"])
    op.create_table(
        "questions",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        _required("round_id", sa.Text),
        sa.Column("session_id", sa.Text),
        _required("type", sa.Text),
        _required("status", sa.Text),
        sa.Column("agent", sa.Text),
        sa.Column("job", sa.Text),
        sa.Column("task", sa.Text),
        _required("text", sa.Text),
        _required("options", sa.JSON),
        sa.Column("origin", sa.Text),
        sa.Column("answer", sa.Text),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"]),
        sa.UniqueConstraint("id"),
    )
    op.create_index("questions_round_id_status", "questions", ["round_id", "status"])
    op.create_index("questions_status_at", "questions", ["status", "at"])
    op.create_table(
        "messages",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("agent_id", sa.Text),
        _required("body", sa.JSON),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"]),
    )
    op.create_index("messages_agent_id_n", "messages", ["agent_id", "n"])
    op.create_table(
        "submissions",
        sa.Column("n", _SERIAL, primary_key=True),
        _required("id", sa.Text),
        _required("at", sa.Text),
        _required("project_id", sa.Text),
        _required("round_id", sa.Text),
        _required("agent_id", sa.Text),
        sa.Column("task", sa.Text),
        sa.Column("action_id", sa.Text),
        _required("status", sa.Text),
        _required("summary", sa.Text),
        _required("proofs", sa.JSON),
        sa.Column("start", sa.Text),
        sa.Column("commit", sa.Text),
        _required("gates", sa.JSON),
        _required("verdicts", sa.JSON),
        sa.Column("outcome", sa.Text),
        sa.ForeignKeyConstraint(["action_id"], ["actions.id"]),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"]),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.UniqueConstraint("id"),
    )
    op.create_index("submissions_round_id_status", "submissions", ["round_id", "status"])
