"""Splitting a shell line into the commands that it would run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_STATEMENTS = {"command", "declaration_command", "unset_command", "variable_assignment", "test_command"}
_INERT = {"raw_string", "ansi_c_string", "comment"}
_WRAPPERS = {
    "bash",
    "builtin",
    "command",
    "env",
    "eval",
    "exec",
    "nice",
    "nohup",
    "sh",
    "sudo",
    "time",
    "timeout",
    "xargs",
}
_PLAIN_PROGRAM = re.compile(r"[\w./:+@~'\"\\-]+")
_SUBSTITUTION = re.compile(r"\$\(|`|[<>]\(|@P")
# Bash and the grammar disagree on where a word ends around these.
_ODD_SPACE = re.compile(r"[^\S \t\n]|\0|\S\\\n|\\[ \t]#|\n\\")
_LOCAL_REDIRECT = re.compile(r"\d*[<>]&(\d+|-)|(\d*|&)(>>?|<)\s*(/dev/null|(?!.*\.\.)[\w.][\w./-]*)")
_UNQUOTED = str.maketrans("", "", "'\"\\")


@dataclass(frozen=True)
class Command:
    written: str
    """As typed, with single spaces between its words."""
    words: tuple[str, ...] = ()
    """Without leading assignments or quotes."""

    def spellings(self) -> Iterator[str]:
        """What a rule that restricts is tried on, so that a folder, quotes or `env` in front do not dodge it."""
        yield self.written
        is_wrapped = bool(self.words) and _program(self.words[0]) in _WRAPPERS
        words = re.findall(r"[^\s;&|()]+", " ".join(self.words)) if is_wrapped else self.words
        for start in range(len(words) if is_wrapped else bool(words)):
            yield " ".join([_program(words[start]), *words[start + 1 :]])


@dataclass(frozen=True)
class Line:
    commands: tuple[Command, ...]
    """A redirection that leaves the current folder counts as one."""
    understood: bool
    """False when it may run more than `commands`."""


def parse(line: str) -> Line:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    root = Parser(Language(tree_sitter_bash.language())).parse(line.encode(errors="replace")).root_node
    nodes = list(_walk(root))
    commands = tuple(_command(node) for node in nodes if _is_command(node))
    is_clear = not (root.has_error or _ODD_SPACE.search(line) or any(map(_hides_commands, nodes)))
    return Line(commands, understood=bool(commands) and is_clear)


def _walk(root: "Node") -> Iterator["Node"]:
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _program(word: str) -> str:
    return word.rpartition("/")[2]


def _is_command(node: "Node") -> bool:
    if node.type == "file_redirect":
        return not _LOCAL_REDIRECT.fullmatch(_text(node))
    is_prefix = node.type == "variable_assignment" and node.parent is not None and node.parent.type in _STATEMENTS
    return node.type in _STATEMENTS and not is_prefix


def _hides_commands(node: "Node") -> bool:
    match node.type:
        case "function_definition":
            return True
        case "command_name":
            return not _PLAIN_PROGRAM.fullmatch(_text(node))
        case "file_redirect":  # the grammar takes arguments that follow it for more destinations
            return len(node.children_by_field_name("destination")) > 1
        case "heredoc_redirect":
            return bool(node.children_by_field_name("argument"))
        case "command_substitution":  # between backticks, a backslash nests another
            return _text(node).startswith("`") and "\\" in _text(node)
        case "heredoc_body" if node.parent and any(map(_is_quoted_delimiter, node.parent.children)):
            return False
        case "heredoc_body" | "expansion" | "subscript":
            return bool(_SUBSTITUTION.search(_text(node)))
        case "arithmetic_expansion":
            return bool(_SUBSTITUTION.search(_text(node), 1))
    is_unparsed_text = node.is_named and not node.children and node.type not in _INERT
    return is_unparsed_text and bool(_SUBSTITUTION.search(_text(node)))


def _is_quoted_delimiter(node: "Node") -> bool:
    return node.type == "heredoc_start" and _text(node)[0] in "'\""


def _command(node: "Node") -> Command:
    if node.type != "command":
        return Command(_text(node))
    words = [child for child in node.children if child.type != "file_redirect"]
    bare = (_text(word).translate(_UNQUOTED) for word in words if word.type != "variable_assignment")
    return Command(" ".join(map(_text, words)), tuple(bare))
