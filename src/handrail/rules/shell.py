"""Splitting a shell line into the commands that it would run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_STATEMENTS = {"command", "declaration_command", "unset_command", "test_command"}
_INERT = {"raw_string", "ansi_c_string", "comment"}
_WRAPPER = re.compile("bash|builtin|command|env|eval|exec|nice|nohup|sh|sudo|time|timeout|xargs")
_MOST_WRAPPED_WORDS = 100
_PLAIN_EXPANSION = re.compile(r"\$\{#?\w+(\}|:?[-+?]|[#%/])")
_PLAIN_PROGRAM = re.compile(r"[\w./:+@~'\"\\-]+")
_SUBSTITUTION = re.compile(r"\$[(\[]|`|[<>]\(")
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
        if not self.words:
            return
        yield _spelled(self.words)
        if _WRAPPER.fullmatch(_program(self.words[0])):
            words = re.findall(r"[^\s;&|()]+", " ".join(self.words))
            yield from (_spelled(words[start : start + _MOST_WRAPPED_WORDS]) for start in range(len(words)))


@dataclass(frozen=True)
class Line:
    commands: tuple[Command, ...]
    """A loop, arithmetic and a redirection that leaves the current folder each count as one."""
    understood: bool
    """False when it may run more than `commands`."""


def parse(line: str) -> Line:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    # The grammar's scanner can crash on a code point above 255, so each byte goes in as one character.
    source = line.encode(errors="replace").decode("latin-1").encode()
    root = Parser(Language(tree_sitter_bash.language())).parse(source).root_node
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
    return (node.text or b"").decode().encode("latin-1").decode(errors="replace")


def _program(word: str) -> str:
    return word.rpartition("/")[2]


def _spelled(words: Sequence[str]) -> str:
    return " ".join([_program(words[0]), *words[1:]])


def _is_command(node: "Node") -> bool:
    match node.type:
        case "file_redirect":
            return not _LOCAL_REDIRECT.fullmatch(_text(node))
        case "variable_assignment":
            return node.parent is None or node.parent.type not in _STATEMENTS
        # A loop sets a variable, and arithmetic runs any substitution that it finds in a variable's value.
        case "for_statement" | "c_style_for_statement" | "arithmetic_expansion":
            return True
        case "compound_statement":
            return _text(node).startswith("((")
        case "expansion":
            return not _PLAIN_EXPANSION.match(_text(node))
    return node.type in _STATEMENTS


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
