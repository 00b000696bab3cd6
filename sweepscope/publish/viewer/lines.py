"""A line is a series ready to be drawn: named, styled and tagged for the filters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sweepscope.archive.ledger import Ledger
from sweepscope.publish.text.wording import for_hardware
from sweepscope.publish.viewer.facets import Tags, tags_of
from sweepscope.publish.viewer.styles import Style, curve_styles, overlay_style
from sweepscope.records.model import Curve, Point
from sweepscope.records.runs import Run
from sweepscope.records.series import Series, newest_series

Cell = str | float | bool | None

# The table has the series, the leading columns, the two axes, the frontier, and then the rest.
LEADING_COLUMNS = ("Topology", "Concurrency")
POINT_COLUMNS = (*LEADING_COLUMNS, "Request rate", "Total GPUs", "Status", "Repeats", "Date", "Run", "Image", "Link")
HOVER_COLUMNS = POINT_COLUMNS[:-1]
LINE_COLUMNS = ("Official", "Model", "Scenario", "Hardware", "Framework", "Precision", "Speculation", "Disaggregated")


@dataclass(frozen=True)
class Line:
    series: Series
    name: str
    style: Style
    official: bool = True
    overlaid: bool = False

    @property
    def curve(self) -> Curve:
        return self.series.curve

    @cached_property
    def tags(self) -> Tags:
        return tags_of(self.curve, (point.deployment.gpus for point in self.series.representatives))

    @property
    def cells(self) -> list[Cell]:
        """In the order of LINE_COLUMNS."""
        curve = self.curve
        setup = (curve.hardware, curve.framework, curve.precision, curve.speculation, curve.disaggregated)
        return [self.official, curve.model, curve.scenario, *setup]


def point_cells(point: Point, series: Series) -> list[Cell]:
    """In the order of POINT_COLUMNS."""
    spread = series.spread(point)
    return [
        for_hardware(point.deployment.label, [point.curve]),
        point.concurrency,
        point.request_rate,
        point.deployment.gpus,
        status_text(point),
        None if spread is None else f"{len(series.repeats[point.identity])}, {spread:.1%} apart",
        point.date.isoformat() if point.date else None,
        point.run,
        point.image,
        web_link(point.url),
    ]


def status_text(point: Point) -> str:
    return f"{point.status}: {point.status_reason}" if point.status_reason else point.status


def point_label(point: Point) -> str:
    sizes = "".join(f"{role.workers}{role.name[0].upper()}" for role in point.deployment.roles if role.name != "agg")
    topology = sizes or for_hardware(point.deployment.label, [point.curve])
    return f"{topology} {f'c{point.concurrency}' if point.concurrency else point.load}"


def web_link(address: str | None) -> str | None:
    return address if address and address.lower().startswith(("http://", "https://")) else None


def run_name(run_id: str, ledger: Ledger) -> str:
    return f"run {run_id}" if run_id in ledger.official_runs else f"UNOFFICIAL {run_id}"


def official_lines(series: Sequence[Series], ledger: Ledger) -> list[Line]:
    styles = curve_styles(ledger.curves(), (one.curve for one in series))
    return [Line(one, one.curve.label, styles[one.curve]) for one in series]


def run_lines(run: Run, ledger: Ledger) -> list[Line]:
    """As the baseline of a comparison between two runs."""
    series = newest_series(run)
    styles = curve_styles(ledger.curves(), (one.curve for one in series))
    name, official = run_name(run.id, ledger), run.id in ledger.official_runs
    return [Line(one, f"{name} · {one.curve.label}", styles[one.curve], official) for one in series]


def overlaid(lines: Iterable[Line], position: int) -> list[Line]:
    return [Line(one.series, one.name, overlay_style(one.style, position), one.official, True) for one in lines]
