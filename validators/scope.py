"""Which files a check covers."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from sweepscope.config.checkout import Workspace
from sweepscope.config.documents import Document, Kind
from sweepscope.config.files import absolute, is_folder, yaml_files
from sweepscope.config.variants import split_selector
from sweepscope.support.errors import InputError
from validators.settings import Settings


@dataclass(frozen=True)
class Target:
    """One PATH of the command line."""

    path: Path
    selector: str | None = None

    @classmethod
    def parse(cls, argument: str) -> "Target":
        name, selector = (argument, None) if os.path.lexists(argument) else split_selector(argument)
        if not os.path.lexists(name):
            raise InputError(f"{name}: no such file or folder")
        return cls(absolute(Path(name)), selector)

    def files(self) -> list[Path]:
        if not is_folder(self.path):
            return [self.path]
        return [*yaml_files(self.path), *sorted(self.path.glob("launch_*.sh"))]


@dataclass
class Scope:
    targets: list[Target]
    settings: Settings
    workspace: Workspace = field(default_factory=Workspace)
    documents: dict[Document, list[str | None]] = field(default_factory=dict)  # with the selectors asked for
    scripts: list[Path] = field(default_factory=list)
    unrelated: set[Path] = field(default_factory=set)
    excluded: set[Path] = field(default_factory=set)
    barren: list[Target] = field(default_factory=list)  # targets that hold no config

    def __post_init__(self) -> None:
        for target in self.targets:
            if not sum(self._add(path, target.selector) for path in target.files()):
                self.barren.append(target)

    def _add(self, path: Path, selector: str | None) -> bool:
        if self.settings.excludes(path):
            self.excluded.add(path)
        elif path.suffix == ".sh" and self.workspace.checkout_around(path.parent):
            self.scripts.append(path)
        elif path.suffix == ".sh" or (document := self.workspace.document(path)).kind is Kind.OTHER:
            self.unrelated.add(path)
            return False
        else:
            self.documents.setdefault(document, []).append(selector)
        return True

    def covers(self, path: Path) -> bool:
        """Launcher scripts count where they lie under a target, though only a master config leads to them."""
        if path.suffix == ".sh":
            return any(path.is_relative_to(target.path) for target in self.targets)
        return self.workspace.document(path) in self.documents
