"""People, agents and the pace act in random order, and the team's invariants hold after every step.

The machine is the worker too: it advances one waiting job at a time, so that every interleaving can be replayed.
"""

from collections import Counter
from contextlib import suppress

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from handrail.agents import loop
from handrail.delivery import progress
from handrail.rules.actors import PACE
from handrail.rules.artifacts import ModuleMap
from handrail.rules.errors import Refusal
from handrail.rules.policy import ACTIONS, Rule
from handrail.rules.roster import ADDRESSABLE, role_of
from handrail.rules.stop import Stop, Stopped
from handrail.store import chains, tables
from handrail.store.db import snapshot, transaction
from handrail.team import (
    architecture,
    conversation,
    execution,
    handoffs,
    inbox,
    projects,
    resuming,
    rounds,
    sessions,
    starting,
    users,
)
from support.model import call, say, together
from support.replies import MODULE_MAP, brief, plan, stories

ADVANCERS = {"agt": loop, "rnd": progress}
WORK = {
    "creative": brief(),
    "po": stories("a", security=True),
    "architect": call("write_module_map", **MODULE_MAP),
    "dev-lead": plan("a"),
    "infra": call("delegate_workflows", task="Test on push."),
    "staff": call("write_rfc", title="Why", body="Because."),
    "appsec": call("write_threat_model", story="S1", threats=[{"threat": "Theft", "mitigation": "Locks"}]),
    "dev": call("report_blocked", reason="No idea."),
}
DECISIONS = ("action.approved", "action.denied", "action.cancelled")
ASIDES = [call("ask_user", question="Which?"), *(call("offer_handoff", to_agent=name) for name in ("po", "dev-lead"))]

picks = st.integers(0, 7)
names = st.sampled_from(ADDRESSABLE)


