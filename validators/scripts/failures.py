"""Why a script ends early, and what its unset variables do."""

import re
from collections.abc import Sequence

from sweepscope.config.engines.command_line import Argument
from sweepscope.shell.machine import Failure, UnsetRead
from sweepscope.shell.script import Call

JOB_IS_LOST = "The job fails or runs with other settings, after the nodes have been allocated."
_MOST_LINES_TO_EXIT = 4


def last_words(calls: Sequence[Call]) -> str:
    """Quote what the last of these commands prints, if it is an `echo`."""
    printed = [call for call in calls[-2:] if call.program == "echo"]
    return f'"{" ".join(printed[-1].texts[1:])[:160]}"' if printed else ""


def unset_value_of(argument: Argument, reads: Sequence[UnsetRead]) -> UnsetRead | None:
    """Find the unset variable that stands where a flag's value should."""
    after_flag = (read for read in reads if flag_before(read) == argument.flag)
    return next((read for read in after_flag if read.span.place[:2] == argument.place[:2]), None)


def text_before(read: UnsetRead) -> str:
    return read.span.script.text[max(read.span.begin - 80, 0) : read.span.begin]


def stands_for_model(read: UnsetRead) -> bool:
    return not read.has_fallback and bool(re.search(r'serve +"?$', text_before(read)))


def flag_before(read: UnsetRead) -> str:
    """Name the flag that a bare use of a variable directly follows."""
    span = read.span
    found = re.search(r"(-[\w.-]+)(?:=| +)\"?$", text_before(read))
    return found[1] if found and not read.has_fallback and span.text.startswith("$") else ""


def demanded(failure: Failure) -> list[UnsetRead]:
    """List the unset variables that a script tests and then exits: by name through a function, or just before."""

    def is_tested(read: UnsetRead) -> bool:
        span, end = read.span, failure.span
        if span.text == read.name:
            return True
        is_near = span.script is end.script and 0 <= end.place.line - span.place.line <= _MOST_LINES_TO_EXIT
        return is_near and bool(re.search(r"-[zn] +\"?$", text_before(read)))

    return [] if failure.error else list(filter(is_tested, failure.reads))
