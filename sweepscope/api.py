"""The Python API, for notebooks. Everything else in the package is internal."""

import os
from collections.abc import Iterable
from datetime import date
from typing import Any

import pandas as pd

from sweepscope.archive.queries import selected_series
from sweepscope.archive.reviews import review_runs
from sweepscope.archive.store import Archive
from sweepscope.publish.text.review_json import review_json
from sweepscope.publish.text.tables import flat_records, point_record
from sweepscope.records.metrics import THROUGHPUT, interactivity, metric
from sweepscope.records.series import Series
from sweepscope.review import frontier as pareto
from sweepscope.review.selection import Selection
from sweepscope.support.dates import parse_date
from sweepscope.support.errors import InputError

__all__ = ["InputError", "compare", "frontier", "points"]

_Folder = str | os.PathLike[str] | None
_Names = str | Iterable[str]

_NAME_FILTERS = {
    "model": "models",
    "scenario": "scenarios",
    "hardware": "hardware",
    "framework": "frameworks",
    "precision": "precisions",
    "speculation": "speculations",
}


def points(archive: _Folder = None, **filters: Any) -> pd.DataFrame:
    """One row for each point and one column for each field and metric, as in `sweepscope points --format csv`.

    The filters are `run`, `model`, `scenario`, `hardware`, `framework`, `precision`, `speculation` and `gpus`, each
    one value or several, and `disaggregated`, `official`, `as_of` and `current`.
    """
    series = _series(Archive(archive), **filters)
    return pd.DataFrame(flat_records([point_record(point, one) for one in series for point in one.points]))


def frontier(archive: _Folder = None, *, x: str | None = None, y: str = THROUGHPUT, **filters: Any) -> pd.DataFrame:
    """The rows of `points` on each curve's frontier, in order of `x`, which is interactivity unless given."""
    opened = Archive(archive)
    hardware, up, records = opened.hardware(), metric(y), []
    for one in _series(opened, **filters):
        across = metric(x) if x else interactivity(one.curve.scenario)
        for placed in pareto.frontier(one, across, up, hardware):
            records.append(point_record(placed.point, one, {across.key: placed.x, up.key: placed.y}))
    return pd.DataFrame(flat_records(records))


def compare(run: _Names, against: _Names = (), *, archive: _Folder = None) -> pd.DataFrame:
    """One row for each curve, with the fields of `sweepscope compare --format json`."""
    return pd.DataFrame(review_json(review_runs(Archive(archive), _names(run), _names(against)))["curves"])


def _series(
    archive: Archive,
    *,
    run: _Names = (),
    official: bool = False,
    as_of: str | date | None = None,
    current: bool = False,
    disaggregated: bool | None = None,
    gpus: int | Iterable[int] = (),
    **names: _Names,
) -> list[Series]:
    if unknown := names.keys() - _NAME_FILTERS.keys():
        raise TypeError(f"there is no filter {min(unknown)!r}")
    fields: dict[str, Any] = {_NAME_FILTERS[key]: _names(value) for key, value in names.items()}
    selection = Selection(disaggregated=disaggregated, gpus=tuple(map(int, _names(gpus))), **fields)
    if not archive.root.exists():
        raise InputError(f"{archive.root}: there is no such archive")
    day = parse_date(str(as_of)) if as_of else None
    return selected_series(archive, selection, _names(run), official=official, as_of=day, current=current)


def _names(value: object) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else (str(value),)
