"""The SecOps gate: scanners read what a commit adds."""

from dataclasses import dataclass

from handrail.rules.results import Finding
from handrail.rules.text import code
from handrail.store.db import snapshot
from handrail.store.tables import projects
from handrail.store.tx import Row
from handrail.workspace.git import Clone
from handrail.workspace.scanners import scan, secret_lines

_MOST_SHOWN = 20
_HIDDEN = "+[hidden: SecOps takes this line for a secret]"


@dataclass(frozen=True)
class Scanned:
    objection: str | None
    notes: list[str]
    objected_to: dict[str, str]


def check(clone: Clone, round: Row, submission: Row, added: dict[str, set[int]], files: dict[str, bytes]) -> Scanned:
    with snapshot() as tx:
        waived = tx.get(projects, submission.project_id).waived
    # Earlier attributes count too, so that no task of the round can drop a filter.
    commits = {round.base_commit, submission.start, submission.commit}
    findings = scan(files, added, clone.filters(commits, files))
    grave = [finding for finding in findings if finding.severity != "note" and finding.id not in waived]
    notes = [
        f"SecOps{' (waived)' * (finding.id in waived)}: {_told(finding)}"
        for finding in findings
        if finding not in grave
    ]
    if not grave:
        return Scanned(None, notes[:_MOST_SHOWN], {})
    shown = grave[:_MOST_SHOWN]
    # Progress lines and a round's reason show only the first line.
    listed = "\nIt also flags ".join(f"{_told(finding)} (finding {finding.id})." for finding in shown)
    advice = f"Remove the cause. Only a maintainer can run `handrail waive {'FINDING' if shown[1:] else shown[0].id}`."
    objected_to = {finding.id: _named(finding) for finding in shown}
    return Scanned(f"SecOps flags {listed}\n{advice}", notes[:_MOST_SHOWN], objected_to)


def masked_diff(clone: Clone, start: str, commit: str) -> str:
    added = clone.added_lines(start, commit)
    secrets = {f"+{line}" for line in secret_lines(clone.read_many(commit, added), added)}
    return "\n".join(_HIDDEN if line in secrets else line for line in clone.diff(start, commit).split("\n"))


def _told(finding: Finding) -> str:
    return f"{_named(finding)}: {finding.message}"


def _named(finding: Finding) -> str:
    return f"{code(f'{finding.path}:{finding.line}')} {finding.rule}"
