"""Splitting a shell line into the commands that it would run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_STATEMENTS = {"command", "declaration_command", "unset_command", "variable_assignment", "test_command"}
# The grammar misses some substitutions inside these.
_OPAQUE = {"heredoc_body", "expansion"}


@dataclass(frozen=True)
class Command:
    written: str
    """As typed, with single spaces between its words."""
    bare: str
    """Without leading assignments, quotes or the program's folder, so that spelling cannot dodge a deny rule."""


@dataclass(frozen=True)
class Line:
    commands: tuple[Command, ...]
    understood: bool
    """False when it may run more than `commands`."""


def parse(line: str) -> Line:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    root = Parser(Language(tree_sitter_bash.language())).parse(line.encode(errors="replace")).root_node
    nodes = list(_walk(root))
    commands = tuple(_command(node) for node in nodes if node.type in _STATEMENTS and not _is_prefix(node))
    return Line(commands, understood=bool(commands) and not root.has_error and not any(map(_hides_commands, nodes)))


def _walk(root: "Node") -> Iterator["Node"]:
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def _text(node: "Node") -> str:
    return (node.text or b"").decode()


def _is_prefix(node: "Node") -> bool:
    return node.type == "variable_assignment" and node.parent is not None and node.parent.type in _STATEMENTS


def _hides_commands(node: "Node") -> bool:
    if node.type == "function_definition":
        return True
    return node.type in _OPAQUE and any(opener in _text(node) for opener in ("$(", "`", "<(", ">("))


def _command(node: "Node") -> Command:
    if node.type != "command":
        return Command(_text(node), _text(node))
    unquoted = str.maketrans("", "", "'\"\\")
    words = [_text(child).translate(unquoted) for child in node.children if child.type != "variable_assignment"]
    program = words[0].rpartition("/")[2] if words else ""
    return Command(" ".join(map(_text, node.children)), " ".join([program, *words[1:]]))
