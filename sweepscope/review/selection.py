"""Filters on curves and points."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from sweepscope.catalog import names
from sweepscope.catalog.scenarios import scenario_key
from sweepscope.records.model import Curve
from sweepscope.records.series import Series


@dataclass(frozen=True)
class Selection:
    """An empty field lets everything through. Names may be spelt in any way that an import accepts."""

    models: tuple[str, ...] = ()
    scenarios: tuple[str, ...] = ()
    hardware: tuple[str, ...] = ()
    frameworks: tuple[str, ...] = ()
    precisions: tuple[str, ...] = ()
    speculations: tuple[str, ...] = ()
    disaggregated: bool | None = None
    gpus: tuple[int, ...] = ()

    def admits(self, curve: Curve) -> bool:
        return (
            self.admits_model(curve.model)
            and (not self.scenarios or curve.scenario in map(scenario_key, self.scenarios))
            and (not self.hardware or curve.hardware in map(names.hardware, self.hardware))
            and (not self.frameworks or curve.framework in map(names.framework, self.frameworks))
            and (not self.precisions or curve.precision in map(names.precision, self.precisions))
            and (not self.speculations or curve.speculation in map(names.speculation, self.speculations))
            and self.disaggregated in (None, curve.disaggregated)
        )

    def admits_setup(self, setup: Curve) -> bool:
        """Tells whether an eval passes, which has no scenario."""
        return replace(self, scenarios=()).admits(setup)

    def admits_model(self, key: str) -> bool:
        return not self.models or any(names_model(name, key) for name in self.models)

    def apply(self, series: Iterable[Series]) -> list[Series]:
        admitted = [one for one in series if self.admits(one.curve)]
        if self.gpus:
            admitted = [one.where(lambda point: point.deployment.gpus in self.gpus) for one in admitted]
        return [one for one in admitted if one.points]


EVERYTHING = Selection()


def names_model(name: str, key: str) -> bool:
    """A key names one model; a display name, all the point releases that share it."""
    spellings = (key, key.rpartition("/")[2], names.model_display(key))
    return names.model(name).lower() == key.lower() or name.lower() in map(str.lower, spellings)
