"""Commands that bash will not find."""

import re
from collections.abc import Iterator
from pathlib import Path

from sweepscope.config.files import is_file, names_in
from sweepscope.jobs.scripts.runs import ScriptRun
from sweepscope.jobs.scripts.servers import server_meant_by
from sweepscope.shell.programs import resolved
from sweepscope.shell.script import UNKNOWN, Call
from sweepscope.support.spelling import closest, did_you_mean
from validators.finding import Fault, Severity
from validators.scripts.failures import JOB_IS_LOST

_ARITHMETIC = "Write arithmetic as `$((...))`."
_NOT_COMMANDS = (
    (re.compile(r"--?[A-Za-z]"), "End the line before it with a backslash."),
    (re.compile(r"\[\[?[^\[ ]"), "Put a space after the bracket."),
    (re.compile(r"\d+ [-+*/\ue000]"), _ARITHMETIC),
    (
        re.compile(r"\d+(\.\d+)? "),
        "Quote a value that has a space in it, or continue the line before with a backslash.",
    ),
)


def unknown_commands(run: ScriptRun) -> Iterator[Fault]:
    for call in (call for call in run.trace.calls if not call.is_function):
        name = call.texts[0]
        if name in ("source", "."):
            yield from _missing_library(call)
        elif not name[:1].islower() and name != "[":
            yield from _not_a_command(call)
        elif "_" in name and name.isidentifier() and run.trace.is_complete:
            yield from _undefined_function(call, run.trace.functions)
        if not run.servers and (slip := server_meant_by(call)):
            yield Fault(call.place, f"there is no `{slip[0]}`", JOB_IS_LOST, f"Did you mean `{slip[1]}`?")


def _not_a_command(call: Call) -> Iterator[Fault]:
    written, message = call.span.text, f"bash looks for a command named `{call.texts[0][:60].replace(UNKNOWN, '')}`"
    if written.startswith("-"):  # It has its finding from the text.
        return
    if fix := next((fix for shape, fix in _NOT_COMMANDS if shape.match(f"{call.line} ")), None):
        yield Fault(call.place, message, JOB_IS_LOST, fix)
    if (term := re.match(r"([A-Z][A-Z0-9_]+) ?([-+*/] ?[\w$]|$)", written)) and term[1] in call.variables:
        yield Fault(call.place, message, JOB_IS_LOST, _ARITHMETIC if term[2] else f"Write `${{{term[1]}}}`.")


def _undefined_function(call: Call, functions: list[str]) -> Iterator[Fault]:
    """Find a name that looks like those of the script's functions. It might still be a program of the image."""
    name = call.texts[0]
    near = closest(name, functions, cutoff=0.9)
    if near or any(other.startswith(name[: name.index("_", 1) + 1]) for other in functions if "_" in name[1:]):
        yield Fault(
            call.place,
            f"no function `{name}` is defined at this point",
            JOB_IS_LOST,
            "Define it before this call." if near == name else did_you_mean(name, functions) or "Define it.",
            severity=None if near and call.is_certain else Severity.WARNING,
        )


def _missing_library(call: Call) -> Iterator[Fault]:
    """Find a sourced file that lies in another folder or has a like name. Any other may be the cluster's."""
    path = Path(resolved(call.variables, call.texts[1])) if len(call.texts) > 1 else Path(UNKNOWN)
    if UNKNOWN in str(path) or is_file(path) or not call.is_certain:
        return
    folders = call.place.source.path.parents[:4]
    if path.parent in folders or path.parent.parent in folders:
        elsewhere = next((folder for folder in folders if is_file(folder / path.name)), None)
        near = closest(path.name, names_in(path.parent), cutoff=0.85)
        if elsewhere or near:
            fix = f"It is in `{elsewhere.name}/`." if elsewhere else f"Did you mean `{near}`?"
            yield Fault(call.place, f"there is no `{path.parent.name}/{path.name}` to source", JOB_IS_LOST, fix)
