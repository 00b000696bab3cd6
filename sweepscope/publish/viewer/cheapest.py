"""The measured deployments that meet a set of objectives, cheapest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sweepscope.catalog.hardware import HardwareTable
from sweepscope.publish.text.numbers import figure
from sweepscope.publish.text.wording import for_hardware
from sweepscope.publish.viewer import address as url
from sweepscope.publish.viewer.choices import Choices
from sweepscope.publish.viewer.lines import LEADING_COLUMNS, POINT_COLUMNS, Cell, Line, point_cells, status_text
from sweepscope.publish.viewer.plot import Rows
from sweepscope.publish.viewer.sentences import say
from sweepscope.records.metrics import TABLE, THROUGHPUT, Metric, interactivity, metric
from sweepscope.records.model import Point
from sweepscope.review.slo import Objective, cheapest_first, undecided

# On the GPUs of one role alone, the other role's would look free.
_COSTS = {
    key: one.label
    for key, one in TABLE.items()
    if one.derivation and not one.higher_is_better and one.derivation.counts_every_gpu
}


@dataclass(frozen=True)
class Ranking:
    measured: Sequence[tuple[Line, Point]]
    meeting: Sequence[tuple[Line, Point]]
    objectives: Sequence[Objective]
    cost: Metric
    hardware: HardwareTable

    @property
    def answer(self) -> str:
        if not self.meeting:
            return "No measured deployment meets these objectives."
        line, point = self.meeting[0]
        where = f"{line.name}, {point.label}" + ("" if point.status == "ok" else f" ({status_text(point)})")
        if (price := self.cost.value(point, self.hardware)) is None:
            best = f"None has a price. Most productive: {where}, {figure(point.metrics[THROUGHPUT])} tok/s/GPU"
        else:
            best = f"Cheapest: {where}, for {figure(price)} {self.cost.unit}"
        return self._worded(f"{best}.")

    @property
    def captions(self) -> Iterator[str]:
        yield f"Measured points that qualify: {len(self.meeting):,} of {len(self.measured):,}. None is interpolated."
        if lacking := undecided((point for _, point in self.measured), self.objectives, self.hardware):
            yield f"Points left out for lack of a metric of the objectives: {lacking:,}."
        unpriced = {p.curve.hardware for _, p in self.meeting if self.cost.value(p, self.hardware) is None}
        if unpriced:
            yield say("no_figure", hardware=", ".join(sorted(unpriced))) + " Until then it comes last."
        yield say("credit", credit=self.hardware.credit)

    @property
    def table(self) -> Rows:
        scenario, lead = self.measured[0][1].curve.scenario, len(LEADING_COLUMNS)
        asked = (objective.metric(scenario) for objective in self.objectives)
        shown = list(dict.fromkeys([self.cost, interactivity(scenario), *asked, metric(THROUGHPUT)]))
        rows: list[list[Cell]] = []
        for line, point in self.meeting:
            cells = point_cells(point, line.series)
            rows.append([line.name, *cells[:lead], *(one.value(point, self.hardware) for one in shown), *cells[lead:]])
        headings = ["Series", *LEADING_COLUMNS, *(one.title for one in shown), *POINT_COLUMNS[lead:]]
        return [self._worded(heading) for heading in headings], rows

    def _worded(self, text: str) -> str:
        return for_hardware(text, (line.curve for line, _ in self.measured))


def choose_ranking(
    choices: Choices, lines: Sequence[Line], objectives: Sequence[Objective], hardware: HardwareTable
) -> Ranking | None:
    # Keyed by object, because a run that stands against itself has each point on two lines.
    measured = {id(point): (line, point) for line in lines for point in line.series.representatives}
    if not measured:
        return None
    cost = metric(choices.one(url.COST, _COSTS, "cost_own"))
    ranked = cheapest_first((point for _, point in measured.values()), objectives, cost, hardware)
    return Ranking(list(measured.values()), [measured[id(point)] for point in ranked], objectives, cost, hardware)
