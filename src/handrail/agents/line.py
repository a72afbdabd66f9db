"""An agent's line to its model. No call is made on it before the most that it can cost is reserved."""

from collections.abc import Sequence

from handrail import models, telemetry
from handrail.rules.budget import MAX_OUTPUT_TOKENS
from handrail.rules.messages import Message, ToolSpec
from handrail.rules.stop import Stop
from handrail.store import drafts
from handrail.store.db import transaction
from handrail.store.encoding import dumps
from handrail.store.tables import agents
from handrail.store.tx import Row, Tx
from handrail.team import budget, turns

_FRAMING = 64
"""More tokens than a provider adds around one message."""
_HIDDEN_PROMPT = 1000
"""More tokens than a provider adds to explain tool use."""


class Paused(Exception):
    """The budget is spent, and the agent is suspended on a `spend` action."""


class Line:
    def __init__(self, agent: Row, choice: models.Choice, system: str, tools: Sequence[ToolSpec], stop: Stop) -> None:
        headers = {"X-Handrail-Agent": agent.name, "X-Handrail-Session": agent.session_id}
        headers |= {"X-Handrail-Task": agent.task} if agent.task else {}
        self.choice, self._agent, self._stop = choice, agent, stop
        self._conversation = models.Conversation(choice, system, tools, headers)
        self._fixed = _HIDDEN_PROMPT + len(
            dumps([system, [(t.name, t.description, t.parameters) for t in tools]]).encode()
        )
        self._standing: str | None = None
        self.forget()

    def close(self) -> None:
        self._conversation.close()

    def forget(self) -> None:
        """The history has been rewritten, so the provider's last count no longer applies."""
        self._counted_messages, self._counted_tokens = 0, 0

    def is_nearly_full(self, history: Sequence[Message]) -> bool:
        window = models.context_window(self.choice)
        likely = self._counted_tokens + self._uncounted_bytes(history) // 4
        return window is not None and len(history) > 2 and likely > window - min(MAX_OUTPUT_TOKENS, window // 4)

    def expect(self, history: Sequence[Message]) -> None:
        self._conversation.expect(history, self._stop)

    def reserve(self, tx: Tx, history: Sequence[Message]) -> None:
        """In a transaction that the step needs anyway. A token is at least one byte, which bounds the input."""
        most = self._counted_tokens + self._uncounted_bytes(history)
        most = min(most, models.context_window(self.choice) or most)
        cost = models.most_cost(self.choice, most, MAX_OUTPUT_TOKENS)
        self._standing = budget.reserve(tx, self._agent, most + MAX_OUTPUT_TOKENS, cost)

    def complete(self, history: Sequence[Message]) -> models.Completion:
        while self._standing != "reserved":
            if self._standing == "paused":
                raise Paused
            if self._standing == "wait":
                self._stop.sleep(0.1)
            with transaction() as tx:
                self.reserve(tx, history)
        self._standing = None
        try:
            with telemetry.span("model call", agent=self._agent.name, round=self._agent.round_id) as about:
                about["gen_ai.request.model"] = self.choice.name
                completion = self._stream(history)
                about["gen_ai.usage.input_tokens"] = completion.usage.input_tokens
                about["gen_ai.usage.output_tokens"] = completion.usage.output_tokens
        except models.ContextFull:
            with transaction() as tx:
                tx.update(agents, self._agent.id, **turns.NO_RESERVATION)
            raise
        self._counted_messages, self._counted_tokens = len(history), completion.usage.input_tokens
        self._counted_tokens += completion.usage.output_tokens if completion.message.opaque else 0
        return completion

    def _uncounted_bytes(self, history: Sequence[Message]) -> int:
        fresh = history[self._counted_messages :]
        texts = [text for message in fresh for text in (message.text, *(call.arguments for call in message.calls))]
        fixed = 0 if self._counted_messages else self._fixed
        return fixed + sum(len(text.encode(errors="replace")) + _FRAMING for text in texts)

    def _stream(self, history: Sequence[Message]) -> models.Completion:
        def on_retry(why: str) -> None:
            draft.clear()
            with transaction() as tx:
                turns.record(tx, self._agent, "agent.retrying", message=why)

        draft = drafts.Draft(self._agent.session_id, self._agent.id)
        try:
            return self._conversation.complete(history, stop=self._stop, on_text=draft.write, on_retry=on_retry)
        finally:
            draft.clear()
