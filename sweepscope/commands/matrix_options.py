"""Command-line options that `matrix` and `run` share, spelt as InferenceX's generator spells them."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from sweepscope.config.master import AGENTIC, FIXED
from sweepscope.jobs.matrix.cells import SEQUENCE_LENGTHS
from sweepscope.jobs.matrix.evals import EvalMode

F = TypeVar("F", bound=Callable[..., Any])

_FLAG = re.compile(r"-(?!\d)")


def with_word_lists(command: click.Command) -> click.Command:
    """Lets a repeatable option take every word up to the next flag, as in `--conc 4 8`, which click alone cannot."""
    parse = command.parse_args
    lists = {flag for option in command.params if option.multiple for flag in option.opts}

    def parse_args(ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        flag = None
        for word in args:
            if _FLAG.match(word):
                flag = word
            elif flag in lists and spread[-1] != flag:
                spread.append(flag)
            spread.append(word)
        return parse(ctx, spread)

    command.parse_args = parse_args  # type: ignore[method-assign]
    return command


def words(flag: str, metavar: str, help: str, **settings: Any) -> Callable[[F], F]:
    return click.option(flag, multiple=True, metavar=f"{metavar}...", help=help, **settings)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def eval_mode(no_evals: bool, evals_only: bool, all_evals: bool) -> EvalMode:
    if no_evals and (evals_only or all_evals):
        raise click.UsageError(f"--no-evals cannot go with {'--all-evals' if all_evals else '--evals-only'}")
    return "none" if no_evals else "all" if all_evals else "only" if evals_only else "default"


def file_options(function: F) -> F:
    decorate: Callable[[F], F] = together(
        words("--config-files", "FILE", "Master configs.  [default: those of this checkout]"),
        click.option("--runner-config", metavar="FILE", help="The runner list.  [default: configs/runners.yaml]"),
    )
    return decorate(function)


def row_options(function: F) -> F:
    decorate: Callable[[F], F] = together(
        words("--scenario-type", "TYPE", f"{FIXED} or {AGENTIC}.", type=click.Choice([FIXED, AGENTIC])),
        words("--seq-lens", "NAME", "1k1k or 8k1k; agentic rows pass.", type=click.Choice(list(SEQUENCE_LENGTHS))),
        click.option("--no-evals", is_flag=True, help="Mark no row for evals."),
        click.option("--evals-only", is_flag=True, help="Only the rows chosen for evals, without throughput."),
        click.option("--all-evals", is_flag=True, help="Evals alone, on every 8k1k and agentic row."),
    )
    return decorate(function)
