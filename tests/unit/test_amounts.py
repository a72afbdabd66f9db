from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.rules.budget import Amount, Budget

seeded = settings(derandomize=True, deadline=None, database=None)
dollars, tokens = st.floats(1e-6, 1e4), st.integers(1, 10**8)
budgets = st.builds(Budget, dollars, st.none() | tokens)
amounts = st.lists(st.builds(Amount.of, tokens, st.none() | dollars), max_size=3).map(lambda some: sum(some, Amount()))


def test_by_default_only_tokens_with_no_price_are_limited():
    budget = Budget(20, None)
    assert budget.holds(Amount.of(10**9, 20) + Amount.of(10_000_000, None))
    assert not budget.holds(Amount.of(10_000_001, None))
    assert not budget.holds(Amount.of(1, 20.01))


def test_a_token_budget_counts_every_token():
    assert not Budget(20, 100).holds(Amount.of(60, 0.01) + Amount.of(41, None))


@seeded
@given(budgets, amounts)
def test_one_raise_is_enough_and_lowers_nothing(budget, amount):
    raised = budget.raised_for(amount)
    assert raised.holds(amount)
    assert raised.usd >= budget.usd
    assert raised.token_limit >= budget.token_limit


@seeded
@given(budgets, amounts)
def test_only_a_limit_that_is_passed_is_raised(budget, amount):
    assert (budget.raised_for(amount).usd == budget.usd) == (amount.usd <= budget.usd)
