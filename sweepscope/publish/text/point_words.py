"""A point's standing in words, the same in the terminal and on the pages."""

from sweepscope.records.model import Point
from sweepscope.records.series import Series


def status_text(point: Point, series: Series) -> str:
    """Says all that qualifies the point's figures. A suspect point is never called ok."""
    status = f"{point.status}: {point.status_reason}" if point.status_reason else point.status
    parts = [
        None if point.suspect and point.status == "ok" else status,
        f"suspect: {suspect_text(point)}" if point.suspect else None,
        "replaced" if series.replaced else None,
        repeats_text(point, series),
    ]
    return "; ".join(filter(None, parts))


def suspect_text(point: Point) -> str:
    return ", ".join(f"{one.rule} ({one.reason})" for one in point.suspect)


def repeats_text(point: Point, series: Series) -> str | None:
    spread = series.spread(point)
    return None if spread is None else f"{len(series.repeats[point.identity])} repeats, {spread:.1%} apart"
