"""Reads the output of `cargo test`. Stable Rust has no machine-readable form of it."""

import re
from collections.abc import Iterator

from handrail.workspace.runners.report import Case, Outcome, Report, numbered

_OUTCOMES: dict[str, Outcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_TARGET = re.compile(r"^ +(?:Running (?:unittests )?(.+) \(.*/([^/]+)-[0-9a-f]+\)|Doc-tests (\S+))$", re.MULTILINE)
_RESULT = re.compile(r"^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b", re.MULTILINE)
_PRINTED = re.compile(r"^---- (.+) stdout ----\n((?:(?!---- |failures:$).*\n)*)", re.MULTILINE)
_NOT_BUILT = re.compile(r"^error: (?:could not compile|failed to run custom build command for) `([^` ]+)", re.MULTILINE)
_LINE_NUMBER = re.compile(r" ?\(line \d+\)")


def read_cargo(text: str) -> Report:
    build, *parts = _TARGET.split(text)
    cases = [Case(crate, "unloadable", build) for crate in dict.fromkeys(_NOT_BUILT.findall(build))]
    for source, binary, documented, output in zip(*(parts[start::4] for start in range(4)), strict=True):
        cases += _target(f"{binary} {source}" if binary else f"{documented} doc", output)
    return Report("cargo", numbered(cases), text)


def _target(target: str, output: str) -> Iterator[Case]:
    # What tests print comes after these headings.
    listing = re.split(r"^(?:failures:|successes:|test result: )", output, maxsplit=1, flags=re.MULTILINE)[0]
    printed = dict(_PRINTED.findall(output))
    results = sorted(_RESULT.findall(listing), key=lambda result: _in_source_order(result[0]))
    for name, word in results:
        yield Case(f"{target}::{_LINE_NUMBER.sub('', name)}", _OUTCOMES[word], printed.get(name, ""))
    announced = re.search(r"^running (\d+) tests?$", listing, re.MULTILINE)
    if announced and int(announced[1]) != len(results):
        yield Case(target, "failed", f"{announced[1]} tests were announced and {len(results)} reported.\n{output}")
    elif "error: test failed" in output and all(word != "FAILED" for _, word in results):
        yield Case(target, "failed", output)


def _in_source_order(name: str) -> str:
    """Tests end in any order, and the examples of one item differ only in their line."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), name)
