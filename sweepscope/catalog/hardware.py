"""What a GPU costs and draws: the shipped estimates, and users' own figures over them."""

from collections.abc import Mapping
from datetime import date as Date
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from sweepscope.catalog import names
from sweepscope.support.toml import read_toml

Figure = Literal["power_kw", "own", "rent"]
_Positive = Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)]


class Figures(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    power_kw: _Positive | None = None
    own: _Positive | None = None
    rent: _Positive | None = None


class HardwareTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    date: Any = ""  # TOML has dates of its own, but none for a month
    source: str = ""
    hardware: dict[str, Figures] = {}

    def __post_init__(self) -> None:
        if not isinstance(self.date, str | Date):  # msgspec cannot take this union as a type
            raise ValueError("`date` must be a date or text")

    def figure(self, hardware: str, figure: Figure) -> float | None:
        return getattr(self.hardware.get(hardware), figure, None)

    @property
    def credit(self) -> str:
        return ", ".join(filter(None, (self.source, str(self.date))))

    def overridden(self, own: Mapping[str, Figures], origin: str) -> "HardwareTable":
        """This table with `own` laid over it, figure by figure. `origin` says in the credit whose they are."""
        if not own:
            return self
        merged = dict(self.hardware)
        for name, figures in own.items():
            key = names.hardware(name)
            merged[key] = msgspec.structs.replace(merged.get(key, Figures()), **msgspec.to_builtins(figures))
        changed = ", ".join(f"{name} {key}" for name, figures in own.items() for key in msgspec.to_builtins(figures))
        return HardwareTable(source=f"{self.credit}; only {changed} from {origin}", hardware=merged)


@cache
def shipped_hardware() -> HardwareTable:
    return read_toml(Path(__file__).with_suffix(".toml"), HardwareTable)


def hardware_table(overrides: Path) -> HardwareTable:
    own = read_toml(overrides, HardwareTable)
    return shipped_hardware().overridden(own.hardware, own.credit or "this archive's hardware.toml")