class Team(RuleBasedStateMachine):
    def __init__(self, model):
        super().__init__()
        self.model, self.person, self.logs = model, users.administrator(), {}

    @initialize(
        pace=st.sampled_from(["checkpoints", "guided"]),
        budget=st.sampled_from([20, 20, 0.17]),
        allow_all=st.booleans(),
        head_start=st.integers(0, 4),
    )
    def begin(self, pace, budget, allow_all, head_start):
        self.project = projects.create(self.person, "random", pace=pace, budget_usd=budget).id
        projects.set_policy(self.person, self.project, [Rule("*", "allow")] * allow_all)
        starting.start(self.person, self.project, "Build it", starting.Options())
        for _ in range(head_start):
            self.come_to_rest()
            self.decide(0, "approve")
        # Chance alone seldom puts these in the way of an activation or a decision.
        self.offer(0, "qa", carries=False)
        self.change_the_project((execution.parallelize, 3))

    def rows(self, table, **match):
        with snapshot() as tx:
            return tx.find(table, project_id=self.project, **match)

    def attempt(self, operation, table, pick, *arguments, **options):
        """On one of the table's newer rows. It may be refused, and nothing else may go wrong."""
        if rows := self.rows(table):
            with suppress(Refusal):
                operation(self.person, rows[-1 - pick % len(rows)].id, *arguments, **options)

    @rule(pick=picks, name=names, carries=st.booleans())
    def offer(self, pick, name, carries):
        artifacts = self.rows(tables.artifacts)
        self.attempt(handoffs.offer, tables.sessions, pick, name, artifacts[-1].id if carries and artifacts else None)

    @rule(pick=picks, operation=st.sampled_from([handoffs.accept, handoffs.reject]))
    def settle_any_handoff(self, pick, operation):
        self.attempt(operation, tables.handoffs, pick)

    @rule(pick=picks, name=names)
    def activate(self, pick, name):
        self.attempt(handoffs.activate, tables.sessions, pick, name)

    @rule(pick=picks, operation=st.sampled_from([sessions.close, architecture.confirm]))
    def close_or_confirm(self, pick, operation):
        self.attempt(operation, tables.sessions, pick)

    @rule(
        act=st.sampled_from(
            [
                (rounds.open_chat,),
                (execution.activate,),
                (execution.parallelize, 3),
                (execution.raise_max_parallel, 3),
                (projects.set_module_map, ModuleMap(**MODULE_MAP).model_dump()),
            ]
        )
    )
    def change_the_project(self, act):
        with suppress(Refusal):
            act[0](self.person, self.project, *act[1:])

    @rule(pick=picks, verb=st.sampled_from(["approve", "deny", "answer"]))
    def decide(self, pick, verb):
        if waiting := self.waiting():
            words = ["Do better."] * (verb == "answer" or pick % 2)
            with suppress(Refusal):
                getattr(inbox, verb)(self.person, waiting[pick % len(waiting)]["id"], *words)

    @rule()
    def approve_all_without_a_person(self):
        for action in self.rows(tables.actions, status="pending"):
            with suppress(Refusal):
                inbox.approve(PACE, action.id)

    @rule(pick=picks, operation=st.sampled_from([inbox.approve, inbox.deny]))
    def decide_any_action(self, pick, operation):
        self.attempt(operation, tables.actions, pick)

    @rule(pick=picks, stops=st.booleans())
    def talk_or_stop(self, pick, stops):
        team = self.rows(tables.agents)
        agent = team[-1 - pick % len(team)]
        with suppress(Refusal):
            if stops:
                conversation.stop(self.person, agent.session_id, agent.id)
            else:
                conversation.send(self.person, agent.session_id, agent.id, "Go on.")

    @rule(how=st.sampled_from(["resume", "resume", "unattended", "cancel"]))
    def steer_the_round(self, how):
        if how == "cancel":
            self.attempt(rounds.cancel, tables.rounds, 0)
        else:
            self.attempt(resuming.resume, tables.rounds, 0, unattended=how == "unattended")

    @rule(pick=picks, works=st.booleans(), aside=st.none() | st.sampled_from(ASIDES))
    def advance_a_job(self, pick, works, aside):
        waiting = self.rows(tables.jobs)
        if not waiting:
            return
        job = waiting[pick % len(waiting)]

        def answer(request):
            calls = [works and WORK.get(role_of(request["agent"]).name), aside]
            return together(say("Here."), *filter(None, calls if request["messages"][-1]["role"] == "user" else []))

        self.model.answer = answer
        with transaction() as tx:
            tx.delete(tables.jobs, id=job.id)
        with suppress(Stopped):
            ADVANCERS[job.id[:3]].advance(job.id, Stop())

    @rule()
    def come_to_rest(self):
        for _ in range(80):
            if not self.rows(tables.jobs):
                return
            self.advance_a_job(0, works=True, aside=None)
        raise AssertionError("the jobs keep waking each other")

    def waiting(self):
        with snapshot() as tx:
            return [item for row in self.rows(tables.rounds) for item in inbox.of_round(tx, row.id)]

    @invariant()
    def at_most_one_offer_is_pending_for_each_recipient_and_none_to_an_active_one(self):
        recipients = [offer.to_agent for offer in self.rows(tables.handoffs, status="offered")]
        open_sessions = {session.id for session in self.rows(tables.sessions, status="open")}
        active = {agent.name for agent in self.rows(tables.agents) if agent.session_id in open_sessions}
        assert len(recipients) == len(set(recipients))
        assert not active.intersection(recipients)

    @invariant()
    def logs_are_dense_and_unedited_and_no_action_is_decided_twice_or_past_a_ceiling(self):
        with snapshot() as tx:
            logs = {row.id: tx.find(tables.events, session_id=row.id) for row in self.rows(tables.sessions)}
        for session_id, events in logs.items():
            before = self.logs.get(session_id, [])
            assert events[: len(before)] == before
            assert [event.seq for event in events] == list(range(1, len(events) + 1))
        self.logs = logs
        decided = [event for events in logs.values() for event in events if event.type in DECISIONS]
        settled = [action.id for action in self.rows(tables.actions) if action.status != "pending"]
        assert Counter(event.payload["action_id"] for event in decided) == Counter(settled)
        passed = [e for e in decided if e.type == "action.approved" and ACTIONS[e.payload["type"]].ceiling]
        assert {event.actor_kind for event in passed} <= {"user"}

    @invariant()
    def nothing_stalls_in_silence(self):
        jobs, waiting, team = self.rows(tables.jobs), self.waiting(), self.rows(tables.agents)
        for round in self.rows(tables.rounds, state="open"):
            assert round.id in {job.round_id for job in jobs} | {item["round_id"] for item in waiting}
        runs = {job.id for job in jobs}
        alive = runs | {item["id"] for item in waiting} | {agent.id for agent in team if agent.waits_on}
        for agent in team:
            assert not agent.reserved_tokens
            assert agent.waits_on in alive if agent.waits_on else agent.status != "working" or agent.id in runs

    def teardown(self):
        if self.logs:
            self.come_to_rest()
            self.nothing_stalls_in_silence()


def test_the_invariants_hold_whatever_the_order(shop, any_home):
    # Shrinking would take minutes, and a run is short enough to read as it is.
    quick = settings(max_examples=12, stateful_step_count=30, phases=[Phase.generate], deadline=None)
    seeded = settings(quick, derandomize=True, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(lambda: Team(shop.model), settings=seeded)
    assert not chains.verify().breaks
