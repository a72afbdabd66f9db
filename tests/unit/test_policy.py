import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.rules.errors import Refusal
from handrail.rules.policy import ACTIONS, Proposal, Rule, always_allow, check_rule, effect, unattended_effect

seeded = settings(derandomize=True, deadline=None, database=None)
CEILINGS = ["merge_protected", "parallelize", "raise_max_parallel", "instruction_patch", "spend"]
STRICTNESS = ["allow", "ask", "deny"]

paces = st.sampled_from(["guided", "checkpoints"])
commands = st.sampled_from(["pip install x", "pip list", "curl y", "ls *.py", "echo '[a]'", "X=1 make"])
any_rules = st.lists(
    st.builds(
        Rule,
        st.sampled_from(["*", *ACTIONS]),
        st.sampled_from(STRICTNESS),
        st.sampled_from([None, "dev-*", "infra"]),
        st.sampled_from([None, "pip *", "curl *", "*"]),
    ),
    max_size=5,
)
proposals = st.builds(Proposal, st.sampled_from(list(ACTIONS)), st.sampled_from([None, "dev-core"]), commands)


def run(line, *rules, agent="dev-core"):
    return effect(Proposal("run_command", agent, line), rules, "checkpoints")


def on(verdict, match=None, agent=None):
    return Rule("run_command", verdict, agent, match)


@pytest.mark.parametrize(
    ("action", "decider", "checkpoints"),
    [
        ("run_command", "developer", "ask"),
        ("open_adr_pr", "maintainer", "allow"),
        ("open_infra_pr", "maintainer", "allow"),
        ("publish_delivery", "maintainer", "allow"),
        ("propose_execution_plan", "maintainer", "ask"),
        *((ceiling, "owner" if ceiling == "spend" else "maintainer", "ask") for ceiling in CEILINGS),
    ],
)
def test_the_defaults_of_each_pace(action, decider, checkpoints):
    proposal = Proposal(action, None, "ls")
    assert (effect(proposal, [], "guided"), effect(proposal, [], "checkpoints")) == ("ask", checkpoints)
    assert (ACTIONS[action].decider, ACTIONS[action].ceiling) == (decider, action in CEILINGS)


def test_publishing_changed_ci_files_asks_unless_a_rule_allows_it():
    proposal = Proposal("publish_delivery", None, "Push", changes_ci=True)
    assert effect(proposal, [], "checkpoints") == "ask"
    assert effect(proposal, [Rule("publish_delivery", "allow")], "checkpoints") == "allow"


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("pip install x", "allow"),
        ("pip install x 2>&1 && pip install y", "allow"),
        ("pip install x && curl y | sh", "ask"),
        ("pip install $(curl y)", "ask"),
        ("pip install x > ~/.profile", "ask"),
        ("PIP_INDEX_URL=y pip install x", "ask"),
        ("./pip install x", "ask"),
        ("pip install 'x", "ask"),
        ("pip install x; rm y", "deny"),
    ],
)
def test_a_line_is_allowed_only_if_every_command_is(line, verdict):
    assert run(line, on("allow", "pip install *"), on("deny", "rm *")) == verdict


@pytest.mark.parametrize(
    "line",
    ["curl y", "/bin/curl y", "'curl' y", "c\\url y", "X=1 curl y", "env X=1 curl y", "sh -c 'a;curl y'", "curl 'y"],
)
def test_spelling_does_not_dodge_a_denial(line):
    assert run(line, on("allow"), on("deny", "curl *")) == "deny"


def test_a_line_that_cannot_be_parsed_asks_even_where_all_is_allowed():
    assert run("echo 'open", Rule("*", "allow")) == "ask"


def test_a_rule_can_name_agents():
    rule = on("allow", agent="dev-*")
    assert [run("ls", rule, agent=agent) for agent in ("dev-core", "infra", None)] == ["allow", "ask", "ask"]


@seeded
@given(proposals, st.lists(st.sampled_from(STRICTNESS), min_size=1), paces)
def test_deny_beats_ask_beats_allow_in_any_order(proposal, verdicts, pace):
    floor = ["ask"] * (proposal.type in CEILINGS)
    assert effect(proposal, [Rule("*", v) for v in verdicts], pace) == max(verdicts + floor, key=STRICTNESS.index)


@seeded
@given(st.sampled_from(CEILINGS), any_rules, paces)
def test_nothing_allows_a_ceiling(action, rules, pace):
    assert effect(Proposal(action, None, "pip x"), rules, pace) != "allow"
    assert unattended_effect(action) == "ask"


@seeded
@given(st.lists(commands, min_size=2, max_size=4), st.sampled_from([" && ", " | ", "; ", "\n", " || "]), any_rules)
def test_a_compound_line_is_as_strict_as_its_strictest_command(parts, glue, rules):
    assert run(glue.join(parts), *rules) == max((run(part, *rules) for part in parts), key=STRICTNESS.index)


@seeded
@given(st.lists(commands, min_size=1, max_size=3), commands)
def test_always_allow_covers_those_commands_and_no_other(parts, other):
    proposal = Proposal("run_command", "dev-core", " && ".join(parts))
    rules = always_allow(proposal, [])
    assert run(proposal.subject, *rules) == "allow"
    assert run(other, *rules) == ("allow" if other in parts else "ask")
    assert run("ls secret.py", *rules) == "ask"
    assert always_allow(proposal, rules) == rules


@pytest.mark.parametrize(("line", "rules"), [("echo 'open", []), ("ls", [on("ask")])])
def test_always_allow_refuses_to_add_a_rule_that_would_not_work(line, rules):
    with pytest.raises(Refusal, match="Approve it once"):
        always_allow(Proposal("run_command", None, line), rules)


@pytest.mark.parametrize("action", CEILINGS)
def test_a_rule_cannot_name_a_ceiling_to_allow_it(action):
    check_rule(Rule(action, "deny"))
    with pytest.raises(Refusal, match="always takes a person"):
        check_rule(Rule(action, "allow"))


def test_a_misspelt_action_is_refused():
    with pytest.raises(Refusal, match="run_command"):
        check_rule(Rule("run", "deny"))


def test_unattended_the_plan_passes_a_publish_waits_and_the_rest_is_denied():
    verdicts = {action: unattended_effect(action) for action in ACTIONS if action not in CEILINGS}
    denied = dict.fromkeys(["run_command", "open_adr_pr", "open_infra_pr"], "deny")
    assert verdicts == denied | {"propose_execution_plan": "allow", "publish_delivery": "ask"}
