"""zizmor, and actionlint where it is installed, for the workflows of GitHub, Gitea and Forgejo."""

import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from handrail.rules.results import Severity
from handrail.workspace.scanners.hit import Hit
from handrail.workspace.scanners.programs import installed, run_on_copies

_WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
_ACTION = re.compile(r"(.*/)?action\.ya?ml")
_ZIZMOR = "--offline --no-config --no-ignores --no-exit-codes --no-progress --collect=all --format=json-v1"
# Nearly every workflow names an action by its tag, and an agent with no network cannot look up the hash.
_NEVER_GRAVE = {"unpinned-uses", "unpinned-images"}
# zizmor gives up when it can read none of its inputs.
_ALWAYS_VALID = {".github/workflows/valid.yml": "on: push\npermissions: {}\njobs: {}\n"}


def scan_workflows(texts: Mapping[str, str]) -> Iterator[Hit]:
    paths = {}
    for number, path in enumerate(texts):
        if _WORKFLOW.fullmatch(path):
            paths[f".github/workflows/{number}.yml"] = path
        elif _ACTION.fullmatch(path):
            paths[f"{number}/action.yml"] = path
    if paths:
        yield from _zizmor(paths, texts)
    github = {copy: path for copy, path in paths.items() if path.startswith(".github/workflows/")}
    if github and (program := shutil.which("actionlint")):
        yield from _actionlint(program, github, texts)


def _zizmor(paths: Mapping[str, str], texts: Mapping[str, str]) -> Iterator[Hit]:
    copies = {copy: texts[path] for copy, path in paths.items()} | _ALWAYS_VALID
    for item in run_on_copies([installed("zizmor"), *_ZIZMOR.split(), *copies], copies):
        places = [place for place in item["locations"] if place["symbolic"]["kind"] == "Primary"]
        place = (places or item["locations"])[0]
        copy = str(Path(place["symbolic"]["key"]["Local"]["verbatim_path"]))
        if copy not in paths:
            continue
        span, judged = place["concrete"]["location"], item["determinations"]
        first, end = span["start_point"]["row"] + 1, span["end_point"]
        lines = range(first, max(first, end["row"] + bool(end["column"])) + 1)
        grave = judged["severity"] == "High" and judged["confidence"] != "Low" and item["ident"] not in _NEVER_GRAVE
        message = f"{item['desc']}. See {item['url']}"
        severity: Severity = "grave" if grave else "note"
        yield Hit("zizmor", item["ident"], paths[copy], lines, message, severity, place["concrete"]["feature"])


def _actionlint(program: str, paths: Mapping[str, str], texts: Mapping[str, str]) -> Iterator[Hit]:
    command = [program, "-shellcheck=", "-pyflakes=", "-format", "{{json .}}", *paths]
    for item in run_on_copies(command, {copy: texts[path] for copy, path in paths.items()}, statuses=(0, 1)) or []:
        path, line = paths[item["filepath"]], max(item["line"], 1)
        # Labels of self-hosted runners are declared in a settings file, which is not read.
        if item["kind"] != "runner-label":
            evidence = item.get("snippet", "").partition("\n")[0]
            yield Hit("actionlint", item["kind"], path, range(line, line + 1), item["message"], "note", evidence)
