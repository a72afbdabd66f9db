"""Whether a model can be used, found out before an agent depends on it."""

import json
from contextlib import closing

from handrail.models import replay
from handrail.models.channel import Channel
from handrail.models.choice import PROVIDERS, access, patience
from handrail.models.conversation import Conversation
from handrail.models.prices import context_window
from handrail.providers.protocol import Choice, Opening
from handrail.rules.errors import Failure, SetupFailure
from handrail.rules.messages import Message, ToolSpec
from handrail.rules.stop import Stop


def check(choice: Choice) -> None:
    """Raises `SetupFailure` for whatever can be found wrong without a request."""
    # Only its library knows what a provider needs that handrail does not list.
    if choice.name != replay.NAME and not (opening := _blank(choice)).access.url:
        try:
            Channel(opening, Stop()).close()
        except SetupFailure as failure:
            raise SetupFailure(f"{failure.message} Built in are {', '.join(PROVIDERS)}.") from failure


def warm(choice: Choice) -> None:
    """Loads the prices and the provider's library ahead of the first call."""
    if choice.name != replay.NAME:
        context_window(choice)
        Channel(_blank(choice), Stop()).close()


def _blank(choice: Choice) -> Opening:
    return Opening(choice, access(choice), patience(), "", (), {})


def trial(choice: Choice) -> str | None:
    """Asks the model for one tool call, and says what is wrong, if anything."""
    schema = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
    tools = [ToolSpec("echo", "Repeats a word.", schema)]
    headers = {"X-Handrail-Agent": "doctor", "X-Handrail-Session": "doctor"}
    stop, faults = Stop(), list[str]()

    def give_up(fault: str) -> None:
        faults.append(fault)
        if len(faults) > 1:
            raise Failure("infra", fault.rpartition(" Trying again")[0])

    try:
        with closing(Conversation(choice, "You act by calling tools.", tools, headers)) as conversation:
            question = Message("user", 'Call echo with the word "ready".')
            reply = conversation.complete([question], stop=stop, on_retry=give_up, max_tokens=4000)
    except Failure as failure:
        return failure.message
    if not any(call.name == "echo" and _has_word(call.arguments) for call in reply.message.calls):
        return f"{choice.name} answered, but made no valid tool call. Set HANDRAIL_MODEL to a model that calls tools."
    return None


def _has_word(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments)["word"], str)
    except (ValueError, TypeError, KeyError):
        return False
