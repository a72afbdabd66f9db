"""Reads what the Python and Node probes write: the runner's name, a line for each result, and an end mark."""

from handrail.workspace.runners.report import OUTCOMES, Case, Report, json_lines, numbered, settled


def read_events(text: str) -> Report | None:
    events = [line for line in json_lines(text) if isinstance(line, dict)]
    if not events or "runner" not in events[0]:
        return None
    cases = [
        Case(str(event.get("id")), event["outcome"], str(event.get("message") or ""))
        for event in events
        if event.get("outcome") in OUTCOMES
    ]
    if "end" not in events[-1] and all(case.outcome in ("passed", "skipped") for case in settled(cases)):
        cases.append(Case("(unfinished run)", "failed", "The runner ended before it had run every test."))
    return Report(str(events[0]["runner"]), numbered(cases) if events[0].get("names_repeat") else cases)
