"""Reserving the most that a model call can cost, and booking what it did cost."""

from typing import Literal

import sqlalchemy as sa

from handrail.rules.actors import SYSTEM
from handrail.rules.budget import Amount, Budget
from handrail.rules.messages import Json, Usage
from handrail.rules.roster import OBSERVERS
from handrail.store.tables import actions as actions_table
from handrail.store.tables import agents, sessions
from handrail.store.tables import rounds as rounds_table
from handrail.store.tx import Row, Tx
from handrail.team import actions, rounds, stopping, turns

_COUNTERS = ("calls", "input_tokens", "output_tokens", "cached_tokens", "unpriced_tokens", "cost_usd")


def _total(column: sa.ColumnElement[int], name: str) -> sa.Label[float]:
    return sa.cast(sa.func.coalesce(sa.func.sum(column), 0), sa.Double).label(name)


_USAGE = sa.select(*(_total(agents.c[name], name) for name in _COUNTERS))
_ROUND_USAGE = (
    _USAGE.add_columns(rounds_table.c.id)
    .outerjoin_from(rounds_table, agents)
    .where(rounds_table.c.id.in_(sa.bindparam("rounds", expanding=True)))
    .group_by(rounds_table.c.id)
)
_STANDING = (
    sa.select(
        rounds_table.c.budget_usd,
        rounds_table.c.token_budget,
        _total(agents.c.cost_usd, "usd"),
        _total(agents.c.input_tokens + agents.c.output_tokens, "tokens"),
        _total(agents.c.unpriced_tokens, "unpriced"),
        _total(agents.c.reserved_usd, "held_usd"),
        _total(agents.c.reserved_tokens, "held_tokens"),
        _total(sa.case((agents.c.reserved_usd.is_(None), agents.c.reserved_tokens)), "held_unpriced"),
    )
    .join_from(rounds_table, agents)
    .where(agents.c.round_id == sa.bindparam("round"))
    .group_by(rounds_table.c.budget_usd, rounds_table.c.token_budget)
)


def reserve(tx: Tx, agent: Row, tokens: int, usd: float | None) -> Literal["reserved", "wait", "paused"]:
    """`wait` means that the call may fit once other agents' reservations have settled."""
    [standing] = tx.rows(_STANDING, round=agent.round_id)
    budget = Budget(standing.budget_usd, standing.token_budget)
    needed = Amount(standing.usd, int(standing.tokens), int(standing.unpriced)) + Amount.of(tokens, usd)
    held = Amount(standing.held_usd, int(standing.held_tokens), int(standing.held_unpriced))
    if budget.holds(needed + held):
        tx.update(agents, agent.id, reserved_tokens=tokens, reserved_usd=usd)
        return "reserved"
    if held.tokens:
        return "wait"
    _pause(tx, agent, budget, budget.raised_for(needed))
    return "paused"


def _pause(tx: Tx, agent: Row, budget: Budget, raised: Budget) -> None:
    spend = tx.last(actions_table, round_id=agent.round_id, type="spend", status="pending")
    observer = agent.name if agent.name in OBSERVERS else None
    if spend and spend.agent and not observer:
        # A person was told that denying it ends only the retrospective.
        actions.cancel_pending(tx, SYSTEM, id=spend.id)
        spend = None
    if spend is None:
        changes = [f"from {budget.usd:g} to {raised.usd:g} USD"] if raised.usd != budget.usd else []
        if raised.tokens != budget.tokens:
            changes.append(f"from {budget.token_limit:,} to {raised.token_limit:,} tokens")
        whose = "retrospective's " if observer else ""
        summary = f"Raise the budget {' and '.join(changes)}: the {whose}next model call might not fit"
        payload = {"budget_usd": raised.usd, "token_budget": raised.tokens}
        session = tx.get(sessions, agent.session_id)  # an observer's is the system session, which has no round
        spend = actions.propose(tx, SYSTEM, session, "spend", summary, payload, round_id=agent.round_id, agent=observer)
    turns.suspend(tx, agent, spend.id, "awaiting_approval")
    if spend.status == "denied":
        refuse(tx, spend)


def grant(tx: Tx, spend: Row) -> None:
    tx.update(rounds_table, spend.round_id, **spend.payload)
    actions.release_waiting(tx, spend)


def refuse(tx: Tx, spend: Row) -> None:
    for agent in tx.find(agents, round_id=spend.round_id, waits_on=spend.id):
        # A lead that waits for this subagent would wait for ever.
        stopping.interrupt(tx, SYSTEM, tx.last(agents, round_id=spend.round_id, waits_on=agent.id) or agent)
    if tx.get(rounds_table, spend.round_id).state == "open" and spend.agent not in OBSERVERS:
        rounds.end(SYSTEM, spend.round_id, "failed", "The budget is spent, and raising it was denied.")


def booked(agent: Row, usage: Usage) -> Json:
    """The agent's counters after a call, with its reservation released."""
    tokens = usage.input_tokens + usage.output_tokens
    unpriced = tokens if usage.cost_usd is None else 0
    added = 1, usage.input_tokens, usage.output_tokens, usage.cached_tokens, unpriced, usage.cost_usd or 0
    return {
        name: getattr(agent, name) + more for name, more in zip(_COUNTERS, added, strict=True)
    } | turns.NO_RESERVATION


def usage_of_rounds(tx: Tx, round_ids: tuple[str, ...]) -> dict[str, Json]:
    return {row.id: _shown(row) for row in tx.rows(_ROUND_USAGE, rounds=round_ids)}


def usage_by_agent(tx: Tx, **match: str) -> list[Json]:
    """For a `round_id` or a `project_id`."""
    conditions = [agents.c[name] == value for name, value in match.items()]
    statement = _USAGE.add_columns(agents.c.name).where(*conditions, agents.c.calls > 0).group_by(agents.c.name)
    return [{"agent": row.name} | _shown(row) for row in tx.rows(statement.order_by(sa.func.min(agents.c.n)))]


def _shown(totals: Row) -> Json:
    counts = {name: int(getattr(totals, name)) for name in ("calls", "input_tokens", "output_tokens", "cached_tokens")}
    return counts | {"cost_usd": None if totals.unpriced_tokens else round(totals.cost_usd, 8)}
