from collections.abc import Iterator

from sweepscope.config.clients import CONCURRENCY_FLAGS, LENGTH_FLAGS, client_in
from sweepscope.jobs.scripts.recipes import ScriptWorker
from sweepscope.jobs.scripts.runs import ScriptRun
from sweepscope.shell.machine import UnsetRead
from sweepscope.support.spelling import closest, slip_of
from validators.context import Context
from validators.finding import Fault, Severity
from validators.flags import REFUSED_AT_START, rejections
from validators.rule import Example, Rule
from validators.scripts import demanded, flag_before, unset_value_of

RULE = Rule(
    name="script-unset-variable",
    severity=Severity.ERROR,
    summary="A script needs a variable that nothing sets.",
    details="""
    A variable is set if the row, a workflow, the launcher or the script sets it, or if it is one of Slurm's or of a
    usual image. It is needed under `set -u`, in `${NAME:?}`, where the script tests it and exits, and as the value of
    a server's or client's flag. Only the branches that a row takes count. An optional variable is fine, unless its name
    is a slip away from one that is set; that is a warning.
    """,
    example=Example(
        "benchmarks/single_node/agentic/minimaxm3_fp8_b200.sh",
        bad='    --tensor-parallel-size "$TP_SIZE" \\',
        good='    --tensor-parallel-size "$TP" \\',
    ),
)

_ENDS = "The script ends there, after the nodes have been allocated."


@RULE.on(ScriptRun)
def check(run: ScriptRun, context: Context) -> Iterator[Fault]:
    trace = run.trace
    known = [name for name, word in trace.variables.items() if word.is_set and name.isidentifier()]
    for read in demanded(trace.failure) if trace.failure else ():
        yield _fault(read, "the script demands it", _ENDS, known, run)
    for read in (read for read in dict.fromkeys(trace.unset_reads) if not read.has_fallback):
        if read.is_fatal:
            fault = _fault(read, "bash refuses to expand it", _ENDS, known, run)
            fault.severity = None if read.is_certain else Severity.WARNING
            yield fault
        elif (flag := flag_before(read)) and _is_passed_to_client(read, flag, run):
            yield _fault(
                read, f"the client's `{flag}` gets no value", "The client fails once the server is up.", known, run
            )
        elif read.name not in known and (slip_of(read.name, known) or closest(read.name, known, cutoff=0.88)):
            fault = _fault(
                read, "it is read as empty, or as 0", "The job runs with other settings than were meant.", known, run
            )
            fault.severity = Severity.WARNING
            yield fault


@RULE.on(ScriptWorker)
def check_server(worker: ScriptWorker, context: Context) -> Iterator[Fault]:
    recipe = worker.recipe
    known = [name for name in recipe.server.call.variables if name.isidentifier()]
    for rejection in rejections(worker):
        if rejection.shell_slip and (read := unset_value_of(rejection.argument, recipe.unset_reads)):
            yield _fault(read, f"`{rejection.argument.flag}` gets no value", REFUSED_AT_START, known)


def _is_passed_to_client(read: UnsetRead, flag: str, run: ScriptRun) -> bool:
    for call in run.trace.calls:
        if call.span.script is read.span.script and call.span.begin <= read.span.begin < call.span.end:
            # Unquoted after a switch, it may be a list of optional flags.
            is_value = read.span.script.text[read.span.begin - 1] in '="' or flag in (*LENGTH_FLAGS, *CONCURRENCY_FLAGS)
            return is_value and client_in(call.line) is not None
    return False


def _fault(read: UnsetRead, consequence: str, effect: str, known: list[str], run: ScriptRun | None = None) -> Fault:
    near = closest(read.name, (name for name in known if name != read.name))
    return Fault(
        read.span.place,
        f"nothing sets `{read.name}`, and {consequence}",
        effect,
        f"Did you mean `{near}`?"
        if near
        else f"Set it before this line, or give it a default: `${{{read.name}:-...}}`.",
        [(run.row.place, "for this row") if run and run.row else None],
        topic=read.name,
    )
