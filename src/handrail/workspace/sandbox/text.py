"""Bytes from a sandbox, as text for a model."""

from handrail.workspace.sandbox.inside.wire import Message

LIMIT = 29_000
ROOM_FOR_NOTE = 300


def bytes_for(characters: int) -> int:
    return 4 * max(characters, 1)


def decode(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "\ufffd")


def output(kept: bytes, size: int, limit: int) -> str:
    """`kept` is the start and the end of `size` bytes."""
    text = decode(kept)
    if len(text) <= limit:
        return text
    note = f"\n[... the middle is left out; the output was {size:,} bytes ...]\n"
    half = max(limit - len(note), 0) // 2
    return text[:half] + note + text[len(text) - half :]


def page(about: Message, data: bytes, first: int, count: int | None) -> str:
    """`data` starts at line `first`, and is longer than one page unless the file ends there."""
    room = LIMIT - ROOM_FOR_NOTE
    if about.get("folder"):
        return output(b"[A folder, which holds:]\n" + (data or b"nothing"), len(data), LIMIT)
    if about["binary"]:
        return f"[A binary or UTF-16 file of {about['size']:,} bytes. Inspect it with a command.]"
    if not data:
        return f"[The file has only {about['skipped']:,} lines.]" if about["size"] else "[The file is empty.]"
    text = decode(data).removeprefix("\ufeff").replace("\r\n", "\n")
    shown = text if len(text) <= room else text[: text.rfind("\n", 0, room) + 1]
    if not shown and text:
        return f"{text[:room]}\n[Line {first} is cut: see its rest with a command. Read on with offset={first + 1}.]"
    if count is not None and shown.count("\n") >= count:
        shown = "\n".join(shown.split("\n")[:count]) + "\n"
    if shown == text:
        return text
    following = first + shown.count("\n")
    return f"{shown}[Lines {first}-{following - 1} of {about['size']:,} bytes. Read on with offset={following}.]"
