"""The one agent loop: ask the model, run what it called, append, until the turn ends or has to wait.

A step makes two commits: the reply with "its first call has started", and a result with the next reservation.
"""

import json
from contextlib import closing, suppress

from handrail import models, telemetry
from handrail.agents import compaction, opening, tools
from handrail.agents.desk import Desk
from handrail.agents.line import Line, Paused
from handrail.agents.tools.registry import Denied, Enough, Left, Outcome, await_decision
from handrail.rules import repetition
from handrail.rules.errors import Refusal
from handrail.rules.messages import Call, Message
from handrail.rules.roster import is_developer, role_of
from handrail.rules.stop import Stop
from handrail.rules.text import headline
from handrail.store import drafts
from handrail.store.db import snapshot, transaction
from handrail.store.tables import agents, rounds, sessions
from handrail.store.tx import Row, Tx
from handrail.team import budget, endings, permits, repository, transcript, turns

_UNKNOWN = "handrail restarted during this call, so its outcome is unknown. It was not run again. Check its effects."
_LAST_CALL = "This is your last model call in this turn. Finish now, with the call that hands in your work."
_LOOPING = "You have made the same call with the same result three times. Once more ends your turn. Try another way."
_NOT_A_CALL = "That was text, not a tool call, so nothing ran. Make a real tool call."
_CUT_OFF = "Your reply was cut off at the length limit. Go on, in smaller steps."


def advance(agent_id: str, stop: Stop) -> None:
    with snapshot() as tx:
        agent = tx.get(agents, agent_id)
        if agent.status != "working" or agent.waits_on:
            return
        turn = Turn(tx, agent, stop)
    about = {"agent": agent.name, "round": agent.round_id, "session": agent.session_id, "task": agent.task}
    with telemetry.span("turn", **about), closing(turn.desk), closing(turn.line), suppress(Paused):
        turn.begin()
        while turn.goes_on:
            stop.check()
            if calls := transcript.open_calls(turn.history):
                turn.use_tool(calls[0])
            else:
                turn.ask_model()


