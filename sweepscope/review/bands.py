"""How much a metric may differ between identical runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sweepscope.catalog import names
from sweepscope.support.errors import InputError

_SPELLINGS = {
    "throughput": ("throughput", "tput", "tput_per_gpu"),
    "interactivity": ("interactivity", "intvty", "median_intvty", "p90_intvty"),
    "ttft": ("ttft", "median_ttft", "p90_ttft"),
}


@dataclass(frozen=True)
class Bands:
    """Shares, for the median change over a curve. Single points scatter several times as much."""

    throughput: float = 0.022
    interactivity: float = 0.022
    ttft: float = 0.25

    def updated(self, widths: Mapping[str, float]) -> "Bands":
        return replace(self, **{_band_name(name): width for name, width in widths.items()})


def bands_for(hardware: str, settings: Mapping[str, float | Mapping[str, float]], given: Mapping[str, float]) -> Bands:
    """The defaults, under the archive's bands, under those that it has for this hardware, under the command's."""
    general = {name: width for name, width in settings.items() if not isinstance(width, Mapping)}
    specific = {names.hardware(name): widths for name, widths in settings.items() if isinstance(widths, Mapping)}
    return Bands().updated(general).updated(specific.get(hardware, {})).updated(given)


def parse_bands(assignments: Iterable[str]) -> dict[str, float]:
    """Reads `throughput=5%` and `throughput=0.05`."""
    widths = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        try:
            width = float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
        except ValueError:
            width = 0
        if not 0 < width < 1:
            raise InputError(f"{assignment!r} is not a band; write it like throughput=5% or throughput=0.05")
        widths[_band_name(name)] = width
    return widths


def _band_name(spelling: str) -> str:
    for name, spellings in _SPELLINGS.items():
        if spelling.strip().lower() in spellings:
            return name
    raise InputError(f"there is no band {spelling!r}; the bands are {', '.join(_SPELLINGS)}")
