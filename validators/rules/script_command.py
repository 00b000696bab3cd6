import re
from collections.abc import Iterator

from sweepscope.config.clients import client_in
from sweepscope.config.engines.command_line import Argument
from sweepscope.config.history import commits_lf
from sweepscope.config.master import Row
from sweepscope.config.recipe import Worker
from sweepscope.jobs.scripts.recipes import ScriptWorker
from sweepscope.jobs.scripts.runs import ScriptRun
from sweepscope.shell.machine import Problem
from sweepscope.shell.script import UNKNOWN, Call, Script
from sweepscope.shell.slips import slips_in
from validators.context import Context
from validators.finding import Fault, Related, Severity
from validators.flags import REFUSED_AT_START, rejections
from validators.rule import Example, Rule
from validators.scripts import last_words, unset_value_of

RULE = Rule(
    name="script-command",
    severity=Severity.ERROR,
    summary="A script does not parse, or its server's command comes out wrong.",
    details="""
    The script is read as bash will read it, with each job's variables. It finds syntax errors, a continued line that
    is cut off, a test that bash complains of, a flag without its value or with two different ones, a word that belongs
    to no flag, JSON that lost its quotes, and a server that is not put in the background. A script that loops, sources
    itself or nests without end gets a note.
    """,
    example=Example(
        "benchmarks/single_node/agentic/minimaxm3_fp8_b200.sh",
        bad='    --max-num-seqs "$((2 * CONC))"',
        good='    --max-num-seqs "$((2 * CONC))" \\',
    ),
)

_LOST = "The job fails or runs with other settings, after the nodes have been allocated."
_FIXES = {
    "syntax": "Close each quote, bracket and block; `bash -n` shows the same.",
    "lone flag": "End each continued line with a backslash, and put no comment or empty line among them.",
    "escaped blank": "Remove what follows the backslash.",
}
_NOT_COMMANDS = (
    (re.compile(r"--?[A-Za-z]"), "End the line before it with a backslash."),
    (re.compile(r"\[\[?[^\[ ]"), "Put a space after the bracket."),
    (re.compile(r"[A-Z][A-Z0-9_]* \+?=( |$)|[\w.]*= "), "Write an assignment as `NAME=value`, with no spaces or `$`."),
)


@RULE.on(Script)
def check_text(script: Script, context: Context) -> Iterator[Fault]:
    for slip in slips_in(script):
        yield Fault(slip.span.place, slip.message, _LOST, _FIXES[slip.kind])
    if script.start.source.path.read_bytes().partition(b"\n")[0].endswith(b"\r") and not commits_lf(
        script.start.source.path
    ):
        yield Fault(
            script.start,
            "the lines end in CRLF, and bash takes the CR for part of each last word",
            _LOST,
            "Save it with LF.",
        )


@RULE.on(Row)
def check_launchers(row: Row, context: Context) -> Iterator[Fault]:
    yield from (_given_up(launch.trace.endless) for launch in context.launches(row) if launch.trace.endless)


def _given_up(problem: Problem) -> Fault:
    effect, fix = "What comes after it was not checked.", "If it is meant to end, give it a way out."
    return Fault(
        problem.span.place, f"the script is not followed: {problem.reason}", effect, fix, severity=Severity.NOTE
    )


@RULE.on(ScriptRun)
def check_run(run: ScriptRun, context: Context) -> Iterator[Fault]:
    trace, failure = run.trace, run.trace.failure
    if trace.endless:
        yield _given_up(trace.endless)
    if failure and failure.error and not any(read.is_fatal for read in failure.reads):
        yield Fault(failure.span.place, failure.error, _LOST, "Correct the expression.")
    for error in trace.errors:
        effect = "bash complains, takes the test for false and goes on."
        yield Fault(error.span.place, error.reason, effect, "Correct the test.", severity=Severity.WARNING)
    for call in trace.calls:
        if not call.texts[0][:1].islower() and not call.is_function and call.texts[0] != "[":
            yield from _not_a_command(call)
    yield from _lost_client(run)


def _not_a_command(call: Call) -> Iterator[Fault]:
    for shape, fix in _NOT_COMMANDS:
        # A flag that is written out there has its finding from the text.
        if shape.match(f"{call.line} ") and not call.span.text.startswith("-"):
            yield Fault(call.place, f"bash looks for a command named `{call.texts[0][:60]}`", _LOST, fix)


def _lost_client(run: ScriptRun) -> Iterator[Fault]:
    """Find a server that blocks the script, or a client's wrapper that gives up before the client."""
    for recipe in run.recipes:
        call = recipe.server.call
        is_detached = call.is_background or (call.is_docker and call.flag("-d", "--detach", "-itd", "-dit"))
        if recipe.workload.loads and not is_detached:
            effect = "The client never starts, and the job waits until its time limit."
            yield Fault(call.place, "the server is not put in the background", effect, "End the command with `&`.")
    if run.servers and run.trace.is_complete and not any(recipe.client_calls for recipe in run.recipes):
        wrappers = (call for call in run.trace.calls if call.is_function and call.is_certain and client_in(call.line))
        for call in wrappers:
            said = last_words([inner for inner in run.trace.calls if call.span in inner.callers])
            if said:
                message = f"`{call.texts[0]}` returns before it starts the client: {said}"
                yield Fault(call.place, message, _LOST, "Correct its arguments.")


@RULE.on(ScriptWorker)
def check_server(worker: ScriptWorker, context: Context) -> Iterator[Fault]:
    server = worker.recipe.server
    for rejection in rejections(worker):
        argument = rejection.argument
        if rejection.shell_slip and not unset_value_of(argument, worker.recipe.unset_reads):
            fix = "Give each flag and each value as a word of its own. Quote JSON, and keep several flags in an array."
            yield Fault(
                argument.place, rejection.shell_slip, REFUSED_AT_START, fix, [_here(worker)], topic=argument.key
            )
    for word in server.strays:
        message = f"the word `{word.text[:60]}` belongs to no flag"
        yield Fault(word.place or worker.place, message, REFUSED_AT_START, "Remove it.", [_here(worker)])
    yield from _given_twice(worker)


def _here(worker: Worker) -> Related:
    return worker.place, "the server's command"


def _given_twice(worker: ScriptWorker) -> Iterator[Fault]:
    seen: dict[str, Argument] = {}
    for argument in worker.arguments:
        found = next((entry.last_known(argument.flag) for entry in worker.entry_points), None)
        if "." in argument.flag or (found and found[1].repeats):
            continue
        option = (found[1].same_as or found[0]) if found else argument.flag
        earlier, seen[option] = seen.get(option), argument
        if earlier is None or UNKNOWN in "".join((*earlier.values, *argument.values, argument.flag)):
            continue
        is_same = earlier.values == argument.values and earlier.flag.startswith("--no-") == argument.flag.startswith(
            "--no-"
        )
        first, second = (" ".join((one.flag, *one.values))[:60] for one in (earlier, argument))
        yield Fault(
            argument.place,
            f"`{first}` is given twice" if is_same else f"`{second}` overrides the earlier `{first}`",
            "Only the later one counts, so an edit to the other changes nothing.",
            "Give it once.",
            [(earlier.place, "the earlier one"), _here(worker)],
            severity=Severity.NOTE if is_same else None,
            topic=option,
        )
