"""Reads the output of `go test -json`."""

import re
from collections import defaultdict

from handrail.workspace.runners.report import Case, Outcome, Report, json_lines, settled

_OUTCOMES: dict[str, Outcome] = {"run": "running", "pass": "passed", "skip": "skipped", "fail": "failed"}
_NOT_BUILT = re.compile(r"^FAIL\s+(\S+) \[(?:build|setup) failed\]", re.MULTILINE)
_NOT_LOADED = re.compile(r"^(?:# \S+|\S+\.go:\d+:\d+: )", re.MULTILINE)


def read_go(text: str) -> Report:
    printed: dict[str, list[str]] = defaultdict(list)
    tests: list[Case] = []
    failed_packages, console = [], []
    for event in json_lines(text):
        if isinstance(event, str):
            console.append(event + "\n")
            continue
        package, test, action = str(event.get("Package")), event.get("Test"), str(event.get("Action"))
        name, output = f"{package}::{test}" if test else package, str(event.get("Output", ""))
        if not output.startswith("=== "):
            printed[name].append(output)
        if not test:
            console.append(output)
            if action == "fail":
                failed_packages.append(package)
        elif action in _OUTCOMES:
            tests.append(Case(name, _OUTCOMES[action]))

    began = {case.id for case in tests if case.outcome == "running"}
    cases = [
        Case(case.id, "failed", "".join(printed[case.id]) or case.message) if case.outcome == "failed" else case
        for case in settled(tests)
        if case.id in began or case.outcome == "failed"
    ]
    failures = [case for case in cases if case.outcome == "failed"]
    summary = "".join(console)
    unbuilt = _NOT_BUILT.findall(summary)
    cases += [Case(package, "unloadable", summary) for package in unbuilt]
    explained = {case.id.partition("::")[0] for case in failures}.union(unbuilt)
    cases += [Case(name, "failed", "".join(printed[name])) for name in failed_packages if name not in explained]
    if not cases and _NOT_LOADED.search(summary):
        cases.append(Case("(build)", "unloadable", summary))
    return Report("go", cases, "".join(case.message for case in failures) + summary)
