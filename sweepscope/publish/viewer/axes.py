"""The two axes, chosen among the metrics that the points have."""

from collections.abc import Sequence

from sweepscope.catalog.hardware import HardwareTable
from sweepscope.catalog.scenarios import AGENTIC
from sweepscope.publish.text.wording import for_hardware
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.choices import Choices
from sweepscope.records.metrics import TABLE, THROUGHPUT, Metric, default_statistic, metric, statistics
from sweepscope.records.model import Point

X_FAMILIES = {"interactivity": "intvty", "e2e": "e2el", "ttft": "ttft"}
X_LABELS = {"interactivity": "Interactivity", "e2e": "End-to-end latency", "ttft": "Time to first token"}


def choose_axes(choices: Choices, points: Sequence[Point], hardware: HardwareTable) -> tuple[Metric, Metric]:
    """`points` are of one scenario, and there is at least one."""
    curves = {point.curve for point in points}
    options = {
        key: for_hardware(one.label, curves)
        for key, one in TABLE.items()
        if any(one.value(point, hardware) is not None for point in points)
    }
    y = metric(choices.one(url.Y_METRIC, options, THROUGHPUT))
    return _choose_x(choices, points), y


def statistic_parameter(scenario: str) -> str:
    """Links from InferenceX carry the agentic percentile along to other scenarios, where it must not apply."""
    return url.AGENTIC_STATISTIC if scenario == AGENTIC else url.STATISTIC


def _choose_x(choices: Choices, points: Sequence[Point]) -> Metric:
    scenario = points[0].curve.scenario
    parameter, usual = statistic_parameter(scenario), default_statistic(scenario)
    _spell_out(choices, parameter)
    found = {mode: statistics(points, family) for mode, family in X_FAMILIES.items()}
    modes = {mode: label for mode, label in X_LABELS.items() if found[mode]}
    mode = choices.one(url.X_MODE, modes or X_LABELS, "interactivity")
    statistic = choices.one(parameter, {name: name.capitalize() for name in found[mode] or [usual]}, usual)
    return metric(f"{statistic}_{X_FAMILIES[mode]}")


def _spell_out(choices: Choices, parameter: str) -> None:
    """Turns `i_xmetric=p99_ttft` into a mode and a statistic, unless the URL has another mode."""
    address = choices.address
    statistic, _, family = address.text(url.X_METRIC).partition("_")
    mode = next((mode for mode, known in X_FAMILIES.items() if known == family), "")
    if mode and address.text(url.X_MODE) in ("", mode):
        choices.settle(url.X_MODE, mode)
        choices.settle(parameter, url.SPELLINGS[parameter].get(statistic, statistic))
    elif not address.text(parameter):
        choices.settle(parameter, address.text(url.STATISTIC))
    choices.settle(url.X_METRIC, "")
