"""What every verb shares: results on standard output, notices on standard error, exit 2 for unusable input."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import click

from sweepscope.support.errors import InputError

T = TypeVar("T")

HELP_FLAGS = {"help_option_names": ["-h", "--help"]}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Verb(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            notice(f"error: {error}")
            ctx.exit(2)


def verb(name: str, example: str, kind: type[Verb] = Verb) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(name, cls=kind, epilog=example_epilog(example), context_settings=HELP_FLAGS)


def example_epilog(example: str) -> str:
    """The end of a command's help, with one command line to a line."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in example.splitlines())


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot drive the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Spells out line breaks too, so that a name from a file cannot start a line of its own."""
    return printable(text).replace("\n", "\\n")


def notice(message: str) -> None:
    click.echo(printable(message), err=True)


def progress(items: Sequence[T], description: str) -> Iterator[T]:
    """Yields `items`, with a bar on a terminal and nothing in a pipe."""
    is_hidden = len(items) < 2 or not sys.stderr.isatty()
    with click.progressbar(items, label=description, file=sys.stderr, hidden=is_hidden) as bar:
        yield from bar


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))


def aligned(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Iterable[int] = ()) -> str:
    """A plain table that never wraps or cuts a cell, so that it survives a pipe. `right` lists numeric columns."""
    lines = [list(headings), *([printable(cell).replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    numeric = set(right)
    return "\n".join(
        "  ".join(
            cell.rjust(widths[i]) if i in numeric else cell.ljust(widths[i]) for i, cell in enumerate(line)
        ).rstrip()
        for line in lines
    )


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Joins the first few names, and counts the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:200] for name in names[:most]) + more
