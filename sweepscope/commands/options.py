"""Command-line options shared by the verbs that read or write results."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from sweepscope.archive.store import ARCHIVE_VARIABLE, Archive
from sweepscope.support.dates import parse_date
from sweepscope.support.errors import InputError
from sweepscope.support.terminal import notice

F = TypeVar("F", bound=Callable[..., Any])


def _open_archive(_context: click.Context, _parameter: click.Parameter, folder: str | None) -> Archive:
    try:
        return Archive(folder, on_damage=lambda damage: notice(f"warning: passed over {damage}"))
    except InputError as error:
        raise click.BadParameter(str(error)) from None


def date_option(name: str, help: str) -> Callable[[F], F]:
    return click.option(name, type=parse_date, metavar="YYYY-MM-DD", help=help)


def list_option(flag: str, name: str, help: str | None = None, metavar: str = "NAME") -> Callable[[F], F]:
    """May be repeated, comma-separated or both."""
    return click.option(flag, name, multiple=True, metavar=metavar, callback=split_commas, help=help)


def split_commas(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.strip() for value in values for part in value.split(",") if part.strip())


def format_option(*formats: str) -> Callable[[F], F]:
    """The first is the default."""
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("--format", "output_format", type=choice, default=formats[0], show_default=True)


archive_option = click.option(
    "--archive",
    type=click.Path(),
    metavar="DIR",
    callback=_open_archive,
    help=f"The archive.  [default: ${ARCHIVE_VARIABLE}, else ./data]",
)
