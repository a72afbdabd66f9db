"""What a person reads before deciding, in parts that plain text and the terminal each lay out."""

from collections.abc import Iterator
from textwrap import indent
from typing import Literal, NamedTuple

from handrail.rules.actors import Actor
from handrail.rules.messages import Json
from handrail.team import lookups


class Part(NamedTuple):
    kind: Literal["heading", "text", "item", "code", "diff"]
    text: str
    label: str = ""


def of_item(actor: Actor, item: Json) -> list[Part]:
    if item["kind"] == "question":
        options = [Part("item", option, f"{number}.") for number, option in enumerate(item["options"], 1)]
        return [Part("text", item["text"]), *options]
    if item["type"] == "run_command":
        # Its summary ends with the command, cut short.
        return [Part("text", item["summary"].partition(": ")[0] + ":"), Part("code", item["payload"]["command"])]
    if item["kind"] == "action":
        return [Part("text", item["summary"]), *_payload(item["type"], item["payload"])]
    carried = lookups.artifact(actor, item["artifact_id"]) if item["artifact_id"] else None
    note = [Part("item", item["note"], "Note:")] if item["note"] else []
    return [Part("text", item["summary"]), *note, *(of_artifact(carried.kind, carried.content) if carried else ())]


def of_artifact(kind: str, content: Json) -> Iterator[Part]:
    match kind:
        case "brief":
            yield from (Part("heading", content["title"]), Part("text", content["summary"]))
            yield from (Part("item", rule, f"{number}.") for number, rule in enumerate(content["rules"], 1))
        case "stories":
            for story in content["stories"]:
                yield Part("heading", f"{story['key']} {story['title']}")
                yield from (Part("item", text, f"{story['key']}.{n}") for n, text in enumerate(story["criteria"], 1))
        case "module_map":
            yield Part("heading", "Modules")
            for module in content["modules"]:
                yield Part("item", f"{module['purpose']} ({', '.join(module['paths'])})", module["name"])
            yield from (Part("heading", "Test command"), Part("code", content["test_command"]))
        case "threat_model":
            yield Part("heading", f"Threats to {content['story']}")
            yield from (Part("item", f"{each['threat']} → {each['mitigation']}", "-") for each in content["threats"])
        case "diagnosis":
            yield from (Part("heading", "Diagnosis"), Part("text", content["summary"]))
            for claim in content["claims"]:
                cited = ", ".join(f"{event['session_id']}#{event['seq']}" for event in claim["events"])
                yield Part("item", f"{claim['claim']} ({cited})", "-")
        case _ if "body" in content:
            yield from (Part("heading", content["title"]), Part("code", content["body"]))


def _payload(kind: str, payload: Json) -> Iterator[Part]:
    match kind:
        case "propose_execution_plan":
            yield from _plan(payload)
        case "instruction_patch":
            yield Part("diff", payload["diff"])
        case "open_adr_pr":
            yield Part("code", payload["body"])
        case "open_infra_pr":
            for file in payload["files"]:
                yield from (Part("heading", file["path"]), Part("code", file["content"]))
        case "publish_delivery" if payload.get("ci_files"):
            yield Part("heading", "It changes these CI files")
            yield from (Part("item", path, "-") for path in payload["ci_files"])


def _plan(plan: Json) -> Iterator[Part]:
    for task in plan["tasks"]:
        after = f", after {', '.join(task['after'])}" if task["after"] else ""
        yield Part("heading", f"{task['key']} {task['title']} ({task['module']}{after})")
        if task["description"]:
            yield Part("text", task["description"])
        yield from (Part("item", plan["criteria"][name], name) for name in task["criteria"])
    yield Part("heading", "Developers")
    yield Part("text", ", ".join(f"{module['agents']} for {module['name']}" for module in plan["modules"]))
    yield from (Part("heading", "Test command"), Part("code", plan["test_command"]))
    if plan["uncovered_rules"]:
        yield Part("heading", "Rules of the brief that no story covers")
        yield from (Part("item", rule, "!") for rule in plan["uncovered_rules"])


def as_text(parts: list[Part]) -> str:
    def lay_out(part: Part) -> str:
        if part.kind == "heading":
            return f"\n{part.text}"
        return (
            part.text if part.kind == "text" else indent(f"{part.label} {part.text}" if part.label else part.text, "  ")
        )

    return "\n".join(lay_out(part).rstrip() for part in parts).strip("\n")
