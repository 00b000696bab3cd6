"""What a rule may consult besides its subject."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sweepscope.catalog.hardware import HardwareTable, shipped_hardware
from sweepscope.catalog.models import ModelTable, shipped_models
from sweepscope.config.changelog import Change, added_changes, newest_changes
from sweepscope.config.checkout import Checkout
from sweepscope.config.master import Row
from sweepscope.config.recipe import Recipe
from sweepscope.shell.script import Word

if TYPE_CHECKING:
    from sweepscope.jobs.launch_scripts import Launch
    from sweepscope.jobs.scripts.following import RowScripts


class Binding(NamedTuple):
    """A master row with the jobs that it runs."""

    row: Row
    recipes: list[Recipe]


@dataclass(frozen=True, eq=False)
class House:
    """A project's own rules and facts, from its settings."""

    forbidden_flags: tuple[str, ...] = ()
    allowed_images: tuple[str, ...] = ()
    hardware: HardwareTable = field(default_factory=shipped_hardware)
    models: ModelTable = field(default_factory=shipped_models)


@dataclass(frozen=True)
class Context:
    range_ratio: float
    checkout: Checkout | None = None
    before: Checkout | None = None  # with --since, the checkout before the change
    own_keys: tuple[str, ...] = ()
    house: House = field(default_factory=House)

    @property
    def root(self) -> Path:
        return self.checkout.root if self.checkout else Path.cwd()

    def is_own_key(self, key: str) -> bool:
        """Tells whether the project's settings name `key` as one of the team's own."""
        return any(fnmatchcase(key, pattern) for pattern in self.own_keys)

    @cached_property
    def scripts(self) -> "RowScripts | None":
        return _scripts_of(self.checkout) if self.checkout else None

    @cached_property
    def former_scripts(self) -> "RowScripts | None":
        return _scripts_of(self.before) if self.before else None

    def launches(self, row: Row) -> "list[Launch]":
        return self.scripts.launchers.of(row) if self.scripts else []

    def pins(self, row: Row, name: str) -> list[Word]:
        return self.scripts.launchers.pins(row, name) if self.scripts else []

    @cached_property
    def new_changes(self) -> list[Change]:
        """The changelog entries that are under review: those added since the base, or else the newest."""
        changelog = self.checkout.changelog if self.checkout else None
        if changelog is None:
            return []
        return added_changes(changelog, self.before.changelog) if self.before else newest_changes(changelog)


def _scripts_of(checkout: Checkout) -> "RowScripts":
    # Loaded late, since a lone recipe needs neither the matrix nor a job's environment.
    from sweepscope.jobs.launch_scripts import LaunchScripts
    from sweepscope.jobs.scripts.following import RowScripts

    return RowScripts(LaunchScripts(checkout))
