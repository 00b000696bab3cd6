"""Faults in a script's client command, and between it and the server."""

import re
from collections.abc import Iterator
from itertools import pairwise

from sweepscope.config.clients import CONCURRENCY_FLAGS, NUMBER_FLAGS, SAVE_FLAGS, TEXT_FLAGS, client_in
from sweepscope.jobs.scripts.recipes import ScriptRecipe
from sweepscope.jobs.scripts.runs import ScriptRun
from sweepscope.shell.script import UNKNOWN, Call
from sweepscope.support.places import Located
from sweepscope.support.values import as_integer, as_number
from validators.finding import Fault, Severity, also
from validators.scripts.failures import JOB_IS_LOST, last_words

_THIS_HOST = r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0)"


def client_faults(run: ScriptRun) -> Iterator[Fault]:
    for recipe in run.recipes:
        call = recipe.server.call
        is_detached = call.is_background or (call.is_docker and call.flag("-d", "--detach", "-itd", "-dit"))
        if recipe.workload.loads and not is_detached:
            effect = "The client never starts, and the job waits until its time limit."
            yield Fault(call.place, "the server is not put in the background", effect, "End the command with `&`.")
        for client in recipe.client_calls:
            yield from _wrong_values(client, run)
            yield from _too_few_prompts(client)
        yield from _overwritten(recipe.client_calls, run.trace.calls)
    if len(run.recipes) == 1:
        yield from _other_port(run.recipes[0], run.trace.calls)
    if run.servers and run.trace.is_complete and not any(recipe.client_calls for recipe in run.recipes):
        yield from _refused_by_wrapper(run.trace.calls)


def _refused_by_wrapper(calls: list[Call]) -> Iterator[Fault]:
    for call in (call for call in calls if call.is_function and call.is_certain and client_in(call.line)):
        if said := last_words([inner for inner in calls if call.span in inner.callers]):
            message = f"`{call.texts[0]}` returns before it starts the client: {said}"
            yield Fault(call.place, message, JOB_IS_LOST, "Correct its arguments.")


def _wrong_values(call: Call, run: ScriptRun) -> Iterator[Fault]:
    if any(not read.has_fallback for read in run.trace.unset_reads if call.outermost.holds(read.span)):
        return  # The variable is the cause, and has its own finding.
    seen: dict[str, str] = {}
    for word, following in zip(call.words, [*call.texts[1:], ""], strict=True):
        flag, is_joined, joined = word.text.partition("=")
        value, problem = joined if is_joined else following, ""
        if (flag not in NUMBER_FLAGS and flag not in TEXT_FLAGS) or UNKNOWN in value:
            continue
        if not value or value.startswith("--"):
            problem = "gets no value"
        elif flag in NUMBER_FLAGS and value != "inf" and any(as_number(one) is None for one in value.split(",")):
            problem = f"takes a number, and gets `{value[:60]}`"
        elif seen.setdefault(flag, value) != value and call.outermost.holds(word.site):
            problem = f"is given as `{seen[flag][:60]}` and then as `{value[:60]}`"
        if problem:
            place = word.place or call.place
            yield Fault(place, f"the client's `{flag}` {problem}", JOB_IS_LOST, "Give it one value.", topic=flag)


def _other_port(recipe: ScriptRecipe, calls: list[Call]) -> Iterator[Fault]:
    served = recipe.server.port
    for client in recipe.client_calls if served and served.value.isdecimal() else ():
        asked = _port_of(client)
        if served is None or asked is None or asked.value == served.value or not asked.value.isdecimal():
            continue
        # A router or a container's port mapping may stand between the two.
        between = (call for call in calls if call.is_background or call.starts_container)
        if not any(asked.value in call.line and "health" not in call.line for call in between):
            yield Fault(
                served.place,
                f"the server listens on port {served.value}{'' if served.stated else ' by default'}, "
                f"but the client calls {asked.value}{'' if asked.stated else ' by default'}",
                "Nothing answers, and the job waits or fails.",
                "Give both the same port.",
                [(asked.place, "the client's port")],
            )


def _port_of(client: Call) -> Located[str] | None:
    address = client.option("--base-url", "--url")
    if address is None:
        return client.option("--port") or _default_port(client)
    found = re.search(rf"{_THIS_HOST}:(\d+)", address.value)
    return address.holding(found[1]) if found else None


def _default_port(call: Call) -> Located[str] | None:
    client, host, backend = client_in(call.line), call.option("--host"), call.option("--backend")
    if not (client and client.default_port and call.values("--model", "--num-prompts", *CONCURRENCY_FLAGS)):
        return None
    if call.may_hide_flags() or (host and not re.fullmatch(_THIS_HOST, host.value)):
        return None
    if "SGLang" in client.title and backend and not backend.value.startswith("sglang"):
        return None  # It has a port for each backend.
    return Located(client.default_port, call.place, stated=False)


def _too_few_prompts(client: Call) -> Iterator[Fault]:
    prompts, limit = client.option("--num-prompts"), client.option(*CONCURRENCY_FLAGS)
    if not (prompts and limit and client.values(*SAVE_FLAGS)) or client.may_hide_flags():
        return
    if 0 < (as_integer(prompts.value) or 0) < (as_integer(limit.value) or 0):
        yield Fault(
            prompts.place,
            f"the client sends only {prompts.value} requests, so it never reaches concurrency {limit.value}",
            "The result is labelled with a load that the server never had.",
            "Send several requests for each user, such as ten times the concurrency.",
            [also(limit, "the concurrency")],
            severity=Severity.WARNING,
            topic="--num-prompts",
        )


def _overwritten(clients: list[Call], calls: list[Call]) -> Iterator[Fault]:
    """Finds a result file that the next load writes again, with no command between that could have kept it."""
    if len(clients) < 2:
        return
    acting = (call for call in calls if not (call.only_prints or call.is_followed or call.program == "sleep"))
    for first, second in pairwise(acting):
        name = second.option("--result-filename")
        if not (name and first.span == second.span and second in clients) or second.flag("--append-result"):
            continue
        files = [[word.text for word in one.values("--result-dir", "--result-filename")] for one in (first, second)]
        is_certain = UNKNOWN not in "".join(files[0]) and not second.may_hide_flags()
        if is_certain and files[0] == files[1] and first.texts != second.texts:
            yield Fault(
                name.place,
                f"each run of the client writes `{name.value}` again",
                "Only the last result is left.",
                "Put what differs, such as the concurrency, into the file's name.",
                severity=Severity.WARNING,
                topic="--result-filename",
            )
            return
