"""Edits that mend an argument where it is written, in a recipe or in a script."""

import re
from collections.abc import Sequence

from sweepscope.config.engines.command_line import Argument
from validators.finding import Repair


def _found(argument: Argument, pattern: str) -> re.Match[str] | None:
    place = argument.place
    return re.compile(pattern).match(place.source.line(place.line), place.column - 1)


def _repair(argument: Argument, found: re.Match[str] | None, new: str) -> Repair | None:
    """Replace the first group of `found`."""
    return found and Repair(argument.place._replace(column=found.start(1) + 1), found[1], new)


def with_name(argument: Argument, flag: str) -> Repair | None:
    return _repair(argument, _found(argument, rf"[\"']?({re.escape(argument.key)})(?![\w-])"), argument.spelt(flag))


def with_value(argument: Argument, old: str, new: str) -> Repair | None:
    lead = rf"[\"']?{re.escape(argument.key)}[\"']?(?::\s+|=|\s+)[\"']?"
    return _repair(argument, _found(argument, rf"{lead}({re.escape(old)})(?![\w-])"), new)


def with_flags(argument: Argument, flags: Sequence[tuple[str, str]]) -> Repair | None:
    """Put other flags, each with its value or an empty one, in the place of a switch."""
    key = re.escape(argument.key)
    if argument.key.startswith("-"):
        words = " ".join(f"{flag} {value}".strip() for flag, value in flags)
        return _repair(argument, _found(argument, rf"({key})(?![\w=-])"), words)
    lead = argument.place.source.line(argument.place.line)[: argument.place.column - 1]
    joint = ", " if lead.strip() else f"\n{lead}"
    pairs = joint.join(f"{argument.spelt(flag)}: {value or 'true'}" for flag, value in flags)
    return _repair(argument, _found(argument, rf"(?i)([\"']?{key}[\"']?:\s+(?:true|false|yes|no|on|off))\b"), pairs)
