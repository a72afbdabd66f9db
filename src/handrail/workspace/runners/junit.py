"""Finds and reads JUnit XML."""

import os
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from handrail.workspace.runners.report import Case, Report, numbered

_NOT_SEARCHED = {".git", ".venv", "node_modules", "__pycache__"}


def written_since(folder: Path, moment_ns: int) -> list[Path]:
    """XML files written after `moment_ns`. No link is followed."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_SEARCHED]
        for path in (Path(parent, name) for name in names if name.endswith(".xml")):
            try:
                if path.lstat().st_mtime_ns > moment_ns and not path.is_symlink() and path.is_file():
                    found.append(path)
            except OSError:
                # A process that the tests left behind may still be removing its files.
                continue
    return sorted(found)


def read_junit(text: str) -> Report | None:
    # A report has no use for entities, and they can expand without bound.
    if "<testsuite" not in text or "<!ENTITY" in text:
        return None
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return None
    if root.tag not in ("testsuite", "testsuites"):
        return None
    if any(suite.get("name") == "pytest" for suite in root):
        return Report("pytest", list(_cases(root)))
    return Report("junit", numbered(_cases(root)))


def _cases(root: ElementTree.Element) -> Iterator[Case]:
    for suite in root.iter():
        for case in suite.findall("testcase"):
            name = "::".join(filter(None, (case.get("classname", suite.get("name")), case.get("name"))))
            faults = [*case.findall("failure"), *case.findall("error")]
            if faults:
                message = "\n".join(filter(None, (faults[0].get("message"), faults[0].text)))
                yield Case(name, "unloadable" if message.startswith("collection failure") else "failed", message)
            elif case.find("skipped") is not None or case.get("status") in ("notrun", "disabled", "skipped"):
                yield Case(name, "skipped")
            else:
                yield Case(name, "passed")
