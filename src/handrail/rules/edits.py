"""Changing a file's text while every other byte stays."""

import codecs
import difflib
import re

from handrail.rules.errors import Refusal

LINE_END = re.compile(r"\r\n|\n|\r")
ANY_LINE_END = r"(?:\r\n|(?<!\r)\n|\r(?!\n))"
BOM = "\ufeff"
SHOWN_LINES, SHOWN_WIDTH = 20, 200


def replace_once(content: bytes, old: str, new: str) -> tuple[bytes, int]:
    """The content with its one `old` turned into `new`, and the number of the line where that is."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Refusal("invalid", "The file is UTF-16, and edit_file works on UTF-8. Change it with a command.")
    mark, text = _split_mark(content)
    old, new = old.removeprefix(BOM), new.removeprefix(BOM) if mark else new
    if not old:
        raise Refusal("invalid", "`old` is empty. Give the text to replace, or use write_file for a whole file.")
    if LINE_END.split(old) == LINE_END.split(new):
        raise Refusal("invalid", "`old` and `new` are the same, so nothing would change.")
    match = _only_match(text, old)
    changed = text[: match.start()] + _with_line_ends(new, match[0], _line_end_near(text, match.start()))
    return _encode(mark + changed + text[match.end() :]), _line_at(text, match.start())


def overwrite(content: bytes, new: str) -> bytes:
    """`new` as the whole of a file, with the line ends and byte order mark of its present `content`."""
    mark, text = _split_mark(content)
    if mark:
        new = new.removeprefix(BOM)
    if b"\0" not in content and LINE_END.search(text):
        new = _with_line_ends(new, text, max(("\n", "\r\n", "\r"), key=LINE_END.findall(text).count))
    return _encode(mark + new)


def _split_mark(content: bytes) -> tuple[str, str]:
    text = content.decode(errors="surrogateescape")
    return BOM if text.startswith(BOM) else "", text.removeprefix(BOM)


def _encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise Refusal("invalid", "The text holds half of a surrogate pair. Send whole characters.") from error


def _only_match(text: str, old: str) -> re.Match[str]:
    # read_file shows a byte that is not UTF-8 as U+FFFD, so that character matches one.
    lines = (re.escape(line).replace("\ufffd", "(?:\ufffd|[\udc80-\udcff]{1,3})") for line in LINE_END.split(old))
    pattern = re.compile(ANY_LINE_END.join(lines))
    found: list[re.Match[str]] = []
    while len(found) <= SHOWN_LINES and (match := pattern.search(text, found[-1].start() + 1 if found else 0)):
        found.append(match)
    if not found:
        raise Refusal("invalid", f"`old` is not in the file; nothing changed. {_nearest(text, old)}")
    if len(found) > 1:
        places = "\n".join(_show(text, _line_at(text, match.start()), 1) for match in found[:SHOWN_LINES])
        advice = "`old` matches more than once; nothing changed. Add the lines around the one that you mean."
        raise Refusal("invalid", f"{advice} It starts at:\n{places}")
    if "\ufffd" in old and found[0][0].count("\ufffd") < old.count("\ufffd"):
        raise Refusal("invalid", "`old` spans bytes that are not UTF-8 (shown as \ufffd). Edit the text beside them.")
    return found[0]


def _with_line_ends(new: str, replaced: str, usual: str) -> str:
    """In a file with mixed line ends, the lines that stay the same keep their own."""
    lines, ends = LINE_END.split(new), LINE_END.findall(replaced)
    if len(set(ends)) < 2:
        return (ends[0] if ends else usual).join(lines)
    before = LINE_END.split(replaced)
    chosen = dict(enumerate(ends)) if len(before) == len(lines) else {}
    for source, target, size in difflib.SequenceMatcher(None, before[:-1], lines[:-1]).get_matching_blocks():
        chosen.update(enumerate(ends[source : source + size], target))
    return "".join(line + chosen.get(index, usual) for index, line in enumerate(lines[:-1])) + lines[-1]


def _line_end_near(text: str, position: int) -> str:
    match = LINE_END.search(text, position) or LINE_END.search(text)
    return match[0] if match else "\n"


def _line_at(text: str, position: int) -> int:
    return len(LINE_END.findall(text, 0, position)) + 1


def _nearest(text: str, old: str) -> str:
    lines = [line.strip()[:SHOWN_WIDTH] for line in LINE_END.split(text)]
    wanted = [line.strip()[:SHOWN_WIDTH] for line in LINE_END.split(old.strip())][:SHOWN_LINES]
    anchor = max(wanted, key=len)
    close = difflib.get_close_matches(anchor, set(lines), n=1, cutoff=0.5) or [x for x in lines if anchor in x]
    if not close:
        return "Nothing is like it. Read the file again."
    starts = [max(index - wanted.index(anchor), 0) for index, line in enumerate(lines) if line == close[0]]
    best = max(starts, key=lambda start: sum(map(str.__eq__, lines[start : start + len(wanted)], wanted)))
    return f"The nearest match, whose spaces and tabs count too:\n{_show(text, best + 1, len(wanted))}"


def _show(text: str, first: int, count: int) -> str:
    lines = LINE_END.split(text, first + count)[first - 1 : first - 1 + count]
    shown = "\n".join(f"{number}: {line[:SHOWN_WIDTH]}" for number, line in enumerate(lines, first))
    return _encode(shown).decode(errors="replace").replace("\0", "\ufffd")
