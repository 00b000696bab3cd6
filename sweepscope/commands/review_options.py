"""Options shared by the verbs that choose curves and baselines."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from sweepscope.commands.options import date_option, list_option
from sweepscope.review.selection import Selection

_FILTERS = (
    list_option("--model", "models", "Like every filter, it may be repeated or comma-separated."),
    list_option("--scenario", "scenarios", "Such as 8k/1k, 64/32 or agentic."),
    list_option("--hardware", "hardware"),
    list_option("--framework", "frameworks"),
    list_option("--precision", "precisions"),
    list_option("--speculation", "speculations"),
    click.option("--disaggregated/--aggregated", default=None),
    click.option("--gpus", multiple=True, type=click.IntRange(1), metavar="COUNT"),
)

as_of_option = date_option("--as-of", help="Compare with the curves that were official on that day.")
band_option = list_option(
    "--band", "bands", "The noise of throughput, interactivity, ttft, tails or one such as p99_ttft.", "NAME=SHARE"
)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the filters, which reach the command as one `selection`."""

    @wraps(command)
    def with_selection(**options: Any) -> None:
        filters = {field.name: options.pop(field.name) for field in fields(Selection)}
        command(selection=Selection(**filters), **options)

    decorated: Callable[..., None] = with_selection
    for option in reversed(_FILTERS):
        decorated = option(decorated)
    return decorated
