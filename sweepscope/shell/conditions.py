"""`[[ ... ]]` and `case` patterns in three-valued logic, where None means that it cannot be known."""

import glob
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase

from tree_sitter import Node

from sweepscope.shell.expansion import Expander
from sweepscope.shell.script import UNKNOWN
from sweepscope.support.values import as_integer

Truth = bool | None

_GROUPS = ("test_command", "binary_expression", "unary_expression", "parenthesized_expression")
_COMPARISONS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def negated(truth: Truth) -> Truth:
    return None if truth is None else not truth


def any_of(truths: Iterable[Truth]) -> Truth:
    seen = set(truths)
    return True if True in seen else None if None in seen else False


def all_of(truths: Iterable[Truth]) -> Truth:
    return negated(any_of(map(negated, truths)))


def pattern(expander: Expander, node: Node) -> str:
    """A glob in which the quoted parts match only themselves."""
    if node.type == "concatenation":
        return "".join(pattern(expander, child) for child in node.children)
    text = expander.word(node).text
    return glob.escape(text) if node.type in ("string", "raw_string") else text


def matches(text: str, shape: str) -> Truth:
    if shape == "*":
        return True
    return None if UNKNOWN in text + shape or "(" in shape else fnmatchcase(text, shape)


def test(expander: Expander, node: Node, exists: Callable[[str], Truth]) -> Truth:
    """Reads the test's words itself, as tree-sitter nests the operators of `[ ... ]` by the wrong precedence."""
    terms: list[list[Node]] = []
    for leaf in list(_leaves(node))[1:-1]:
        if terms and leaf.is_named and terms[-1][-1].is_named and terms[-1][-1].end_byte == leaf.start_byte:
            terms[-1].append(leaf)
        else:
            terms.append([leaf])
    return _Test(expander, terms, exists).either()


def _leaves(node: Node) -> Iterator[Node]:
    for child in node.children:
        if child.type in _GROUPS:
            yield from _leaves(child)
        elif child.type != "comment":
            yield child


class _Test:
    def __init__(self, expander: Expander, terms: list[list[Node]], exists: Callable[[str], Truth]) -> None:
        self.expander = expander
        self.terms = terms
        self.exists = exists

    def peek(self) -> str:
        return self.expander.script.text(self.terms[0][0]) if self.terms else ")"

    def accept(self, *symbols: str) -> bool:
        return bool(self.terms) and self.peek() in symbols and bool(self.terms.pop(0))

    def either(self) -> Truth:
        truths = [self.both()]
        while self.accept("||", "-o"):
            truths.append(self.both())
        return any_of(truths)

    def both(self) -> Truth:
        truths = [self.single()]
        while self.accept("&&", "-a"):
            truths.append(self.single())
        return all_of(truths)

    def single(self) -> Truth:
        if self.accept("!"):
            return negated(self.single())
        if self.accept("("):
            inner = self.either()
            self.accept(")")
            return inner
        operands = []
        while self.peek() not in ("&&", "||", "-a", "-o", ")"):
            operands.append(self.terms.pop(0))
        return self.compare(operands)

    def compare(self, operands: list[list[Node]]) -> Truth:
        texts = ["".join(self.expander.word(node).text for node in operand) for operand in operands]
        match texts:
            case [text] | ["-n", text]:
                return _is_filled(text)
            case ["-z", text]:
                return negated(_is_filled(text))
            case ["-d" | "-e" | "-f", path]:
                return self.exists(path)
            case [text, "==" | "=" | "!=" as sign, _]:
                same = matches(text, "".join(pattern(self.expander, node) for node in operands[2]))
                return negated(same) if sign == "!=" else same
            case [text, "=~", _]:
                return _searched(text, "".join(map(self.expander.script.text, operands[2])))
            case [left, sign, right] if sign in _COMPARISONS:
                numbers = as_integer(left), as_integer(right)
                return None if None in numbers else bool(_COMPARISONS[sign](*numbers))
        return None


def _is_filled(text: str) -> Truth:
    return True if text.strip(UNKNOWN) else None if text else False


def _searched(text: str, expression: str) -> Truth:
    """Only lists of alternatives, such as `^(a|b)$`, which mean the same in Python and cannot run long."""
    if UNKNOWN in text or not re.fullmatch(r"\^?(\([\w.|-]+\)|[\w.|-]+)[\w.-]*\$?", expression):
        return None
    return bool(re.search(expression, text))
