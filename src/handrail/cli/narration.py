"""An event as a line of text."""

from datetime import datetime

from handrail.cli.output import one_line
from handrail.rules.messages import Json
from handrail.rules.text import headline

DELIVERY = ("merge_protected", "publish_delivery")
_NOT_LOGGED = ("agent", "task")


def who(name: str | None, task: str | None) -> str:
    return f"{name} ({task})" if name and task else name or task or "handrail"


def short(text: str | None, limit: int = 200) -> str:
    return headline(one_line((text or "")[: 4 * limit]), limit)


def milestone(event: Json) -> str | None:
    """The line for an event that someone who follows the round wants to hear of."""
    facts = event["payload"]
    agent = who(facts.get("agent"), facts.get("task"))
    match event["type"]:
        case "agent.status" if facts["status"] == "working" and not facts["task"]:
            return f"{agent} is working"
        case "agent.message" if facts["text"].strip() and not facts["task"]:
            return f"{agent}: {short(facts['text'], 400)}"
        case "agent.error":
            return f"{agent}: {short(facts['message'], 400)} ({facts['origin']})"
        case "round.error":
            return f"Failed: {short(facts['message'].splitlines()[0], 1000)} ({facts['origin']})"
        case "agent.retrying":
            return f"{agent}: {short(facts['message'], 400)}"
        case "base.tried":
            return f"Before any change: {short(facts['summary'])}"
        case "artifact.written" if event["actor"]["kind"] == "agent" and facts["kind"] != "verdict":
            return f"{event['actor']['id']} wrote the {facts['kind'].replace('_', ' ')}"
        case "task.status" if facts["status"] != "queued":
            why = f": {short(facts['reason'])}" if facts["reason"] else ""
            return f"{facts['task']} is {facts['status'].replace('_', ' ')}{why}"
        case "gate.result":
            outcome = "passed" if facts["passed"] else "objected"
            return f"{facts['task'] or agent} {facts['gate']} {outcome}: {short(facts['summary'])}".removesuffix(": ")
        case "action.denied" if event["actor"]["kind"] == "system":
            return f"{facts['type']} was denied: {short(facts['reason'])}"
        case "action.failed" if facts["type"] not in DELIVERY:
            return f"{facts['type']} failed: {short(facts['reason'])}"
        case "repository.provisioned":
            return f"The repository is {facts['location']}"
        case "repository.provision_failed":
            return f"The repository could not be created: {short(facts['message'], 400)}"
    return None


def activity(event: Json) -> str | None:
    """What the agent is doing after this event, if the event tells."""
    facts = event["payload"]
    match event["type"]:
        case "agent.message":
            return ", ".join(map(_call, facts["calls"])) or None
        case "tool.result":
            return f"thinking after {facts['name']}"
        case "agent.retrying":
            return "waiting for the model"
        case "gate.result":
            return f"{facts['gate']} {'passed' if facts['passed'] else 'objected'}"
    return None


def _call(call: Json) -> str:
    return f"{call['name']} {call['summary']}".rstrip()


def entry(event: Json) -> str:
    """Any event, for the log."""
    facts = event["payload"]
    clock = datetime.fromisoformat(event["at"]).astimezone().strftime("%H:%M:%S")
    actor = "you" if event["actor"]["kind"] == "user" else event["actor"]["id"]
    subject = who(facts.get("agent") or actor, facts.get("task"))
    shown = {name: value for name, value in facts.items() if name not in _NOT_LOGGED and not name.endswith("_id")}
    if event["type"] == "agent.message":
        shown["calls"] = ", ".join(map(_call, facts["calls"]))
    details = "  ".join(f"{name}={short(str(value))}" for name, value in shown.items() if value not in (None, ""))
    return f"{clock}  {subject:<20} {event['type']:<20} {details}".rstrip()
