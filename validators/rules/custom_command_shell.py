import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from functools import lru_cache

from sweepscope.config.recipe import Recipe
from sweepscope.shell.script import Script
from sweepscope.support.places import Place
from validators.context import Context
from validators.finding import Fault, Severity
from validators.rule import Example, Rule

RULE = Rule(
    name="custom-command-shell",
    severity=Severity.ERROR,
    summary="A custom command loses its arguments or does not parse.",
    details="""
    The command is read as bash will read it, after YAML has folded it. A line that begins with a flag is run as a
    command of its own, and a backslash in a folded scalar escapes a space instead of joining two lines. The text
    of a `bash -c` inside it is read likewise.
    """,
    example=Example(
        "sglang/disaggregated.yaml",
        bad="""\
        --max-concurrency "$concurrency"
        --ignore-eos \\
""",
        good="""\
        --max-concurrency "$concurrency" \\
        --ignore-eos \\
""",
    ),
)

_CLOSERS = {"fi", "done", "esac", "then", "do", "else", "elif", "}"}
_FIX = "Write the command as a literal block (`command: |`), and end each continued line with a backslash."


@RULE.on(Recipe)
def check(recipe: Recipe, context: Context) -> Iterator[Fault]:
    server = recipe.engine_options.text("command") if recipe.engine_type == "command" else None
    if server:
        yield from _first_fault([Script(server.value, server.place)], server.place)
    if client := recipe.workload.script:
        yield from _first_fault(_with_nested(client, recipe), client.start)


def _with_nested(client: Script, recipe: Recipe) -> Iterator[Script]:
    yield client
    yield from (call.inline for call in recipe.workload.calls if call.inline and not call.stdin)


def _first_fault(scripts: Iterable[Script], command: Place) -> Iterator[Fault]:
    if fault := next((fault for script in scripts for fault in _faults(script)), None):
        fault.related = [(command, "this command")]
        yield fault


def _faults(script: Script) -> Iterator[Fault]:
    nodes = list(script.nodes())
    suspects = [node for node in nodes if node.is_missing or node.is_error]
    suspects += [node for node in nodes if node.type == "command_name" and script.text(node) in _CLOSERS]
    if suspects:
        if _bash_rejects(script.code):
            yield Fault(
                script.place(suspects[0]),
                "the command is not valid shell",
                "bash rejects it once the servers are up, and the allocation is lost.",
                "Close each quote, bracket and block. A folded scalar (`>`) joins lines, so there `done` needs a `;`.",
            )
        return
    for node in nodes:
        if node.type == "command_name" and re.match(r"--?[A-Za-z]", script.text(node)):
            yield Fault(
                script.place(node),
                f"`{script.text(node)}` starts a command of its own, so the line before it loses its arguments",
                "The client runs with its defaults, and then the shell fails with `command not found`.",
                _FIX,
            )
        elif node.type == "command":
            for before, word in zip(node.children, node.children[1:], strict=False):
                if re.search(r"\\[ \t]", script.between(before.end_byte, word.start_byte)):
                    yield Fault(
                        script.place(word),
                        f"the backslash before `{script.text(word)}` escapes a space and joins no lines",
                        "The client gets arguments that begin with a space, and rejects them once the servers are up.",
                        _FIX,
                    )


@lru_cache(maxsize=64)
def _bash_rejects(code: bytes) -> bool:
    """tree-sitter stumbles over some valid scripts, so bash has the last word. With -n it parses and runs nothing."""
    bash = shutil.which("bash")
    return bash is None or subprocess.run([bash, "-n"], input=code, env={}, capture_output=True).returncode != 0
