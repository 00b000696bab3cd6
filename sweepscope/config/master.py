"""InferenceX master configs of all three generations: entries, their rows, and the workers that rows declare."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sweepscope.config.documents import Document
from sweepscope.config.tree import Map, read_integer
from sweepscope.support.places import Located, Place, Unknowable

FIXED = "fixed-seq-len"
AGENTIC = "agentic-coding"


class WorkerLabel(NamedTuple):
    """What a row says of one role. It labels the results; the recipe decides what runs."""

    data: Map

    @property
    def workers(self) -> Located[int]:
        return self.data.count("num-worker", 1)

    @property
    def tp(self) -> Located[int]:
        return self.data.count("tp", 1)

    @property
    def ep(self) -> Located[int]:
        return self.data.count("ep", 1)

    @property
    def dp_attention(self) -> Located[bool]:
        return self.data.switch("dp-attn") or Located(False, self.data.place, "dp-attn", stated=False)

    @property
    def gpus_per_worker(self) -> int:
        return math.prod(self.data.count(size, 1).value for size in ("tp", "pp", "pcp-size", "dwdp-size"))

    @property
    def total_gpus(self) -> int:
        return self.workers.value * self.gpus_per_worker


@dataclass(frozen=True, eq=False)
class Entry:
    document: Document
    key: str
    data: Map

    @property
    def place(self) -> Place:
        return self.document.root.places[self.key]

    @property
    def is_multinode(self) -> bool:
        return self.data.is_on("multinode")

    @cached_property
    def rows(self) -> list["Row"]:
        """In the order of the sweep matrix: fixed-length rows, then agentic ones."""
        scenarios = self.data.section("scenarios")
        return [
            Row(self, scenario, item, row)
            for scenario in (FIXED, AGENTIC)
            for item in scenarios.sections(scenario)
            for row in item.sections("search-space")
        ]


@dataclass(frozen=True, eq=False)
class Row:
    """One element of a `search-space`. `item` is the mapping around it, which holds `isl` and `osl`."""

    entry: Entry
    scenario: str
    item: Map
    data: Map

    @property
    def place(self) -> Place:
        return self.data.place

    @property
    def is_agentic(self) -> bool:
        return self.scenario == AGENTIC

    @property
    def speculation(self) -> Located[str]:
        return self.data.text("spec-decoding") or Located("none", self.place, "spec-decoding", stated=False)

    @cached_property
    def labels(self) -> dict[str, WorkerLabel]:
        """By the name that the row uses: `prefill` and `decode`, or `worker`. A single-node row is its own worker."""
        named = {name: WorkerLabel(self.data.section(name)) for name in ("prefill", "decode", "worker")}
        return {name: label for name, label in named.items() if name in self.data} or {"worker": WorkerLabel(self.data)}

    def label_of(self, role: str) -> WorkerLabel:
        """An aggregated worker is written as `worker` or, in the first generation, as `prefill`."""
        for name in ("worker", "prefill") if role == "agg" else (role,):
            if name in self.labels:
                return self.labels[name]
        raise Unknowable(self.place, f"the row has no `{role}`")

    @cached_property
    def concurrencies(self) -> Located[list[int]] | None:
        if listed := self.data.elements("conc-list"):
            values = [read_integer(item._replace(key="conc-list")).value for item in listed]
            return Located(values, self.data.places["conc-list"], "conc-list")
        start, end = self.data.integer("conc-start"), self.data.integer("conc-end")
        if start is None or end is None or not 0 < start.value <= end.value:
            return None
        return start.holding(concurrency_range(start.value, end.value))

    @cached_property
    def settings(self) -> dict[str, Located[str]]:
        """Each `NAME=value` of `additional-settings`, with NAME as its key. They are job-wide, and the last wins."""
        settings = {}
        for item in (item for label in self.labels.values() for item in label.data.elements("additional-settings")):
            name, has_value, value = (part.strip() for part in str(item.value).partition("="))
            if has_value:
                settings[name] = Located(value.strip("\"'"), item.place, name)
        return settings

    @property
    def recipe_reference(self) -> Located[str] | None:
        return self.data.text("srt-recipe") or self.settings.get("CONFIG_FILE")

    @property
    def eval_recipe_reference(self) -> Located[str] | None:
        return self.data.text("eval-srt-recipe") or self.settings.get("EVAL_CONFIG_FILE")

    @property
    def references(self) -> list[Located[str]]:
        """Of every recipe that it runs, for throughput or for evals."""
        return [reference for reference in (self.recipe_reference, self.eval_recipe_reference) if reference]

    @property
    def total_gpus(self) -> int:
        return sum(label.total_gpus for label in self.labels.values())


def concurrency_range(start: int, end: int, step: int = 2) -> list[int]:
    """Multiplies by `step`, and always ends on `end`."""
    values = []
    while start < end:
        values.append(start)
        start *= step
    return [*values, end]


def entries_of(document: Document) -> list[Entry]:
    return [Entry(document, key, data) for key, data in document.root.items() if type(data) is Map]
