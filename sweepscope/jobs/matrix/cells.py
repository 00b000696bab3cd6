"""One row of the matrix, with InferenceX's keys in InferenceX's order."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sweepscope.config.checkout import Checkout
from sweepscope.config.master import AGENTIC, Row, WorkerLabel
from sweepscope.config.tree import Map, plain
from sweepscope.jobs.nodes import node_count
from sweepscope.support.places import ConfigError

SEQUENCE_LENGTHS = {"1k1k": (1024, 1024), "8k1k": (8192, 1024)}
_ENTRY_KEYS = ("image", "model", "model-prefix", "precision", "framework")
_UNIT_SIZES = ("pp", "dcp-size", "pcp-size")
_NOT_IN_SHAPE = ("conc", "exp-name", "run-eval", "eval-only", "eval-conc", "eval-all-concs")
CONTEXT_MARGIN = 256
_AGENTIC_SECONDS = 3600
_MOST_DRAM_MIB = 2_861_022


@dataclass(frozen=True, eq=False)
class Cell:
    """`fields` is what the matrix prints; `row` is the element of a search space that it came from."""

    row: Row
    fields: dict[str, Any]
    has_newer_layout: bool = False

    @property
    def is_multinode(self) -> bool:
        return "prefill" in self.fields

    @property
    def concurrencies(self) -> list[int]:
        return list(self.fields["conc"]) if self.is_multinode else [self.fields["conc"]]

    @property
    def scenario(self) -> str:
        return "agentic" if self.row.is_agentic else length_name(self.fields["isl"], self.fields["osl"])

    @property
    def shape(self) -> str:
        """What stays the same from one concurrency to the next."""
        same = {key: value for key, value in self.fields.items() if key not in _NOT_IN_SHAPE}
        for key in ("eval-framework", "eval-suite", "recipe-fingerprint"):
            same.pop(key, None)
        return json.dumps(same, sort_keys=True)

    def values(self, *keys: str) -> tuple[Any, ...]:
        return tuple(self.fields.get(key) for key in keys)

    def with_fields(self, changes: dict[str, Any]) -> "Cell":
        return Cell(self.row, self.fields | changes, self.has_newer_layout)


def length_name(isl: int, osl: int) -> str:
    return next((name for name, lengths in SEQUENCE_LENGTHS.items() if lengths == (isl, osl)), f"{isl}_{osl}")


def cell_maker(row: Row, checkout: Checkout, has_newer_layout: bool) -> Callable[[str, Any], Cell]:
    """A function from a runner and a `conc` to the cell. Faults of the row are raised here, before any filter."""
    entry = row.entry
    head = {key: entry.data.word(key) for key in _ENTRY_KEYS}
    body = _agentic_fields(row, checkout) if row.is_agentic else _fixed_fields(row)
    body |= _optional_fields(row, checkout)
    if has_newer_layout and entry.is_multinode and (nodes := node_count(row, checkout)):
        body["node-count"] = nodes

    def make(runner: str, concurrency: Any) -> Cell:
        fields = head | {"runner": runner} | body | {"conc": concurrency}
        fields["exp-name"] = _experiment_name(fields)
        return Cell(row, fields, has_newer_layout)

    return make


def _fixed_fields(row: Row) -> dict[str, Any]:
    lengths = {key: _required(row.item, key) for key in ("isl", "osl")}
    load = {"conc": None, "max-model-len": sum(lengths.values()) + CONTEXT_MARGIN}
    speculation = {"spec-decoding": row.speculation.value}
    tail = {"exp-name": None, "disagg": row.entry.data.is_on("disagg"), "run-eval": False}
    if row.entry.is_multinode:
        return lengths | speculation | _workers(row) | load | tail
    return lengths | _sizes(row) | load | _experts(row) | speculation | tail


def _agentic_fields(row: Row, checkout: Checkout) -> dict[str, Any]:
    offloading = plain(row.data.get("kv-offloading") or "none")
    middle = {
        "conc": None,
        "kv-offloading": offloading,
        "total-cpu-dram-gb": _dram_gigabytes(row, checkout) if "dram" in str(offloading) else 0,
        "duration": _AGENTIC_SECONDS,
        "exp-name": None,
    }
    speculation, kind = {"spec-decoding": row.speculation.value}, {"scenario-type": AGENTIC}
    if row.entry.is_multinode:
        return speculation | _workers(row) | middle | {"disagg": row.entry.data.is_on("disagg")} | kind
    return _sizes(row) | _experts(row) | speculation | middle | kind


def _optional_fields(row: Row, checkout: Checkout) -> dict[str, Any]:
    fields = {}
    for key in ("kv-offload-backend", "router", "kv-p2p-transfer", "require-power", "power", "cpu-power"):
        if value := row.data.get(key) or row.item.get(key) or row.entry.data.get(key):
            fields[key] = plain(value)
    if not isinstance(fields.get("kv-offload-backend", {}), dict):
        raise ConfigError(row.data.place_of("kv-offload-backend"), "`kv-offload-backend` must be a mapping")
    for reference in filter(None, map(row.data.text, ("srt-recipe", "eval-srt-recipe"))):
        path = checkout.recipe_candidates(row, reference)[0]
        selector = "".join(reference.value.partition(":")[1:])
        shown = path.relative_to(checkout.root) if path.is_relative_to(checkout.root) else path
        fields[reference.key] = shown.as_posix() + selector
    return fields


def _required(data: Map, key: str) -> int:
    if (found := data.integer(key)) is None:
        raise ConfigError(data.place, f"`{key}` is missing")
    return found.value


def _sizes(row: Row) -> dict[str, Any]:
    return {"tp": _required(row.data, "tp")} | {key: row.data.count(key, 1).value for key in _UNIT_SIZES}


def _experts(row: Row) -> dict[str, Any]:
    label = WorkerLabel(row.data)
    return {"ep": label.ep.value, "dp-attn": label.dp_attention.value}


def _workers(row: Row) -> dict[str, Any]:
    if "worker" not in row.data:
        return {role: _worker(row.label_of(role)) for role in ("prefill", "decode")}
    worker = {"num-worker": 1} | _worker(row.label_of("agg"))
    idle = {key: value for key, value in worker.items() if key != "additional-settings"}
    return {"prefill": worker, "decode": idle | {"num-worker": 0}}


def _worker(label: WorkerLabel) -> dict[str, Any]:
    sizes = {key: label.data.count(key, 1).value for key in ("num-worker", "tp", "ep", *_UNIT_SIZES)}
    written: dict[str, Any] = plain(label.data)
    return written | sizes | {"dp-attn": label.dp_attention.value}


def _experiment_name(fields: dict[str, Any]) -> str:
    prefix = fields["model-prefix"]
    if "isl" in fields:
        return f"{prefix}_{length_name(fields['isl'], fields['osl'])}"
    tiers, backend = fields["kv-offloading"], fields.get("kv-offload-backend")
    offload = f"kv{'+'.join(map(str, tiers)) if isinstance(tiers, list) else tiers}"
    offload += f"-{backend.get('name')}" if backend else ""
    if "prefill" in fields:
        name = f"{prefix}_p{_worker_tag(fields['prefill'])}_d{_worker_tag(fields['decode'])}_conc{fields['conc'][0]}"
        return name if tiers == "none" else f"{name}_{offload}"
    name = f"{prefix}_tp{fields['tp']}_conc{fields['conc']}_{offload}"
    return name if fields["spec-decoding"] == "none" else f"{name}_spec-{fields['spec-decoding']}"


def _worker_tag(worker: dict[str, Any]) -> str:
    experts = f"ep{worker['ep']}" if worker["ep"] != 1 else ""
    weights = f"dwdp{worker['dwdp-size']}" if worker.get("dwdp-size", 1) != 1 else ""
    return f"{worker['num-worker']}x{worker['tp']}{experts}{'dpa' if worker['dp-attn'] else ''}{weights}"


def _dram_gigabytes(row: Row, checkout: Checkout) -> int:
    """The worker's share of a node's memory, in proportion to its GPUs there."""
    runner = row.entry.data.word("runner")
    hardware = checkout.hardware(runner)
    if not hardware or not hardware.keys() >= {"gpus-per-node", "available-cpu-dram-mib"}:
        raise ConfigError(row.place, f"offloading to DRAM needs the GPUs and memory of `{runner}` in the runner list")
    if (utilization := row.item.number("dram-utilization")) is None:
        raise ConfigError(row.item.place, "`dram-utilization` is missing")
    gpus, per_node = row.label_of("agg").gpus_per_worker, _required(hardware, "gpus-per-node")
    small, large = sorted((gpus, per_node))
    if small < 1 or (large % small if row.entry.is_multinode else gpus > per_node):
        raise ConfigError(row.place, f"a worker of {gpus} GPUs does not fit nodes of {per_node} evenly")
    memory = min(_required(hardware, "available-cpu-dram-mib"), _MOST_DRAM_MIB) * 2**20
    return int(memory * Decimal(str(utilization.value)) * small / per_node / 10**9)
