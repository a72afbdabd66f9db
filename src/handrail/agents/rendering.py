"""Artifacts and file trees as compact text for a model."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from handrail.rules import plans
from handrail.rules.messages import Json
from handrail.rules.text import clip
from handrail.store.tx import Row, Tx
from handrail.team import artifacts

_LONGEST_DOCUMENT = 12_000
_RECENT = 8


def section(title: str, *lines: str | None) -> str:
    """Empty if there is nothing to say."""
    body = "\n".join(filter(None, lines))
    return body and f"# {title}\n{body}"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def brief(content: Json) -> str:
    rules = (f"{number}. {rule}" for number, rule in enumerate(content["rules"], 1))
    return section(f"Brief: {content['title']}", content["summary"], *rules)


def story(content: Json, only: Sequence[str] | None = None) -> str:
    marks = "".join(f" [{mark}]" for mark in ("security", "performance") if content[mark])
    criteria = (f"{name}: {text}" for name, text in plans.story_criteria(content).items() if not only or name in only)
    return "\n".join(
        filter(None, [f"{content['key']} {content['title']}{marks}", content["description"], bullets(criteria)])
    )


def module(content: Json) -> str:
    uses = f"; uses {', '.join(content['depends_on'])}" if content["depends_on"] else ""
    return f"{content['name']} ({', '.join(content['paths'])}{uses}): {content['purpose']}"


def threat_model(content: Json) -> str:
    threats = (f"{threat['threat']} -> {threat['mitigation']}" for threat in content["threats"])
    return section(f"Threats to {content['story']}, with mitigations", bullets(threats))


def _module_map(content: Json) -> str:
    setup = content["setup_command"] and f"Set-up: {content['setup_command']}"
    return section("Module map", bullets(map(module, content["modules"])), f"Tests: {content['test_command']}", setup)


def _plan(content: Json) -> str:
    def line(task: Json) -> str:
        after = f", after {', '.join(task['after'])}" if task["after"] else ""
        return f"{task['key']} {task['title']} ({task['module']}; {', '.join(task['criteria'])}{after})"

    return section("Plan", content["summary"], bullets(map(line, content["tasks"])))


def _document(label: str) -> Callable[[Json], str]:
    return lambda content: section(f"{label}: {content['title']}", clip(content["body"], _LONGEST_DOCUMENT))


_RENDERERS: dict[str, Callable[[Json], str]] = {
    "brief": brief,
    "stories": lambda content: section("Stories", *map(story, content["stories"])),
    "module_map": _module_map,
    "threat_model": threat_model,
    "adr": _document("ADR"),
    "rfc": _document("RFC"),
    "prototype": _document("Prototype"),
    "plan": _plan,
    "verdict": lambda c: section(f"Verdict on {c['task']}: {c['verdict']}", c["summary"], bullets(c["findings"])),
    "diagnosis": lambda c: section("Diagnosis", c["summary"], bullets(claim["claim"] for claim in c["claims"])),
    "report": _document("Report"),
}
KINDS = tuple(_RENDERERS)


def current(tx: Tx, round: Row, kinds: Sequence[str]) -> list[str]:
    return [_RENDERERS[kind](content) for kind in kinds for content in _contents(tx, round, kind)]


def _contents(tx: Tx, round: Row, kind: str) -> list[Json]:
    if kind == "threat_model":
        return list(artifacts.threat_models(tx, round).values())
    if kind in ("adr", "rfc", "verdict"):
        return [artifact.content for artifact in artifacts.every(tx, round, kind)[-_RECENT:]]
    newest = artifacts.newest(tx, round, kind)
    return [newest.content] if newest else []


def tree(files: Sequence[str], limit: int) -> str:
    """Every path if they fit. Otherwise folders stand for their files, and as many are opened as fit."""
    inside: dict[str, Counter[str]] = {}
    for path in files:
        folder, parts = "", path.split("/")
        for depth, part in enumerate(parts, 1):
            entry = folder + part + "/" * (depth < len(parts))
            inside.setdefault(folder, Counter())[entry] += 1
            folder = entry

    def labels(folder: str) -> dict[str, str]:
        return {entry: f"{entry} ({n} files)" if entry in inside else entry for entry, n in inside[folder].items()}

    shown = labels("") if files else {}
    size, closed = sum(len(label) + 1 for label in shown.values()), [entry for entry in shown if entry in inside]
    for folder in closed:
        opened = labels(folder)
        growth = sum(len(label) + 1 for label in opened.values()) - len(shown[folder]) - 1
        if size + growth <= limit:
            del shown[folder]
            shown, size = shown | opened, size + growth
            closed += (entry for entry in opened if entry in inside)
    return clip("\n".join(shown[entry] for entry in sorted(shown)), limit)