class Turn:
    """A cache of the agent's rows, which holds while this job does."""

    def __init__(self, tx: Tx, agent: Row, stop: Stop) -> None:
        self.agent, self.stop, self.role = agent, stop, role_of(agent.name)
        self.history = transcript.history(tx, agent)
        self.tools = tools.of_role(self.role, has_repository=repository.find(tx, agent.project_id) is not None)
        choice = models.choose(agent.name, tx.get(rounds, agent.round_id).model)
        self.line = Line(agent, choice, opening.system(tx, agent), [tool.spec for tool in self.tools.values()], stop)
        self.desk, self.repeats = Desk(agent, stop), repetition.Repetition()
        self.goes_on, self.warning = True, ""

    def begin(self) -> None:
        drafts.discard(self.agent.session_id, self.agent.id)
        if is_developer(self.agent.name):
            _ = self.desk.bench.sandbox  # starts while the model thinks
        models.context_window(self.line.choice)  # loads the prices outside any transaction
        first = None if self.history else opening.first_message(self.agent, self.stop)
        calls = transcript.open_calls(self.history)
        tool = self.tools.get(calls[0].name) if calls else None
        with transaction() as tx:
            tx.update(agents, self.agent.id, **turns.NO_RESERVATION, started=bool(calls))
            if first is not None:
                self._read(tx, "\n\n".join(filter(None, [first, *self._take_mail(tx)])))
            if tool and self.agent.started and not tool.repeatable:
                self._answer(tx, calls[0], _UNKNOWN)
            elif not calls:
                self._prepare(tx)

    def ask_model(self) -> None:
        try:
            if self.line.is_nearly_full(self.history):
                raise models.ContextFull("The history is nearly as long as the model's window.")
            completion = self.line.complete(self.history)
        except models.ContextFull:
            self._compact()
            return
        reply, agent = completion.message, self.agent
        with transaction() as tx:
            transcript.append(tx, agent.id, reply)
            self.history.append(reply)
            booked = budget.booked(agent, completion.usage)
            tx.update(agents, agent.id, **booked, steps=agent.steps + 1, started=bool(reply.calls))
            turns.record(tx, agent, "agent.message", text=reply.text, calls=[_shown(call) for call in reply.calls])
            if reply.calls:
                return
            in_text = repetition.is_call_in_text(reply.text, self.tools)
            if in_text or completion.cut_off:
                self.warning = " ".join([_NOT_A_CALL] * in_text + [_CUT_OFF] * completion.cut_off)
                # However they are worded, replies that do nothing are the same step.
                self._go_on(tx, self.repeats.count("no call"))
            else:
                self._end(tx, reply.text)

    def use_tool(self, call: Call) -> None:
        try:
            if (tool := self.tools.get(call.name)) is None:
                raise Refusal("invalid", f"There is no tool {call.name[:80]}. Yours are {', '.join(self.tools)}.")
            arguments, self.desk.call_id = tool.parse(call.arguments), call.id
            outcome = tool.function(self.desk, arguments) if tool.in_sandbox else None
            if isinstance(outcome, str) and transcript.open_calls(self.history) == [call]:
                self.line.expect([*self.history, turns.result(call, outcome)])
            with transaction() as tx:
                self._settle(tx, call, tool.function(tx, self.agent, arguments) if outcome is None else outcome)
        except Refusal as refusal:
            with transaction() as tx:
                if refusal.code != "invalid":
                    turns.record_error(tx, self.agent, "policy", refusal.detail)
                self._answer(tx, call, refusal.detail)
        except permits.PermitNeeded as needed:
            with transaction() as tx:
                agent, session = self.agent, tx.get(sessions, self.agent.session_id)
                about = {"call_id": call.id, "round_id": agent.round_id}
                action = permits.propose(tx, turns.actor_of(agent), session, agent.id, needed.payload, **about)
                if undecided := await_decision(tx, agent, action):
                    self._settle(tx, call, undecided)

    def _settle(self, tx: Tx, call: Call, outcome: Outcome) -> None:
        match outcome:
            case Left():
                self.goes_on = False
            case Enough(text) if len(transcript.open_calls(self.history)) == 1:
                turns.record_result(tx, self.agent, call, text)
                self._end(tx, "")
            case Denied(text):
                self._answer(tx, call, text, rest=turns.NOT_RUN)
            case Enough(text) | str(text):
                self._answer(tx, call, text)

    def _answer(self, tx: Tx, call: Call, text: str, rest: str | None = None) -> None:
        self.history.append(turns.record_result(tx, self.agent, call, text))
        for later in transcript.open_calls(self.history) if rest else ():
            self.history.append(turns.record_result(tx, self.agent, later, str(rest)))
        self._go_on(tx, self.repeats.count(f"{call.name} {call.arguments}", text))

    def _go_on(self, tx: Tx, times: int) -> None:
        if self.repeats.is_time_to_warn(times):
            self.warning = f"{self.warning} {_LOOPING}".lstrip()
        if times >= repetition.STOP_AT:
            turns.answer_open_calls(tx, self.agent, turns.NOT_RUN, turns.NOT_RUN)
            self._end(
                tx, "", f"{self.agent.name} was stopped in a loop: the same step {times} times with the same result."
            )
        elif not transcript.open_calls(self.history):
            self._prepare(tx)

    def _prepare(self, tx: Tx) -> None:
        """All that has to be written before the next model call."""
        mail = self._take_mail(tx)
        if self.agent.steps == self.role.cap - 1 and not self.history[-1].text.endswith(_LAST_CALL):
            mail.append(_LAST_CALL)
        if mail or self.warning:
            self._read(tx, "\n\n".join(filter(None, [self.warning, *mail])))
        self.warning = ""
        if self.agent.steps >= self.role.cap:
            self._end(tx, "", f"{self.agent.name} used all {self.role.cap} model calls of its turn without finishing.")
        elif not self.line.is_nearly_full(self.history):
            self.line.reserve(tx, self.history)

    def _take_mail(self, tx: Tx) -> list[str]:
        self.agent = tx.get(agents, self.agent.id)
        if self.agent.mail:
            tx.update(agents, self.agent.id, mail=[])
        return list(self.agent.mail)

    def _read(self, tx: Tx, text: str) -> None:
        self.history.append(Message("user", text))
        transcript.append(tx, self.agent.id, self.history[-1])

    def _end(self, tx: Tx, last_words: str, fault: str | None = None) -> None:
        endings.conclude(tx, self.agent, last_words, fault)
        self.goes_on = False

    def _compact(self) -> None:
        shorter = compaction.shorten(self.history, self._summarise)
        self.history = [self.history[0], *shorter]
        self.line.forget()
        with transaction() as tx:
            transcript.replace_after_opening(tx, self.agent.id, shorter)
            turns.record(tx, self.agent, "agent.compacted")
            self._prepare(tx)

    def _summarise(self, steps: str) -> str:
        with closing(Line(self.agent, self.line.choice, opening.prompt("compaction"), (), self.stop)) as line:
            completion = line.complete([Message("user", steps)])
        with transaction() as tx:
            tx.update(agents, self.agent.id, **budget.booked(tx.get(agents, self.agent.id), completion.usage))
        return completion.message.text


def _shown(call: Call) -> dict[str, str]:
    """For the log: the transcript has the whole call."""
    try:
        arguments = json.loads(call.arguments)
        subject = next(
            arguments[name] for name in ("command", "path", "title", "to_agent", "summary") if name in arguments
        )
    except (ValueError, TypeError, RecursionError, StopIteration):
        subject = ""
    return {"id": call.id, "name": call.name[:80], "summary": headline(str(subject), 120)}
