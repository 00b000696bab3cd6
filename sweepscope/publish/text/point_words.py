"""Points and their status in words, the same in the terminal and on the pages."""

from collections.abc import Sequence

from sweepscope.records.model import Point
from sweepscope.records.series import Series
from sweepscope.support.terminal import plural


def status_text(point: Point, series: Series) -> str:
    """Says all that qualifies the point's figures. A suspect point is never called ok."""
    parts = [soundness_text(point), "replaced" if series.replaced else None, repeats_text(point, series)]
    return "; ".join(filter(None, parts))


def soundness_text(point: Point) -> str:
    """Says whether the point is ok, or else why it is degraded, failed or suspect."""
    status = f"{point.status}: {point.status_reason}" if point.status_reason else point.status
    if not point.suspect:
        return status
    return ("" if point.status == "ok" else f"{status}; ") + f"suspect: {suspect_text(point)}"


def suspect_text(point: Point) -> str:
    return ", ".join(f"{one.rule} ({one.reason})" for one in point.suspect)


def repeats_text(point: Point, series: Series) -> str | None:
    spread = series.spread(point)
    return None if spread is None else f"{len(series.repeats[point.identity])} repeats, {spread:.1%} apart"


def points_text(points: Sequence[Point], most: int | None = None) -> str:
    """Names each deployment with its loads or, where there are more than `most`, counts them."""
    loads: dict[str, list[str]] = {}
    for point in sorted(points, key=lambda one: (one.deployment.gpus, one.concurrency or 0, one.request_rate or 0)):
        known = loads.setdefault(point.configuration, [])
        known.append(point.load_text if known else point.load)
    if most and len(loads) > most:
        return f"on {plural(len(loads), 'deployment')}"
    return "; ".join(f"{label} at {', '.join(values)}" for label, values in loads.items())
