"""Why a curve moved, in sentences that state what was measured and claim no cause beyond it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from sweepscope.publish.text.numbers import figure, measured
from sweepscope.review.causes import Companion, Phase, TimeSplit, companions, time_splits
from sweepscope.review.comparison import Comparison
from sweepscope.review.differences import Difference, exchanged_deployments, unrecorded
from sweepscope.support.terminal import plural

_PHASES: dict[Phase, str] = {
    "waiting": "waiting",
    "prefill": "prefill",
    "first token": "waiting or prefill",
    "decoding": "decoding",
}
_GROUPS = {"engine argument": "engine arguments", "setting": "settings", "version": "versions"}
_EACH_ON_A_LINE = 2


def time_sentences(comparison: Comparison) -> list[str]:
    sentences = [_time_sentence(split) for split in time_splits(comparison)]
    if not sentences and any(ground.moved and ground.estimate for ground in comparison.grounds):
        return ["The frontier moved where the two sides measured other deployments or loads, so no request is compared"]
    return sentences


def companion_sentences(comparison: Comparison) -> Iterator[str]:
    """Says which of the other measured figures moved too, and which did not."""
    found = list(companions(comparison))
    if moved := [_companion(one) for one in found if one.has_moved]:
        yield f"Moved with it: {'; '.join(moved)}"
    if steady := [_name(one) for one in found if not one.has_moved]:
        yield f"Held steady: {', '.join(steady)}"


def difference_sentences(comparison: Comparison) -> Iterator[str]:
    """Says all that differs in how the two sides were run, but for what makes them not comparable."""
    listed = [one for one in comparison.differences if not one.blocks_comparison and one.kind != "topology"]
    for kind, group in groupby(listed, key=lambda one: one.kind):
        changes = [_difference(one) for one in group]
        if len(changes) > _EACH_ON_A_LINE:
            yield f"Changed {_GROUPS.get(kind, kind)}: {'; '.join(changes)}"
        else:
            yield from (f"Changed {one}" for one in changes)
    if comparison.before and any(one.kind == "topology" for one in comparison.differences):
        dropped, added = exchanged_deployments(comparison.before, comparison.after, comparison.pairs)
        yield f"Runs {_deployments(added)} " + (f"in place of {_deployments(dropped)}" if dropped else "as well")


def blind_spot_sentence(comparison: Comparison) -> str | None:
    """Says what could differ unseen, so that a short list of differences is not taken for a whole one."""
    unknown = unrecorded(comparison.before, comparison.after) if comparison.before else []
    unseen = f"Not recorded for one side or both, so they may differ: {', '.join(unknown)}" if unknown else None
    if comparison.differences:
        return unseen
    return "Nothing that is recorded of the setup differs" + (f". {unseen}" if unseen else "")


def _time_sentence(split: TimeSplit) -> str:
    more, less = ([_PHASES[phase] for phase, time in split.phases.items() if sign * time > 0] for sign in (1, -1))
    where, (before, after) = f"{split.pair.after.label}, the {split.statistic} request", split.whole
    if not more and not less:
        return f"Requests are no slower or faster: on {where} takes {figure(after)} s, and took {figure(before)} s"
    if more and less:
        lead = f"Time moved from {less[0]} into {more[0]}"
    else:
        lead = f"The time went to {' and to '.join(more)}" if more else f"The time was saved in {' and in '.join(less)}"
    text = (
        f"{lead}: on {where} takes {_seconds(split.whole)}, of which {_seconds(split.first_token)} "
        f"before its first token and {_seconds(split.decoding)} after"
    )
    if split.lightest and not {"waiting", "prefill"}.isdisjoint(split.phases):
        light = split.lightest
        text += f". At {light.pair.after.load}, the lightest load, the first token takes {_seconds(light.first_token)}"
    return text


def _seconds(times: tuple[float, float]) -> str:
    return f"{figure(times[0])} -> {figure(times[1])} s"


def _companion(one: Companion) -> str:
    return f"{_name(one)} {measured(one.before, one.metric)} -> {measured(one.after, one.metric)}"


def _name(one: Companion) -> str:
    label = one.metric.label
    return label if label[:2].isupper() else label[0].lower() + label[1:]


def _difference(one: Difference) -> str:
    return f"{one.name}: {one.before} -> {one.after}"


def _deployments(labels: Sequence[str]) -> str:
    return " and ".join(labels) if len(labels) <= _EACH_ON_A_LINE else plural(len(labels), "other deployment")
