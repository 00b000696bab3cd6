"""What one chart is about: a model with a scenario, or with an eval task."""

from collections import Counter
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple

from sweepscope.catalog import names
from sweepscope.publish.text.links import short_digest
from sweepscope.records.metrics import default_statistic
from sweepscope.records.model import Curve
from sweepscope.records.series import Series

Data = dict[str, Any]


class ChartKey(NamedTuple):
    model: str
    scenario_or_task: str

    @classmethod
    def of(cls, curve: Curve) -> "ChartKey":
        return cls(curve.model, curve.scenario)

    @property
    def id(self) -> str:
        return short_digest(*self)

    def packed(self) -> Data:
        family = names.model_display(self.model)
        spellings = (self.model, self.model.rpartition("/")[2], *names.model_aliases(self.model))
        return {
            "id": self.id,
            "model": self.model,
            "label": model_label(self.model),
            "family": family,
            "spellings": sorted({spelling.lower() for spelling in spellings}),
            "scenarioOrTask": self.scenario_or_task,
            "statistic": default_statistic(self.scenario_or_task),
        }


def commonest_first(keys: Iterable[ChartKey]) -> list[ChartKey]:
    """Orders the keys by how often their model comes up, and then their scenario or task."""
    counts = Counter(keys)
    by_model = Counter(key.model for key in counts.elements())
    return sorted(counts, key=lambda key: (-by_model[key.model], key.model, -counts[key], key.scenario_or_task))


def series_subjects(series: Sequence[Series]) -> list[ChartKey]:
    """Lists a run's charts. A run in which everything failed still opens on what it tried."""
    tried = [point for one in series for point in one.points]
    points = [point for point in tried if point.status != "failed"] or tried
    return commonest_first(ChartKey.of(point.curve) for point in points)


def model_label(model: str) -> str:
    """Names a model. A point release shares its family's display name, so it gets its own, in the family's case."""
    family = names.model_display(model)
    if model in (family, names.known_model(family)):
        return family
    own = max(names.model_aliases(model), key=len)
    shared = len(commonprefix([family.lower(), own]))  # noqa: RUF071 - these are names, not paths
    return family[:shared] + own[shared:]
