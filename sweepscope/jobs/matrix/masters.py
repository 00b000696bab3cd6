"""The master configs and the runner list that one matrix is made from."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from sweepscope.config.checkout import Checkout, Workspace
from sweepscope.config.documents import Document, Kind
from sweepscope.config.master import Entry
from sweepscope.config.tree import Map
from sweepscope.support.errors import InputError
from sweepscope.support.places import ConfigError
from sweepscope.support.spelling import did_you_mean

_USUAL_RUNNER_LIST = "configs/runners.yaml"


@dataclass(frozen=True)
class Masters:
    workspace: Workspace
    documents: list[Document]
    entries: dict[str, Entry]  # in the order of the files, then of their entries
    runner_list: Document | None

    def checkout(self, entry: Entry) -> Checkout:
        return self.workspace.checkout_of_master(entry.document)

    @property
    def labels(self) -> Map:
        if self.runner_list is None:
            raise InputError(f"there is no {_USUAL_RUNNER_LIST}; name the runner list with --runner-config")
        return self.runner_list.root.section("labels")

    def runner_names(self, label: str) -> list[str]:
        return [str(name.value) for name in self.labels.elements(label)]

    def named(self, patterns: Iterable[str]) -> list[Entry]:
        """Exact keys or shell-style patterns. Each entry comes once, in the order of the patterns."""
        keys: list[str] = []
        for pattern in patterns:
            is_glob = "*" in pattern or "?" in pattern
            found = [key for key in self.entries if (fnmatchcase(key, pattern) if is_glob else key == pattern)]
            if not found:
                files = ", ".join(document.source.shown for document in self.documents)
                hint = did_you_mean(pattern, self.entries)
                raise InputError(f"no config key matches `{pattern}` in {files}. {hint}".rstrip())
            keys += found
        return [self.entries[key] for key in dict.fromkeys(keys)]


def load_masters(files: Sequence[str], runner_config: str | None = None, workspace: Workspace | None = None) -> Masters:
    """Reads `files`, or else the master configs of the checkout around the working folder."""
    workspace = workspace or Workspace()
    documents = [_document(workspace, file) for file in files] or workspace.checkout_here().masters()
    if not documents:
        raise InputError("found no active master config; name one with --config-files")
    for document in documents:
        if document.error or not _is_master(document):
            document.expect(Kind.MASTER)
    checkouts = [workspace.checkout_of_master(document) for document in documents]
    runner_list = _runner_list(workspace, runner_config, checkouts[0])
    entries: dict[str, Entry] = {}
    for document, checkout in zip(documents, checkouts, strict=True):
        checkout.runners = runner_list.root if runner_list else None
        for entry in checkout.entries_in(document):
            if entry.key in entries:
                raise ConfigError(entry.place, f"`{entry.key}` is also defined at {entries[entry.key].place}")
            entries[entry.key] = entry
    return Masters(workspace, documents, entries, runner_list)


def masters_of(checkout: Checkout) -> Masters:
    """Gathers the master configs of a checkout as they are, for a caller that reports their faults itself."""
    return Masters(checkout.workspace, checkout.masters(), {entry.key: entry for entry in checkout.entries}, None)


def _is_master(document: Document) -> bool:
    """A file whose entries have all been retired still counts."""
    return document.kind is Kind.MASTER or document.data == {}


def _document(workspace: Workspace, file: str) -> Document:
    if not os.path.lexists(file):
        raise InputError(f"{file}: no such file")
    return workspace.document(Path(file))


def _runner_list(workspace: Workspace, given: str | None, checkout: Checkout) -> Document | None:
    if given is None and not Path(_USUAL_RUNNER_LIST).is_file():
        return workspace.document(checkout.runners.place.source.path) if checkout.runners else None
    document = _document(workspace, given or _USUAL_RUNNER_LIST)
    return document if "labels" in document.root else document.expect(Kind.RUNNERS)
