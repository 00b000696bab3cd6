"""The next loads in words, and as `run` commands that add them to their run."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from sweepscope.records.runs import Run
from sweepscope.review.next_loads import NextLoad
from sweepscope.support.terminal import one_line, plural

_MOST_COMMANDS = 5
_NO_RECIPE = "RECIPE"
_PLAIN_LIST = re.compile(r"--set=(\+?([^=]+))=\[?([\w.+-]+(?:, ?[\w.+-]+)+)]?")


def next_text(
    run: Run, loads: Sequence[NextLoad], options: Sequence[str], arguments: Mapping[str, Sequence[str]] | None = None
) -> str:
    """Writes what to run next. `arguments`, by job, outrank the archive's, which name no path of a machine."""
    known = {planned.name: planned.arguments for planned in run.plan} | dict(arguments or {})
    jobs: dict[object, dict[str, None]] = defaultdict(dict)
    for point in run.points:
        jobs[point.curve, point.deployment] |= dict.fromkeys(known.get(point.job or "", ()))
    labels = {part for point in run.points for part in (point.variant_label or "").split(", ")}
    commands: dict[object, tuple[list[str], list[NextLoad]]] = {}
    for one in loads:
        place = one.like.curve, one.like.deployment
        words = [_without_barren_values(word, labels) for word in _newest_of_each(list(jobs[place]))]
        commands.setdefault(tuple(words) or place, (words, []))[1].append(one)
    if not commands:
        return "Next: nothing. No point is suspect, and no gap is worth another load."
    blocks = ["\n".join(_block(run, words, own, options)) for words, own in commands.values()]
    more = [f"And {plural(len(blocks) - _MOST_COMMANDS, 'more command')}."] if len(blocks) > _MOST_COMMANDS else []
    return "\n\n".join([*blocks[:_MOST_COMMANDS], *more])


def _newest_of_each(words: Sequence[str]) -> list[str]:
    """Merges the arguments of several jobs. Of two `--set` for one path, the later stands."""
    by_key = {word.split("=")[1] if word.startswith("--set=") else word: word for word in words}
    return sorted(by_key.values(), key=lambda word: word.startswith("--"))


def _without_barren_values(word: str, labels: Collection[str]) -> str:
    """Takes out of a `--set` the listed values that gave no point at all, since their jobs would only fail again."""
    if not (found := _PLAIN_LIST.fullmatch(word)):
        return word
    typed, path, listed = found.groups()
    values, names = re.split(", ?", listed), (path, path.rpartition(".")[2])
    kept = [value for value in values if any(f"{name}={value}" in labels for name in names)]
    if len(kept) in (0, len(values)):
        return word
    # A lone value keeps its label only as a list.
    return f"--set={typed}={','.join(kept) if kept[1:] else f'[{kept[0]}]'}"


def _block(run: Run, words: Sequence[str], loads: Sequence[NextLoad], options: Sequence[str]) -> Iterator[str]:
    places = dict.fromkeys(f"{one.like.curve.title}, {one.like.topology}" for one in loads)
    yield one_line(f"Next, for {'; '.join(places)}:")
    for one in sorted(loads, key=lambda one: (one.is_rate, one.load)):
        yield one_line(f"  {f'{one.load:g} req/s' if one.is_rate else f'concurrency {one.load:g}'} {one.reason}")
    if not words:
        yield f"  The run does not record its recipe, so put that in place of {_NO_RECIPE}."
    elif any(word.startswith("--config-keys=") for word in words):
        yield "  A master row runs only the loads of its `conc-list`, so add a new one there first."
    command = ["sweepscope", "run", *(part for word in words or [_NO_RECIPE] for part in _as_typed(word))]
    for flag, is_rate in (("--conc", False), ("--rate", True)):
        if values := sorted({one.load for one in loads if one.is_rate == is_rate}):
            command += [flag, *(f"{value:g}" for value in values)]
    yield one_line(shlex.join([*command, "--run", run.id, "--add", *options]))


def _as_typed(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]
