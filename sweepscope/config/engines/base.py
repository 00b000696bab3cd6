"""The questions that every engine answers, and the reading of flags that they share."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar, NamedTuple

from sweepscope.catalog.hardware import Gpu, shipped_hardware
from sweepscope.config.tree import Map, Seq, WrongType, read_integer, read_switch, with_place
from sweepscope.support.places import Located, Unknowable
from sweepscope.support.spelling import slip_of
from sweepscope.support.values import as_integer


class Deployment(NamedTuple):
    """What surrounds an engine's arguments."""

    gpus: Located[int] | None  # None where the recipe does not settle it
    gpu_type: str
    env: Map
    extra_args: list[Located[Any]]
    has_recent_srtctl: bool = False  # known only of InferenceX's fragments


class Speculation(NamedTuple):
    method: Located[str]
    draft_length: int | None
    draft_model: str = ""
    sample_method: str = ""


class Conflict(NamedTuple):
    """Arguments that the engine refuses together."""

    problem: str
    fix: str
    values: tuple[Located[Any], ...]


class Engine(ABC):
    """Arguments are asked for by meaning, such as `tp`, whichever spelling the recipe chose."""

    title: ClassVar[str]
    spellings: ClassVar[dict[str, tuple[str, ...]]]  # the first is the one we recommend
    refused: ClassVar[dict[str, str]] = {}  # spellings borrowed from other engines, with their meanings
    set_by_srtctl: ClassVar[tuple[str, ...]] = ()  # and so refused in a recipe
    takes_abbreviations: ClassVar[bool] = True
    graphs_count_tokens: ClassVar[bool] = False
    size_suffixes: ClassVar[dict[str, int]] = {}

    def __init__(self, args: Map, deployment: Deployment) -> None:
        self.args = args
        self.deployment = deployment
        self.options: dict[str, Located[Any]] = {}
        meaning_of = self.meaning_of
        # Flags are passed in sorted order, so of two spellings the later one wins.
        for key in sorted(key for key in args if meaning_of(key)):
            if args[key] is not None and args[key] is not False:
                self.options[meaning_of(key)] = Located(args[key], args.places[key], key)

    @classmethod
    @cache
    def meaning_of(cls, key: str) -> str:
        flag = key.replace("_", "-") if cls.takes_abbreviations else key
        exact = [meaning for meaning, names in cls.spellings.items() if flag in names]
        if exact or not cls.takes_abbreviations or flag in cls.refused:
            return exact[0] if exact else ""
        begun = {meaning for meaning, names in cls.spellings.items() if any(name.startswith(flag) for name in names)}
        return begun.pop() if len(begun) == 1 else ""

    @classmethod
    @cache
    def meant_by(cls, key: str) -> str | None:
        """The known argument that `key` misspells, if any."""
        is_known = cls.meaning_of(key) or key in cls.refused
        return None if is_known else slip_of(key, (name for names in cls.spellings.values() for name in names))

    def flag(self, meaning: str) -> str:
        """The recipe's spelling, or else the usual one."""
        return self.options[meaning].key if meaning in self.options else self.spellings[meaning][0]

    def default(self, meaning: str, value: int) -> Located[int]:
        if "config_file" in self.options:
            raise Unknowable(self.options["config_file"].place, "more arguments come from a file")
        return Located(value, self.args.place, self.flag(meaning), stated=False)

    def integer(self, meaning: str) -> Located[int] | None:
        found = self.options.get(meaning)
        if found is None:
            return None
        if type(found.value) is str and (match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([A-Za-z]+)", found.value)):
            factor = self.size_suffixes.get(match[2])
            found = found.holding(int(float(match[1]) * factor)) if factor else found
        return read_integer(found)

    def size(self, meaning: str) -> Located[int]:
        """A parallel size, which is 1 unless stated."""
        size = self.integer(meaning) or self.default(meaning, 1)
        if size.value < 1:
            raise WrongType(size, "at least 1")
        return size

    def switch(self, meaning: str) -> Located[bool] | None:
        """The switch, if it is on."""
        found = self.options.get(meaning)
        return found if found and read_switch(found).value else None

    def text(self, meaning: str) -> Located[str] | None:
        found = self.options.get(meaning)
        return found and found.holding(str(found.value))

    def json(self, meaning: str) -> Map:
        """An argument that holds a JSON object."""
        found = self.options.get(meaning)
        return json_object(found) if found else Map(self.args.place)

    @property
    def gpu(self) -> Gpu:
        return shipped_hardware().gpu(self.deployment.gpu_type)

    @abstractmethod
    def gpu_factors(self) -> list[Located[int]]:
        """The sizes whose product is the number of GPUs that one worker uses. Tensor parallelism comes first."""

    def gpus_used(self) -> int:
        return math.prod(factor.value for factor in self.gpu_factors())

    @abstractmethod
    def ranks(self) -> int:
        """How many parts of a worker schedule a batch of their own."""

    def dp_attention(self) -> Located[Any] | None:
        """The argument that makes InferenceX label a worker `dp-attn: true`."""
        return self.switch("dp_attention")

    @abstractmethod
    def expert_parallel(self) -> Located[int]:
        """The size of the expert group."""

    def accepts_expert_label(self, ep: int) -> bool:
        """Is `ep` a fair label for this worker in a master config?"""
        return ep == self.expert_parallel().value

    @abstractmethod
    def request_limit(self) -> Located[int] | None:
        """The most requests that one rank runs at a time."""

    def token_budget(self) -> Located[int] | None:
        """The most tokens in one step of one rank."""
        return self.integer("token_budget")

    @abstractmethod
    def largest_graph(self) -> Located[int] | None:
        """The largest captured decode graph. None if graphs are off, or their default depends on an unknown GPU."""

    @abstractmethod
    def speculation(self) -> Speculation | None:
        """None unless the worker decodes speculatively."""

    def tokens_per_step(self) -> int:
        """What one decoding request adds to a batch: its next token and its drafts."""
        speculation = self.speculation()
        return 1 + max(speculation.draft_length or 0, 0) if speculation else 1

    @abstractmethod
    def simulated_acceptance(self) -> Located[float] | None:
        """The acceptance length that the recipe imposes in place of real verification."""

    def context_limit(self) -> Located[int] | None:
        """None where the model's own limit applies."""
        if "context" in self.options and str(self.options["context"].value) in ("auto", "-1"):
            return None
        return self.integer("context")

    def served_names(self) -> Located[list[str]] | None:
        found = self.options.get("served_name")
        return found and found.holding([str(name) for name in as_list(found.value)])

    def kv_cache_dtype(self) -> Located[str] | None:
        return self.text("kv_dtype")

    def conflicts(self) -> Iterator[Conflict]:
        """Parallel sizes that cannot go together, whatever the number of GPUs."""
        return iter(())


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def largest_of(found: Located[Any] | None) -> Located[int] | None:
    """The maximum of a list of sizes, written in YAML or as text."""
    if found is None:
        return None
    words = found.value if type(found.value) is Seq else re.split(r"[\s,]+", str(found.value).strip("[] "))
    sizes = [as_integer(word) for word in words]
    if not sizes or None in sizes:
        raise WrongType(found, "a list of whole numbers")
    return found.holding(max(size or 0 for size in sizes))


def must_divide(part: Located[int], whole: Located[int]) -> Iterator[Conflict]:
    if whole.value % part.value:
        yield Conflict(
            f"`{part.key}` {part.value} does not divide `{whole.key}` {whole.value}",
            f"Make `{whole.key}` a multiple of `{part.key}`.",
            (part, whole),
        )


def json_object(found: Located[Any]) -> Map:
    value = found.value
    if type(value) is str:
        with suppress(ValueError, RecursionError):
            value = with_place(json.loads(value), found.place)
    if type(value) is Map:
        return value
    if type(value) is str and value.lstrip().startswith('{"'):
        raise WrongType(found, "valid JSON")
    # Some releases also take a bare level or a Python literal.
    raise Unknowable(found.place, f"`{found.key}` is not a JSON object")
