"""The errors of a row that leads to no recipe."""

from pathlib import Path

from sweepscope.config.variants import split_selector
from sweepscope.support.places import ConfigError, Located


class UnresolvedRecipe(ConfigError):
    """A row's reference leads to no recipe that can run. The place is the reference's."""


class MissingRecipe(UnresolvedRecipe):
    """The file is not in this checkout. It may yet be in the srt-slurm that a launcher clones."""

    def __init__(self, reference: Located[str], candidates: list[Path]) -> None:
        super().__init__(reference.place, f"`{split_selector(reference.value)[0]}` is not in this checkout")
        self.candidates = candidates
