"""One project whose operations a test calls itself, with the jobs run in its own process. The fixture is `crew`."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from handrail import jobs
from handrail.rules.actors import Actor
from handrail.rules.errors import Refusal
from handrail.rules.policy import Rule
from handrail.team import conversation, handoffs, inbox, listings, projects, rounds, starting, users, views
from support.model import results, script


@contextmanager
def refused(code):
    with pytest.raises(Refusal) as caught:
        yield caught
    assert caught.value.code == code, caught.value.detail


def at_once(*acts):
    """For each act, "done" or the code of its refusal."""
    gate = threading.Barrier(len(acts))

    def attempt(act):
        gate.wait()
        try:
            act()
        except Refusal as refusal:
            return refusal.code
        return "done"

    with ThreadPoolExecutor(len(acts)) as pool:
        return list(pool.map(attempt, acts))


def meanwhile(act, reply):
    """A step of a script: the person acts while the model call is in flight."""

    def step(_request):
        act()
        return reply

    return step


class Crew:
    """Each method that changes something then runs the round until it is blocked."""

    def __init__(self, model):
        self.model, self.admin = model, users.administrator()
        self.project = projects.create(self.admin, "names").id
        self.round = self.session = None

    def play(self, **steps):
        self.model.answer = script(**steps)

    def start(self, steps, **options):
        self.play(**steps)
        self.round = starting.start(self.admin, self.project, "Build it", starting.Options(**options)).id
        self.session = listings.sessions(self.admin, self.project)[-1]["id"]
        return self.run()

    def chat(self, **steps):
        """A guided round with an empty session."""
        self.play(**steps)
        projects.change(self.admin, self.project, pace="guided")
        session = rounds.open_chat(self.admin, self.project)
        self.round, self.session = session.round_id, session.id

    def run(self):
        deadline = time.monotonic() + 120
        with jobs.Worker(self.round) as worker:
            while views.is_busy(self.round):
                assert not worker.failure
                assert time.monotonic() < deadline, "the round never came to rest"
                time.sleep(0.02)
        return self.view()

    def bring(self, agent):
        handoffs.accept(self.admin, handoffs.offer(self.admin, self.session, agent).handoff.id)
        return self.run()

    def approve(self, kind, **options):
        inbox.approve(self.admin, self.item(kind)["id"], **options)
        return self.run()

    def deny(self, kind, reason=None):
        inbox.deny(self.admin, self.item(kind)["id"], reason)
        return self.run()

    def answer(self, kind, text):
        inbox.answer(self.admin, self.item(kind)["id"], text)
        return self.run()

    def say(self, text, to=None):
        conversation.say(self.admin, self.round, text, to)
        return self.run()

    def set_policy(self, *rules):
        projects.set_policy(self.admin, self.project, [Rule(*rule) for rule in rules])

    def member(self, role):
        user = users.create(self.admin, role)["id"]
        projects.set_member(self.admin, self.project, user, role)
        return Actor("user", user)

    def view(self):
        return views.round(self.admin, self.round)

    def waiting(self):
        """The type of each inbox item, or for a handoff its recipient."""
        return [item.get("to_agent", item["type"]) for item in self.view()["waiting"]]

    def item(self, kind):
        return next(item for item in self.view()["waiting"] if item.get("to_agent", item["type"]) == kind)

    def tasks(self):
        return {task["key"]: task["status"] for task in self.view()["tasks"]}

    def actions(self, kind):
        return listings.actions(self.admin, self.project, type=kind)

    def handoffs(self):
        return [(h["from_agent"], h["to_agent"], h["status"]) for h in listings.handoffs(self.admin, self.project)]

    def artifacts(self, kind):
        return [artifact["content"] for artifact in listings.artifacts(self.admin, self.project, kind=kind)]

    def status(self, agent):
        return [row["status"] for row in listings.agents(self.admin, self.session) if row["agent"] == agent][-1]

    def events(self, kind, **payload):
        sessions = listings.sessions(self.admin, self.project)
        found = (event for session in sessions for event in listings.events(self.admin, session["id"]))
        return [event for event in found if event["type"] == kind and event["payload"].items() >= payload.items()]

    def calls(self, agent):
        return [request for request in self.model.requests if request["agent"] == agent]

    def told(self, agent):
        """The tool results in the agent's newest request."""
        return results(self.calls(agent)[-1])

    def shown(self, agent):
        """All the text in the agent's newest request."""
        return "\n".join(str(message.get("content")) for message in self.calls(agent)[-1]["messages"])
