"""ruff's security rules for Python."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from handrail.rules.paths import is_test
from handrail.rules.results import Severity
from handrail.workspace.scanners.hit import Hit
from handrail.workspace.scanners.programs import installed, run_on_copies

# Ordinary code trips these: assert, ignored exceptions, random, any subprocess, and names that sound like a password,
# which the secret scan judges by their value.
_IGNORED = "S101,S105,S106,S107,S110,S112,S311,S603,S606,S607"
# Running text as code or in a shell, unsafe YAML, and unverified TLS or SSH.
_GRAVE = {"S102", "S307", "S602", "S605", "S506", "S323", "S501", "S507"}
_OPTIONS = (
    "check --isolated --no-cache --ignore-noqa --no-respect-gitignore --exit-zero --output-format=json --select=S"
)
_SHEBANG = re.compile(r"#!.*\b(python|uv run)")


def scan_python(texts: Mapping[str, str]) -> Iterator[Hit]:
    paths = [path for path, text in texts.items() if path.endswith((".py", ".pyw")) or _SHEBANG.match(text)]
    if not paths:
        return
    copies = {f"{number}.py": texts[path] for number, path in enumerate(paths)}
    command = [installed("ruff"), *_OPTIONS.split(), f"--ignore={_IGNORED}", "--target-version=py314", "."]
    by_path: dict[str, list[Any]] = defaultdict(list)
    for item in run_on_copies(command, copies):
        by_path[paths[int(Path(item["filename"]).stem)]].append(item)
    for path, items in by_path.items():
        yield from _hits(path, texts[path], items)


def _hits(path: str, text: str, items: list[Any]) -> Iterator[Hit]:
    lines = text.split("\n")
    unparsed = [item for item in items if not (item["code"] or "").startswith("S")]
    if unparsed and not is_test(path):
        message = f"ruff cannot parse line {unparsed[0]['location']['row']}, so its rules may have missed this file."
        yield Hit("ruff", "invalid-syntax", path, range(1, len(lines) + 1), message, "note", "")
    for item in items:
        rule, first = item["code"] or "", item["location"]["row"]
        grave = rule in _GRAVE and "seems safe" not in item["message"]
        if not rule.startswith("S") or (is_test(path) and not grave):
            continue
        severity: Severity = "grave" if grave and not is_test(path) else "note"
        last = max(item["end_location"]["row"], _end_of_call(lines, first))
        evidence = "\n".join(lines[first - 1 : last])
        yield Hit("ruff", rule, path, range(first, last + 1), item["message"], severity, evidence)


def _end_of_call(lines: list[str], first: int) -> int:
    """ruff marks only the name of some calls, and the added `shell=True` may be lines below it."""
    depth = 0
    for number, line in enumerate(lines[first - 1 : first + 30], first):
        depth += line.count("(") - line.count(")")
        if depth <= 0:
            return number
    return first
