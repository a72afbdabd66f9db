"""The SecOps gate: scanners read what a commit adds."""

from dataclasses import dataclass

from handrail.rules.results import Finding
from handrail.rules.text import code
from handrail.store.db import snapshot
from handrail.store.tables import projects
from handrail.store.tx import Row
from handrail.workspace.scanners import scan

_MOST_SHOWN = 20


@dataclass(frozen=True)
class Scanned:
    objection: str | None
    notes: list[str]
    objected_to: list[str]


def check(submission: Row, added: dict[str, set[int]], files: dict[str, bytes]) -> Scanned:
    with snapshot() as tx:
        waived = tx.get(projects, submission.project_id).waived
    findings = scan(files, added)
    grave = [finding for finding in findings if finding.severity != "note" and finding.id not in waived]
    notes = [
        f"SecOps{' (waived)' * (finding.id in waived)}: {_told(finding)}"
        for finding in findings
        if finding not in grave
    ]
    if not grave:
        return Scanned(None, notes[:_MOST_SHOWN], [])
    shown = grave[:_MOST_SHOWN]
    listed = "\n".join(f"- {_told(finding)} (finding {finding.id})" for finding in shown)
    advice = "Remove the cause; a secret belongs in the environment. Only a maintainer can waive a finding."
    return Scanned(f"SecOps objects:\n{listed}\n{advice}", notes[:_MOST_SHOWN], [finding.id for finding in shown])


def _told(finding: Finding) -> str:
    return f"{code(f'{finding.path}:{finding.line}')} {finding.rule}: {finding.message}"
