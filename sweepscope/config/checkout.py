"""The repository around a config: its master configs, runners, changelog, cluster profiles and recipes."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from sweepscope.config.documents import Document, Kind, parse_document, read_document
from sweepscope.config.files import YAML_SUFFIXES, absolute, is_file, is_folder, names_in, read_source
from sweepscope.config.master import Entry, Row, entries_of
from sweepscope.config.tree import Map
from sweepscope.config.variants import split_selector
from sweepscope.support.places import ConfigError, Located

MULTI_NODE_RECIPES = "benchmarks/multi_node/srt-slurm-recipes"
_SINGLE_NODE_RECIPES = "benchmarks/single_node/srt-slurm-recipes"
_CONFIG_FOLDERS = ("configs", ".github/configs", ".")
_MASTER_TEXT = re.compile(r"^[ \t]+[\"']?model-prefix[\"']?\s*:|[{,]\s*\"?model-prefix", re.M)


class Workspace:
    """Reads each file once, and knows which checkout it belongs to."""

    def __init__(self) -> None:
        self._documents: dict[Path, Document] = {}
        self._checkouts: dict[Path, Checkout] = {}
        self._around: dict[Path, Checkout | None] = {}
        self._profiles: dict[Path, Map | None] = {}

    def document(self, path: Path) -> Document:
        if path not in self._documents:
            real = absolute(path)
            self._documents[path] = self._documents[real] = self._documents.get(real) or read_document(real)
        return self._documents[path]

    def document_with(self, path: Path, wanted: Iterable[re.Pattern[str]]) -> Document | None:
        """The file, if its text has every pattern. Parsing costs far more than searching."""
        known = self._documents.get(path)
        try:
            source = known.source if known else read_source(path)
        except ConfigError:
            return None
        if not all(pattern.search(source.text) for pattern in wanted):
            return None
        return known or self._documents.setdefault(path, parse_document(source))

    def checkout_at(self, root: Path) -> "Checkout":
        return self._checkouts.setdefault(root, Checkout(self, root))

    def checkout_of_master(self, document: Document) -> "Checkout":
        root = document.path.parent
        for folder in ("deprecated", "configs", ".github"):
            root = root.parent if root.name == folder else root
        checkout = self.checkout_at(root)
        checkout.named_files.add(document.path)
        return checkout

    def checkout_around(self, folder: Path) -> "Checkout | None":
        """The nearest folder at or above `folder` that has master configs. The search ends at a git root."""
        if folder not in self._around:
            checkout = self.checkout_at(folder)
            if folder.name != "configs" and checkout.has_masters():
                self._around[folder] = checkout
            else:
                self._around[folder] = None if _is_top(folder) else self.checkout_around(folder.parent)
        return self._around[folder]

    def profile_for(self, folder: Path) -> Map | None:
        """`$SRTSLURM_CONFIG`, else the nearest `srtslurm.yaml` at or above `folder`."""
        if folder not in self._profiles:
            path = Path(os.environ.get("SRTSLURM_CONFIG") or folder / "srtslurm.yaml")
            if is_file(path) and self.document(path).kind is Kind.PROFILE:
                self._profiles[folder] = self.document(path).root
            else:
                self._profiles[folder] = None if _is_top(folder) else self.profile_for(folder.parent)
        return self._profiles[folder]


def _is_top(folder: Path) -> bool:
    return folder == folder.parent or os.path.lexists(folder / ".git")


class Checkout:
    def __init__(self, workspace: Workspace, root: Path) -> None:
        self.workspace = workspace
        self.root = root
        self.named_files: set[Path] = set()  # master configs given by the user, whatever their names
        self._entries: dict[Path, list[Entry]] = {}

    @cached_property
    def _config_files(self) -> list[Path]:
        """Everything in a config folder; in the root itself, only what is named like a master or runner list."""
        found = []
        for name in _CONFIG_FOLDERS:
            folder = self.root / name
            names = names_in(folder)
            wanted = (file for file in names if name != "." or "master" in file or file.startswith("runners"))
            found += [absolute(folder / file) for file in wanted if file.lower().endswith(YAML_SUFFIXES)]
        return found

    def _candidates(self) -> list[Path]:
        return [*self._config_files, *sorted(self.named_files.difference(self._config_files))]

    def has_masters(self) -> bool:
        return bool(self.named_files) or any(_reads_like_master(path) for path in self._config_files)

    def masters(self, mentioning: Iterable[str] | None = None) -> list[Document]:
        """The active master configs, broken ones included; with `mentioning`, those whose text has such a word."""
        wanted = [_MASTER_TEXT]
        if mentioning is not None:
            wanted.append(re.compile("|".join(map(re.escape, mentioning)) or "(?!)"))
        found = (self.workspace.document_with(path, wanted) for path in self._candidates())
        return [doc for doc in found if doc and doc.kind in (Kind.MASTER, Kind.BROKEN) and not doc.is_archived]

    def entries_in(self, master: Document) -> list[Entry]:
        if master.path not in self._entries:
            self._entries[master.path] = entries_of(master)
        return self._entries[master.path]

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry for master in self.masters() for entry in self.entries_in(master)]

    def rows_using(self, recipes: Iterable[Path]) -> Iterator[Row]:
        paths = set(recipes)
        names = {path.name for path in paths}
        for master in self.masters(mentioning=names):
            for row in (row for entry in self.entries_in(master) for row in entry.rows):
                likely = (ref for ref in row.references if split_selector(ref.value)[0].rpartition("/")[2] in names)
                if any(self.recipe_path(row, reference) in paths for reference in likely):
                    yield row

    @cached_property
    def runners(self) -> Map | None:
        found = (self.workspace.document_with(path, [re.compile("^labels:", re.M)]) for path in self._config_files)
        return next((document.root for document in found if document and document.kind is Kind.RUNNERS), None)

    @cached_property
    def changelog(self) -> Document | None:
        path = self.root / "perf-changelog.yaml"
        return self.workspace.document(path) if is_file(path) else None

    def runner_names(self, label: str) -> list[str]:
        """The runners under a label. One that the list lacks goes to the CI scheduler as it is."""
        listed = self.runners.section("labels").elements(label) if self.runners else []
        return [str(name.value) for name in listed] or [label.removeprefix("cluster:")]

    def pools(self, label: str) -> dict[str, str]:
        """For each pool under a label, one of its runners."""
        return {name.partition("_")[0]: name for name in reversed(self.runner_names(label))}

    def hardware(self, label: str) -> Map | None:
        """A label's record, with `gpus-per-node` and `available-cpu-dram-mib`, in either layout of the runner list."""
        if self.runners is None:
            return None
        record = self.runners.section("hardware").section(label)
        return record or self.runners.section("clusters").section(label.removeprefix("cluster:")) or None

    def profile_of(self, pool: str) -> Map | None:
        """The template of the cluster profile that a pool's launcher renders."""
        path = self.root / "runners" / "srt-slurm" / f"{pool}.yaml"
        return self.workspace.document(path).root or None if is_file(path) else None

    def recipe_candidates(self, row: Row, reference: Located[str]) -> list[Path]:
        """Where a row's recipe may lie, the likeliest place first."""
        written = split_selector(reference.value)[0]
        if folder := row.entry.data.word("srt-recipe-dir") if reference.key.endswith("srt-recipe") else "":
            tree = _SINGLE_NODE_RECIPES if row.entry.data.get("multinode") is False else MULTI_NODE_RECIPES
            return [self.root / tree / folder / written]
        if written.startswith("recipes/"):
            inner = written.removeprefix("recipes/")
            # The root may itself be the recipes folder.
            own = self.root / (written if is_folder(self.root / "recipes") else inner)
            return [self.root / MULTI_NODE_RECIPES / inner, own]
        return [self.root / written]

    def recipe_path(self, row: Row, reference: Located[str]) -> Path | None:
        return next((absolute(path) for path in self.recipe_candidates(row, reference) if is_file(path)), None)


def _reads_like_master(path: Path) -> bool:
    try:
        return bool(_MASTER_TEXT.search(read_source(path).text))
    except ConfigError:
        return False
