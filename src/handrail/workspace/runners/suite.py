"""One run of the test command, from the shell line to a `SuiteRun`."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from handrail.rules.results import SuiteRun
from handrail.rules.stop import Stop
from handrail.workspace.runners import console
from handrail.workspace.runners.arguments import with_arguments
from handrail.workspace.runners.cargo import read_cargo
from handrail.workspace.runners.events import read_events
from handrail.workspace.runners.go import read_go
from handrail.workspace.runners.junit import read_junit, written_since
from handrail.workspace.runners.probing import probed, probes_in
from handrail.workspace.runners.report import Report, settled
from handrail.workspace.sandbox import CommandResult, Sandbox

_READERS: dict[str, Callable[[str], Report | None]] = {
    ".events": read_events,
    ".go": read_go,
    ".cargo": read_cargo,
    ".xml": read_junit,
}
# Node refuses to start when the project names a reporter of its own and no destination for it.
_REPORTER_CLASH = "must match the number of specified '--test-reporter-destination'"


def run_suite(
    sandbox: Sandbox, command: str, args: Sequence[str] = (), *, stop: Stop, timeout: float = 1800
) -> SuiteRun:
    line = with_arguments(command, args)
    for own_node_reporter in (False, True):
        with probes_in(sandbox.temp) as (folder, began):
            script = probed(line, folder, own_node_reporter=own_node_reporter)
            result = sandbox.run(script, timeout=timeout, stop=stop)
            reports = _read(sandbox, sorted(folder.glob("*"))) or _read(
                sandbox, written_since(sandbox.root, began) + written_since(sandbox.temp, began)
            )
        if _REPORTER_CLASH not in result.output:
            break
    return _summarise(line, result, reports, sandbox)


def _read(sandbox: Sandbox, paths: Iterable[Path]) -> list[Report]:
    reports = []
    for path in paths:
        if path.suffix in _READERS and (data := sandbox.read_bytes(path)) is not None:
            reports.append(_READERS[path.suffix](data.decode("utf-8-sig", "replace")))
    return [report for report in reports if report]


def _summarise(line: str, result: CommandResult, reports: list[Report], sandbox: Sandbox) -> SuiteRun:
    roots = "|".join(re.escape(root) for root in (os.path.realpath(sandbox.root), str(sandbox.root)))
    inside = re.compile(f"(?:file://)?(?:{roots})/")
    varying = re.compile(rf"{inside.pattern}|{roots}|{re.escape(str(sandbox.temp))}(?:/[\w-]+)?| at 0x[0-9a-f]+")
    text = console.plain("\n".join([*(report.console for report in reports), result.output])).strip()
    if not reports and (summary := console.read_unittest_summary(text)):
        reports = [summary]
    cases = settled(
        replace(case, id=_printable(varying.sub("", case.id)), message=_printable(inside.sub("", case.message)))
        for report in reports
        for case in report.cases
    )
    failures = [case for case in cases if case.outcome in ("failed", "unloadable")]
    refused = result.exit_code in (126, 127) or (result.exit_code != 0 and console.shows_no_start(text))
    return SuiteRun(
        command=line,
        exit_code=result.exit_code,
        runner=", ".join(sorted({report.runner for report in reports})) or None,
        passed=tuple(sorted(case.id for case in cases if case.outcome == "passed")),
        failed=tuple(sorted(case.id for case in failures)),
        skipped=tuple(sorted(case.id for case in cases if case.outcome == "skipped")),
        load_error=bool(failures) and all(case.outcome == "unloadable" for case in failures),
        started=bool(cases) or result.timed_out or not refused,
        timed_out=result.timed_out,
        output=console.excerpt(inside.sub("", text), failures),
    )


def _printable(text: str) -> str:
    """JSON can carry half a surrogate pair, which no database or terminal takes."""
    return console.plain(text).encode(errors="replace").decode()
