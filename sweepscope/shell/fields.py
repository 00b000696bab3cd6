"""Splits expanded text into the words of a command."""

import re
from enum import Enum
from functools import lru_cache

from sweepscope.shell.script import ANY_WORDS, UNKNOWN, Word


class Kind(Enum):
    QUOTED = "quoted"
    WRITTEN = "written"  # unquoted in the script, so it may be a pattern
    EXPANDED = "expanded"  # the value of an unquoted expansion, which is also split
    BREAK = "break"  # between two items of `"$@"` or `"${array[@]}"`


# Text, its kind, and the value that it came from.
Fragment = tuple[str, Kind, Word | None]
BLANKS = " \t\n"

_GLOB = re.compile(r"[*?]|\[[^],\"]+\]")  # A JSON list matches no file in practice.
_UNKNOWNS = re.compile(f"{UNKNOWN}+")


@lru_cache(maxsize=64)
def delimiter(separators: str) -> re.Pattern[str]:
    """Match what parts two fields under this `IFS`. The group holds a separator that is not a blank."""
    blank = "|".join(character for character in separators if character in BLANKS) or "(?!)"
    other = "|".join(re.escape(character) for character in separators if character not in BLANKS) or "(?!)"
    return re.compile(f"(?:{blank})*+({other})(?:{blank})*+|(?:{blank})++")


def split(fragments: list[Fragment], separators: str, globs: bool) -> list[tuple[str, list[Word]]]:
    """Return each field, with the values that went into it. A pattern may match any files, so it is not known."""
    fields = _Fields(globs)
    for text, kind, origin in fragments:
        if kind is Kind.BREAK:
            fields.end()
        elif kind is Kind.QUOTED:
            fields.add(text, origin, False)
        elif kind is Kind.WRITTEN:  # In the text of an `eval`, it may have unknown parts too.
            fields.add(_UNKNOWNS.sub(ANY_WORDS, text), origin, True)
        elif UNKNOWN in separators and text:
            fields.add(ANY_WORDS, origin, False)
        else:
            # The pieces alternate: text, the separator or None for blanks, text.
            for index, piece in enumerate(delimiter(separators).split(text)):
                if index % 2:
                    fields.end(even_if_empty=piece is not None)
                elif piece:
                    fields.add(_UNKNOWNS.sub(ANY_WORDS, piece), origin, True)
    fields.end()
    return fields.done


class _Fields:
    def __init__(self, globs: bool) -> None:
        self.globs = globs
        self.done: list[tuple[str, list[Word]]] = []
        self.text: str | None = None
        self.unquoted = ""
        self.origins: list[Word] = []
        self.ended_at_blank = False

    def add(self, text: str, origin: Word | None, is_unquoted: bool) -> None:
        self.text = (self.text or "") + text
        self.unquoted += text if is_unquoted else '"'
        if origin:
            self.origins.append(origin)

    def end(self, even_if_empty: bool = False) -> None:
        if self.text is not None:
            is_pattern = self.globs and _GLOB.search(self.unquoted)
            self.done.append((self.text + ANY_WORDS if is_pattern else self.text, self.origins))
        elif even_if_empty and not self.ended_at_blank:
            self.done.append(("", []))
        self.ended_at_blank = not even_if_empty and (self.ended_at_blank or self.text is not None)
        self.text, self.unquoted, self.origins = None, "", []
