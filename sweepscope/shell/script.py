"""Parsed shell text, and the words and calls that reading it yields."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from sweepscope.support.places import Located, Place

UNKNOWN = "\ue000"  # stands for any text that cannot be known offline
ANY_WORDS = UNKNOWN * 3  # an unquoted unknown, which may split into several words
BREAK = "\ue001"  # parts the words of one expansion
STDERR = "/dev/stderr"

_BARE_VARIABLE = re.compile(rb"\$([A-Za-z_]\w*|\d)")
_ASSIGNMENT = re.compile(r"""(\w+)=["']?([^,=\s;&"']+)(?=[,\s;&"']|$)""")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


class Script:
    """Shell text that begins at `start`: a whole file, a YAML value or a string inside another script."""

    def __init__(self, text: str, start: Place) -> None:
        self.start = start
        self.code = text.encode(errors="replace")
        self.root = _parser().parse(self.code).root_node
        self._added: set[int] = set()  # offsets in `code` that are not in the text
        self._brace_variables()

    def _brace_variables(self) -> None:
        """tree-sitter cuts an unquoted `$A/$B/c` in two at its second `$`, but reads `${A}/${B}/c` rightly."""

        def braced(match: re.Match[bytes]) -> bytes:
            dollar = self.root.descendant_for_byte_range(match.start(), match.start() + 1)
            if dollar is None or dollar.type != "$" or not _is_in_joined_word(dollar):
                return match[0]
            shift = len(self._added)
            self._added |= {match.start() + shift + 1, match.end() + shift + 1}
            return b"${%s}" % match[1]

        self.code = _BARE_VARIABLE.sub(braced, self.code)
        if self._added:
            self.root = _parser().parse(self.code).root_node

    def _as_written(self, start: int, end: int) -> str:
        return bytes(self.code[at] for at in range(start, end) if at not in self._added).decode(errors="replace")

    def between(self, start: int, end: int) -> str:
        return self.code[start:end].decode(errors="replace")

    def text(self, node: Node) -> str:
        return self.code[node.start_byte : node.end_byte].decode(errors="replace")

    def place(self, node: Node) -> Place:
        """Found by searching the file, because YAML indents, folds and unquotes the text on its way here."""
        source = self.start.source
        wanted = self._as_written(node.start_byte, node.end_byte).partition("\n")[0].rstrip("\\ ")
        row = self.code.count(b"\n", 0, node.start_byte)
        lead = self._as_written(self.code.rfind(b"\n", 0, node.start_byte) + 1, node.start_byte)
        first, last = self.start.line + row, self.start.line + len(self.code.split())
        for needle, skipped in ((lead + wanted, len(lead)), (wanted, 0), (wanted.partition(" ")[0], 0)):
            for number in range(first, min(max(first + 1, last), len(source.lines)) + 1):
                if needle and (column := source.line(number).find(needle)) >= 0:
                    return Place(source, number, column + skipped + 1, len(needle) - skipped)
        return self.start

    def nodes(self) -> Iterator[Node]:
        pending = [self.root]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


def _is_in_joined_word(dollar: Node) -> bool:
    owner = dollar.parent
    if owner and owner.type == "simple_expansion":
        owner = owner.parent
    return owner is not None and owner.type == "concatenation"


Site = tuple[Script, Node] | Place | None


class Word(NamedTuple):
    """A value, with the site where its text was written: for `"$X"` that is the assignment to X."""

    text: str
    site: Site = None
    is_exported: bool = False

    @property
    def is_known(self) -> bool:
        return UNKNOWN not in self.text

    @property
    def place(self) -> Place | None:
        if self.site is None or isinstance(self.site, Place):
            return self.site
        script, node = self.site
        return script.place(node)


class Call(NamedTuple):
    """A command that the script reaches, or may reach."""

    words: list[Word]
    variables: Mapping[str, Word]
    script: Script
    node: Node
    is_certain: bool  # no condition of unknown outcome guards it
    stdin: Word | None = None  # its here-document
    writes_to: str = ""
    inline: Script | None = None  # the shell text that it runs, as in `bash -c TEXT`
    is_function: bool = False

    @property
    def is_followed(self) -> bool:
        """Does it only lead to the calls that come next in the trace?"""
        return self.is_function or self.inline is not None

    @property
    def place(self) -> Place:
        return self.script.place(self.node)

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0].text)

    @property
    def line(self) -> str:
        return " ".join(self.texts)

    @property
    def only_prints(self) -> bool:
        return self.program in ("echo", "printf") or (self.program == "cat" and self.writes_to == STDERR)

    @property
    def is_docker(self) -> bool:
        return not {"docker", "podman"}.isdisjoint(self.texts)

    @property
    def starts_container(self) -> bool:
        return self.is_docker or bool(self.values("--container-image"))

    def environment(self) -> dict[str, Word]:
        """What its program or container gets: exports, and each `NAME=value` in its words, as after `env`."""
        found = {name: word for name, word in self.variables.items() if word.is_exported}
        if self.is_docker and not self.flag("--env-file") and not self.may_hide_flags():
            passed = {word.text for word in self.values("-e", "--env")}
            found = {name: word for name, word in found.items() if name in passed}
        for word in self.words[1:]:
            name, has_value, text = word.text.partition("=")
            is_whole = has_value and name.isidentifier() and (self.program == "env" or self.is_docker)
            pairs = [(name, text)] if is_whole and not self.inline else _ASSIGNMENT.findall(word.text)
            found |= {name: word._replace(text=text) for name, text in pairs}
        return found

    def values(self, *flags: str) -> list[Word]:
        """What follows each of `flags`, as `--flag value` or `--flag=value`. Underscores count as hyphens."""
        found = []
        for index, word in enumerate(self.words):
            flag, has_value, value = word.text.partition("=")
            if flag.replace("_", "-") in flags:
                following = self.words[index + 1] if index + 1 < len(self.words) else word._replace(text="")
                found.append(word._replace(text=value) if has_value else following)
        return found

    def option(self, *flags: str) -> Located[str] | None:
        values = self.values(*flags)
        return Located(values[-1].text, values[-1].place or self.place, flags[0]) if values else None

    def flag(self, *flags: str) -> Word | None:
        return next((word for word in self.words if word.text.replace("_", "-") in flags), None)

    def mounts(self) -> Iterator[tuple[str, str, Word]]:
        """The host and container side of each Pyxis or Docker mount."""
        for word in self.values("--container-mounts", *(("-v", "--volume") if self.is_docker else ())):
            for host, *rest in (pair.split(":") for pair in word.text.split(",")):
                yield posixpath.normpath(host), posixpath.normpath(rest[0] if rest else host), word

    def may_hide_flags(self) -> bool:
        """Could an unknown word, such as `$EXTRA_ARGS`, add flags?"""
        return any(word.text == ANY_WORDS for word in self.words[1:])
