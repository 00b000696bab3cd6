"""What a rule may consult besides its subject."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from sweepscope.config.changelog import Change, added_changes, newest_changes
from sweepscope.config.checkout import Checkout
from sweepscope.config.master import Row
from sweepscope.config.recipe import Recipe
from sweepscope.jobs.launch_scripts import Launch, LaunchScripts
from sweepscope.shell.script import Word


class Binding(NamedTuple):
    """A master row with the jobs that it runs."""

    row: Row
    recipes: list[Recipe]


@dataclass(frozen=True)
class Context:
    range_ratio: float
    checkout: Checkout | None = None
    before: Checkout | None = None  # with --since, the checkout before the change
    own_keys: tuple[str, ...] = ()

    def is_own_key(self, key: str) -> bool:
        """Tells whether the project's settings name `key` as one of the team's own."""
        return any(fnmatchcase(key, pattern) for pattern in self.own_keys)

    @cached_property
    def _launch_scripts(self) -> LaunchScripts | None:
        return LaunchScripts(self.checkout) if self.checkout else None

    def launches(self, row: Row) -> list[Launch]:
        return self._launch_scripts.of(row) if self._launch_scripts else []

    def pins(self, row: Row, name: str) -> list[Word]:
        return self._launch_scripts.pins(row, name) if self._launch_scripts else []

    @cached_property
    def new_changes(self) -> list[Change]:
        """The changelog entries that are under review: those added since the base, or else the newest."""
        changelog = self.checkout.changelog if self.checkout else None
        if changelog is None:
            return []
        return added_changes(changelog, self.before.changelog) if self.before else newest_changes(changelog)
