"""Shell words to text: quotes, variables and substitutions."""

import re
from fnmatch import fnmatchcase
from typing import Protocol

from tree_sitter import Node

from sweepscope.shell.script import ANY_WORDS, BREAK, UNKNOWN, Script, Site, Word

_LONGEST_TEXT = 65_536
_LONGEST_TRIMMED = 512
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion", "process_substitution")
_NAME = re.compile(r"\$\{?([A-Za-z_]\w*|\d+|[@*])(\[[^\]]*\])?")
_OPERATOR = re.compile(r":?[-=+?]|%%?|##?|,,|\^\^|//?")


class Shell(Protocol):
    """What expanding a word asks of the shell around it."""

    def lookup(self, name: str) -> Word | None:
        """None if the variable is surely unset."""

    def output_of(self, node: Node) -> str:
        """What a `$(...)` prints."""

    def take_default(self, name: str, word: Word, assigns: bool) -> None:
        """Told of each `${name:-word}` or `${name:=word}` that falls back on its word."""


class Expander:
    def __init__(self, script: Script, shell: Shell) -> None:
        self.script = script
        self.shell = shell
        self.origin: Site = None

    def word(self, node: Node) -> Word:
        """As on the right of an assignment, without splitting."""
        self.origin = None
        return self._finished(self._text(node, split=False), node)

    def words(self, node: Node) -> list[Word]:
        self.origin = None
        whole = self._finished(self._text(node, split=True), node)
        if BREAK not in whole.text:
            return [whole] if whole.text or node.type not in _EXPANSIONS else []
        return [Word(text, whole.site) for text in whole.text.split(BREAK) if text]

    def _finished(self, text: str, node: Node) -> Word:
        return Word(text if len(text) <= _LONGEST_TEXT else UNKNOWN, self.origin or (self.script, node))

    def _text(self, node: Node, split: bool) -> str:
        kind = node.type
        if kind in _EXPANSIONS:
            text = self._expansion(node)
            if not split:
                return text
            return ANY_WORDS if text == UNKNOWN else re.sub(r"\s+", BREAK, text)
        if kind == "string":
            return self._interpolated(node, node.start_byte + 1, node.end_byte - 1)
        if kind == "heredoc_body":
            return self._interpolated(node, node.start_byte, node.end_byte)
        if kind in ("concatenation", "command_name"):
            return "".join(self._text(child, split) for child in node.children)
        if kind == "array":
            return BREAK.join(self._text(child, True) for child in node.named_children if child.type != "comment")
        return _literal(kind, self.script.text(node))

    def _interpolated(self, node: Node, start: int, end: int) -> str:
        parts = []
        for child in node.named_children:
            if child.type in _EXPANSIONS:
                # tree-sitter counts the blanks before an expansion as part of it.
                written = self.script.text(child)
                begins = child.start_byte + len(written) - len(written.lstrip())
                parts += [_unescaped(self.script.between(start, begins)), self._expansion(child)]
                start = child.end_byte
        return "".join([*parts, _unescaped(self.script.between(start, end))])

    def _expansion(self, node: Node) -> str:
        if node.type == "command_substitution":
            return self.shell.output_of(node)
        written = self.script.text(node).lstrip()
        name = _NAME.match(written) if node.type in ("simple_expansion", "expansion") else None
        if name is None:
            return UNKNOWN
        variable = self.shell.lookup(name[1])
        if variable and variable.site and variable.text != UNKNOWN:
            self.origin = variable.site
        value = _element(variable.text, name[1], name[2]) if variable else None
        if value and "*" in (name[1], name[2] and name[2][1:-1]):
            separators = self.shell.lookup("IFS")
            value = value.replace(BREAK, separators.text[:1] if separators and separators.is_known else " ")
        rest = written[name.end() : -1] if node.type == "expansion" else ""
        if not rest:
            return value or ""
        operator = _OPERATOR.match(rest)
        return self._operated(node, name[1], value, operator[0], rest[operator.end() :]) if operator else UNKNOWN

    def _operated(self, node: Node, name: str, value: str | None, operator: str, argument: str) -> str:
        if operator.endswith("?"):
            return value or UNKNOWN
        if operator[-1] not in "-=+":
            return _edited(value or "", operator, argument)
        if value and not value.strip(UNKNOWN):
            return UNKNOWN
        is_set = bool(value) if operator[0] == ":" else value is not None
        if is_set != operator.endswith("+"):
            return (value or "") if is_set else ""
        text = "".join(self._text(child, False) for child in node.named_children[1:])
        if not is_set:
            self.shell.take_default(name, self._finished(text, node), assigns=operator.endswith("="))
        return text


def _literal(kind: str, written: str) -> str:
    if kind == "raw_string":
        return written[1:-1]
    if kind == "brace_expression":
        ends = re.fullmatch(r"\{(\d{1,3})\.\.(\d{1,3})\}", written)
        return BREAK.join(map(str, range(int(ends[1]), int(ends[2]) + 1))) if ends else UNKNOWN
    if kind in ("ansi_c_string", "translated_string", "ERROR") or (kind != "word" and re.search("[$\"']", written)):
        return UNKNOWN
    return re.sub(r"\\(.)", r"\1", written) if "\\" in written else written


def _unescaped(text: str) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", text) if "\\" in text else text


def _element(text: str, name: str, subscript: str | None) -> str:
    if subscript in ("[@]", "[*]") or name in "@*":
        return ANY_WORDS if text == UNKNOWN else text or BREAK * (subscript == "[@]" or name == "@")
    return text.partition(BREAK)[0] if subscript in (None, "[0]") else UNKNOWN


def _edited(value: str, operator: str, pattern: str) -> str:
    """`${value%%pattern}` and its kin."""
    if operator in (",,", "^^"):
        return value.lower() if operator == ",," else value.upper()
    if re.search("[$\"'\\\\]", pattern) or len(value) > _LONGEST_TRIMMED:
        return UNKNOWN
    if operator[0] == "/":
        old, _, new = pattern.partition("/")
        is_plain = old and not re.search(r"[*?\[#%]", old)
        return value.replace(old, new, -1 if operator == "//" else 1) if is_plain else UNKNOWN
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        kept, dropped = (value[cut:], value[:cut]) if operator[0] == "#" else (value[:cut], value[cut:])
        if fnmatchcase(dropped, pattern):
            # The shortest match may end inside the unknown part.
            return UNKNOWN if len(operator) == 1 and UNKNOWN in dropped else kept
    return value
