"""What a benchmark script launches, for the terminal and as JSON."""

import re
import shlex
from typing import Any, NamedTuple

from sweepscope.config.master import Row
from sweepscope.jobs.scripts.recipes import ScriptRecipe
from sweepscope.jobs.scripts.runs import ScriptRun
from sweepscope.publish.text.job_text import ENGINE_HEADINGS, engine_cells, if_known
from sweepscope.shell.script import UNKNOWN, Call
from sweepscope.support.secrets import scrub_text
from sweepscope.support.terminal import aligned, printable


class ShownScript(NamedTuple):
    job: str
    row: Row | None  # None for a script on its own, which has one run
    runs: list[ScriptRun]  # one for each concurrency, and each has a server


def script_record(shown: ShownScript) -> dict[str, Any]:
    first = shown.runs[0]
    gpus = shown.row.label_of("agg").gpus_per_worker if shown.row else if_known(lambda: _gpus_used(first))
    loads = [load for run in shown.runs for recipe in run.recipes for load in _loads(run, recipe)]
    return {
        "file": first.script.start.source.shown,
        "selector": None,
        "sweep": None,
        "name": shown.job,
        "engine": first.recipes[0].engine_type,
        "nodes": 1,
        "gpus": gpus,
        "concurrencies": list(dict.fromkeys(loads)) or None,
        "roles": {"agg": {"workers": 1, "gpus_per_worker": gpus}},
        "key": shown.row and shown.row.entry.key,
        "job": shown.job,
        "commands": [{"concurrency": run.load, **_commands(run)} for run in shown.runs],
    }


def script_text(shown: ShownScript) -> str:
    first = shown.runs[0]
    facts = [("script", first.script.start.source.shown)]
    facts += [(kind.removesuffix("s"), line) for kind, lines in _commands(first).items() for line in lines]
    if len(shown.runs) > 1:
        facts.append(("", f"(the commands at concurrency {first.load})"))
    lines = [printable(line).replace("\n", " ") for line in (shown.job, *(f"  {a:<10} {b}" for a, b in facts))]
    rows = (
        [", ".join(map(str, _loads(run, recipe))) or "-", *engine_cells(recipe, "agg")]
        for run in shown.runs
        for recipe in run.recipes
    )
    table = aligned(["concurrency", *ENGINE_HEADINGS], rows, right=range(len(ENGINE_HEADINGS) + 1))
    return "\n".join([*lines, *(f"  {line}" for line in table.splitlines())])


def _loads(run: ScriptRun, recipe: ScriptRecipe) -> list[int]:
    if run.load is not None:
        return [run.load]
    return found.value if (found := if_known(lambda: recipe.concurrencies)) else []


def _gpus_used(run: ScriptRun) -> int | None:
    """None where the script starts several servers, which may run together or in turn."""
    engine = run.recipes[0].workers["agg"].engine
    return engine.gpus_used() if engine and len(run.recipes) == 1 else None


def _commands(run: ScriptRun) -> dict[str, list[str]]:
    return {
        "servers": [_command(server.call) for server in run.servers],
        "clients": [_command(call) for recipe in run.recipes for call in recipe.client_calls],
    }


def _command(call: Call) -> str:
    """Spells a command as it could be typed, with `?` for what cannot be known."""
    return scrub_text(shlex.join(re.sub(f"{UNKNOWN}+", "?", text) for text in call.texts))
