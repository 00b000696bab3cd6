"""A line as the site's script needs it, with its frontiers worked out for every choice of axes and GPU counts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from msgspec.structs import astuple

from sweepscope.publish.text.wording import for_hardware
from sweepscope.publish.viewer.axes import X_FAMILIES
from sweepscope.publish.viewer.lines import Line, point_cells, point_label
from sweepscope.records.metrics import TABLE, in_table_order, metric, split_statistic
from sweepscope.records.model import Curve
from sweepscope.review.frontier import undominated

Column = Sequence[float | None]
# Each point's place from the worst value up. Metrics that rank the points alike share their frontiers.
Ranks = tuple[int | None, ...]


def curve_key(curve: Curve) -> str:
    return "\n".join(map(str, astuple(curve)))


def is_x_metric(key: str) -> bool:
    return bool((parts := split_statistic(key)) and parts[1] in X_FAMILIES.values())


def packed(line: Line) -> dict[str, Any]:
    """Costs and energy are left to a factor: within one curve they rank the points as their throughput does."""
    series, points = line.series, line.series.representatives
    measured = {key for point in points for key in point.metrics}
    keys = in_table_order(key for key in measured if key in TABLE or is_x_metric(key))
    values = {key: [point.metrics.get(key) for point in points] for key in keys}
    x_ranks, x_order = _distinct_ranks({key: column for key, column in values.items() if key not in TABLE})
    y_ranks, y_order = _distinct_ranks({key: column for key, column in values.items() if key in TABLE})
    gpus = [point.deployment.gpus for point in points]
    return {
        "name": line.name,
        "curve": curve_key(line.curve),
        "model": line.curve.model,
        "topic": line.curve.scenario,
        "hardware": line.curve.hardware,
        "unit": for_hardware("GPU", [line.curve]),
        "run": series.run,
        "date": series.date,
        "official": line.official,
        "tags": line.tags,
        "style": line.style,
        "cells": line.cells,
        "gpus": gpus,
        "failedGpus": [point.deployment.gpus for point in series.failed],
        "degraded": [index for index, point in enumerate(points) if point.status == "degraded"],
        "rows": [point_cells(point, series) for point in points],
        "labels": [point_label(point) for point in points],
        "values": values,
        "order": x_order | y_order,
        "beatenBy": [[beaten_by(gpus, across, up) for up in y_ranks] for across in x_ranks],
    }


def beaten_by(gpus: Sequence[int], across: Ranks, up: Ranks) -> list[list[int]]:
    """For each point, GPU counts at which some point dominates it. It is on the frontier while none is shown."""
    merits = {i: (x, y) for i, (x, y) in enumerate(zip(across, up, strict=True)) if x is not None and y is not None}
    by_count = defaultdict(list)
    for index in merits:
        by_count[gpus[index]].append(index)
    best = {count: undominated(indices, merits.__getitem__) for count, indices in by_count.items()}
    survivors = {index for indices in best.values() for index in indices}
    beaten = [[] if index in survivors else [count] for index, count in enumerate(gpus)]
    for one, other in combinations(best, 2):
        both = best[one] + best[other]
        for index in set(both).difference(undominated(both, merits.__getitem__)):
            beaten[index].append(other if gpus[index] == one else one)
    return beaten


def _distinct_ranks(columns: Mapping[str, Column]) -> tuple[list[Ranks], dict[str, int]]:
    distinct: dict[Ranks, int] = {}
    order = {}
    for key, column in columns.items():
        worst_first = sorted({v for v in column if v is not None}, reverse=not metric(key).higher_is_better)
        places: dict[float | None, int] = {value: place for place, value in enumerate(worst_first)}
        order[key] = distinct.setdefault(tuple(map(places.get, column)), len(distinct))
    return list(distinct), order
