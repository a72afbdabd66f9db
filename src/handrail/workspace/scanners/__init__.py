"""Scans what a commit adds. Nothing in the repository can switch a scanner or a rule off."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from handrail.rules.results import Finding
from handrail.workspace.scanners.filters import scan_filters
from handrail.workspace.scanners.hit import Hit
from handrail.workspace.scanners.python import scan_python
from handrail.workspace.scanners.workflows import scan_workflows


def scan(
    files: Mapping[str, bytes], added: Mapping[str, set[int]], filters: Collection[tuple[str, str]] = ()
) -> list[Finding]:
    """`files` holds new contents, `added` their added lines, counted from 1, and `filters` (path, git filter)."""
    # detect-secrets brings in an HTTP client, which start-up should not pay for.
    from handrail.workspace.scanners.secrets import scan_secrets

    texts = {path: _text(content) for path, content in files.items() if added.get(path)}
    secrets = [hit for path, text in texts.items() for hit in scan_secrets(path, text, added[path])]
    hits = [*secrets, *scan_python(texts), *scan_workflows(texts), *scan_filters(files, added, filters)]
    hits.sort(key=lambda hit: (hit.path, hit.lines.start))
    secret_lines = {(hit.path, hit.lines.start) for hit in secrets}
    seen: Counter[str] = Counter()
    findings = []
    for hit in hits:
        line = next((line for line in hit.lines if line in added[hit.path]), None)
        if line is None:
            continue
        key = "\0".join([hit.scanner, hit.rule, hit.path, " ".join(hit.evidence.split())])
        seen[key] += 1
        name = hashlib.sha256(f"{key}\0{seen[key]}".encode(errors="replace")).hexdigest()[:12]
        message = _message(hit, (hit.path, line) in secret_lines)
        findings.append(Finding(name, hit.scanner, hit.rule, hit.path, line, message, hit.severity))
    return findings


def secret_lines(files: Mapping[str, bytes], added: Mapping[str, set[int]]) -> Iterator[str]:
    """The lines that hold a secret, as a patch spells them."""
    from handrail.workspace.scanners.secrets import scan_secrets

    for path, content in files.items():
        lines = content.decode(errors="replace").split("\n")
        for hit in scan_secrets(path, _text(content), added[path]):
            if hit.severity == "secret":
                yield from (lines[number - 1] for number in hit.lines)


def _text(content: bytes) -> str:
    """Without its zero bytes, UTF-16 shows its ASCII too."""
    return content.replace(b"\0", b"").decode("utf-8-sig", "replace")


def _message(hit: Hit, beside_a_secret: bool) -> str:
    """ruff and actionlint quote from the line."""
    if beside_a_secret and hit.scanner in ("ruff", "actionlint"):
        return f"This line breaks {hit.scanner}'s rule {hit.rule}."
    return hit.message
