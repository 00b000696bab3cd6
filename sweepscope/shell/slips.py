"""Finds slips in the text of a script, whichever path a run takes."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sweepscope.shell.parser import parse
from sweepscope.shell.script import Script, Span
from sweepscope.shell.syntax import Command, Token

_FLAG = re.compile(r"--?[A-Za-z]")


class Slip(NamedTuple):
    kind: Literal["syntax", "lone flag", "escaped blank"]
    span: Span
    message: str


def slips_in(script: Script) -> Iterator[Slip]:
    program = parse(script)
    if program.error:
        yield Slip("syntax", program.error.span, f"this is not valid shell: {program.error.problem}")
        return
    follows_slip = False
    for command in program.commands:
        slips = list(_escaped_blanks(command)) or list(_lone_flag(command))
        if not follows_slip:  # The rest of a broken command is the same slip.
            yield from slips[:1]
        follows_slip = bool(slips)


def _lone_flag(command: Command) -> Iterator[Slip]:
    first = command.words[0].span if command.words else None
    if first and _FLAG.match(first.text):
        yield Slip(
            "lone flag", first, f"`{first.text}` starts a command of its own, so the line before it loses its arguments"
        )


def _escaped_blanks(command: Command) -> Iterator[Slip]:
    for word in command.words:
        if isinstance(word, Token) and (escaped := re.fullmatch(r"\\[ \t](|-.*|#.*)", word.span.text, re.S)):
            before = f"before `{escaped[1]}`" if escaped[1] else "here"
            yield Slip(
                "escaped blank",
                word.span._replace(end=word.span.begin + 2),
                f"the backslash {before} escapes a space and joins no lines",
            )
