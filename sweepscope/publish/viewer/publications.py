"""The official curves over time: which publications there are, their lines, and the verdict between them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from sweepscope.archive.ledger import Publication, current_of
from sweepscope.archive.official import Official
from sweepscope.archive.store import Archive
from sweepscope.publish.viewer.fragments import publications_html
from sweepscope.publish.viewer.lines import curve_id, packed_line
from sweepscope.publish.viewer.subjects import ChartKey, Data, commonest_first
from sweepscope.records.model import Curve
from sweepscope.review.bands import bands_for
from sweepscope.review.comparison import compare

MOST_JUDGED = 24


class Version(NamedTuple):
    """A curve as it stood after one of its publications."""

    curve: Curve
    number: int
    chain: Sequence[Publication]  # a whole publication, and those that extend it


class Publications:
    """The ledger's publications, arranged by chart."""

    def __init__(self, archive: Archive) -> None:
        self.archive, self.ledger = archive, archive.ledger()
        self._versions: dict[str, dict[Curve, list[Version]]] = {}

    @cached_property
    def charts(self) -> dict[ChartKey, list[Curve]]:
        """Each chart's curves, from the chart with most."""
        curves = self.ledger.curves()
        charts: dict[ChartKey, list[Curve]] = {key: [] for key in commonest_first(map(ChartKey.of, curves))}
        for curve in curves:
            charts[ChartKey.of(curve)].append(curve)
        return charts

    def subjects(self) -> list[Data]:
        return [
            key.packed() | {"since": min(self.ledger.history(curve)[0].edition.date for curve in curves)}
            for key, curves in self.charts.items()
        ]

    def versions(self, chart_id: str) -> dict[Curve, list[Version]]:
        """Gives each curve of a chart as it stood after each of its publications, oldest first."""
        if chart_id not in self._versions:
            curves = [curve for key, curves in self.charts.items() if key.id == chart_id for curve in curves]
            histories = {curve: self.ledger.history(curve) for curve in curves}
            self._versions[chart_id] = {
                curve: [Version(curve, n, current_of(history[: n + 1])) for n in range(len(history))]
                for curve, history in histories.items()
            }
        return self._versions[chart_id]

    def by_run(self, chart_id: str) -> dict[str, list[Version]]:
        """Groups a chart's versions by the run that published them."""
        groups = defaultdict(list)
        for versions in self.versions(chart_id).values():
            for version in versions:
                groups[version.chain[-1].entry.run].append(version)
        return groups

    def index(self, chart_id: str) -> list[Data]:
        """Tells the script where to find each version of each curve."""
        listed: dict[str, int] = defaultdict(int)

        def place(newest: Publication) -> tuple[object, ...]:
            listed[newest.entry.run] += 1
            return newest.edition.date, newest.entry.run, listed[newest.entry.run] - 1

        return [
            {
                "curve": curve_id(curve),
                "subject": chart_id,
                "label": curve.label,
                "versions": [place(version.chain[-1]) for version in versions],
            }
            for curve, versions in self.versions(chart_id).items()
        ]

    def lines(self, versions: Sequence[Version]) -> list[Data]:
        official = Official(self.archive)
        return [packed_line(official.version(curve, number)) for curve, number, _ in versions]

    def verdicts_html(self, versions: Sequence[Version]) -> str:
        """Judges each of a curve's newest publications against the one before."""
        official, settings = Official(self.archive), self.archive.settings()
        series = [official.version(curve, number) for curve, number, _ in versions[-MOST_JUDGED - 1 :]]
        bands = bands_for(versions[0].curve.hardware, settings.bands, {})
        return publications_html([compare(before, after, bands) for before, after in pairwise(series)][::-1])
