"""The console text of a run: what it shows when no report exists, and the part worth reading."""

import re
from collections import Counter
from collections.abc import Sequence

from handrail.workspace.runners.report import Case, Outcome, Report

_LIMIT = 6000
_SHOWN_FAILURES = 8
_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_CANNOT_START = re.compile(
    r"""
      ^\S*python[\d.]*:\ (No\ module\ named|can't\ open\ file|Error\ while\ finding\ module)
    | ^(\S*/)?(ba|da|z)?sh:\ .*(not\ found|No\ such\ file|can't\ cd|[Ss]yntax\ error)
    | ^g?make(\[\d+\])?:\ \*\*\*\ .*(No\ rule\ to\ make|No\ targets|Error\ 12[67]|missing\ separator)
    | ^npm\ (error|ERR!)\ (Missing\ script|code\ (ENOENT|EJSONPARSE)|could\ not\ determine\ executable)
    | ERR_PNPM_NO_SCRIPT | ^error\ Command\ ".*"\ not\ found | ^Command\ not\ found:
    | ^error:\ (Failed\ to\ spawn|unexpected\ argument|no\ such\ command|could\ not\ find\ `Cargo.toml`)
    | ^error:\ (no\ test\ target|failed\ to\ (parse|load|get|select|download)|rustup\ could\ not|Unrecognized\ option)
    | ^(ERROR:\ )?[Uu]sage:\ | ^ERROR:\ (file\ or\ directory\ )?not\ found | Start\ directory\ is\ not\ importable
    | ^\S*node:\ bad\ option | ^Could\ not\ find\ ' | ^CACError: | ●\ (Unrecognized\ CLI|Validation\ Error)
    | ^flag\ provided\ but\ not\ defined | ^go:\ .*(go\.mod|main\ module) | ^pattern\ .*main\ module
    """,
    re.MULTILINE | re.VERBOSE,
)
_UNITTEST_END = re.compile(r"^-{70}\nRan (\d{1,6}) tests? in \S+\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)
_UNITTEST_FAILURE = re.compile(r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \((\S+)\)", re.MULTILINE)


def plain(text: str) -> str:
    return _CONTROLS.sub("", text)


def shows_no_start(text: str) -> bool:
    return _CANNOT_START.search(text) is not None


def read_unittest_summary(text: str) -> Report | None:
    """For a wrapper that replaces PYTHONPATH, and so drops the probe. The summary names only the failures."""
    summaries = _UNITTEST_END.findall(text)
    if not summaries:
        return None
    ran, details = summaries[-1]
    counts = Counter({word: int(count) for word, count in re.findall(r"(\w[\w ]*)=(\d{1,6})", details)})
    cases = []
    if counts["failures"] or counts["errors"] or counts["unexpected successes"]:
        for name, place in dict.fromkeys(_UNITTEST_FAILURE.findall(text)):
            if "._FailedTest" in place:
                cases.append(Case(name, "unloadable"))
            else:
                cases.append(Case(f"{place.removesuffix(f'.{name}')}.{name}", "failed"))
    skipped = counts["skipped"] + counts["expected failures"]
    unnamed: dict[Outcome, int] = {"skipped": skipped, "passed": int(ran) - skipped - len(cases)}
    for outcome, count in unnamed.items():
        cases += [Case(f"({outcome} test {number + 1})", outcome) for number in range(count)]
    return Report("unittest", cases)


def excerpt(text: str, failures: Sequence[Case]) -> str:
    """All of a short output. Of a long one, the first failures' messages and the end."""
    if len(text) <= _LIMIT:
        return text
    shown = [case for case in failures if case.message][:_SHOWN_FAILURES]
    share = _LIMIT * 3 // 4 // max(len(shown), 1)
    messages = "".join(_clip(plain(f"FAILED {case.id}\n{case.message.strip()}"), share) + "\n\n" for case in shown)
    return messages + _clip(text, _LIMIT - len(messages))


def _clip(text: str, limit: int) -> str:
    gap = "\n[…]\n"
    if len(text) <= limit:
        return text
    head = limit * 2 // 5
    return text[:head] + gap + text[head + len(gap) - limit :]
