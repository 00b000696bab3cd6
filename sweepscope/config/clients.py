"""Load generators: their flags, and what each of them means by a range ratio."""

import math
import re
from typing import NamedTuple

from sweepscope.catalog.scenarios import PUBLISHED_RANGE_RATIO


class Client(NamedTuple):
    title: str
    invocation: str = ""  # a pattern that finds it in a command line
    default_ratio: float | None = None  # None where it is not known, or the client has no such setting
    is_centred: bool = False  # lengths spread to both sides of the nominal one
    template_flags: tuple[str, ...] = ()
    default_port: str = ""  # empty where it is not known

    def lengths(self, nominal: int, ratio: float) -> tuple[int, int]:
        """The shortest and longest length that it draws."""
        if self.is_centred:
            return math.floor(nominal * (1 - ratio)), math.ceil(nominal * (1 + ratio))
        return math.floor(nominal * ratio), nominal


_TEMPLATE_FLAGS = ("--use-chat-template", "--dsv4")

SA_BENCH = Client("sa-bench", default_ratio=PUBLISHED_RANGE_RATIO)
AIPERF = Client("AIPerf", r"\b(aiperf|genai-perf) profile\b")
OTHER = Client("the client")
# A script that we cannot see, which InferenceX's conventions configure through the environment.
WRAPPER = Client("the client script")

_IN_COMMANDS = (
    Client(
        "vllm bench serve",
        r"\bvllm bench serve\b|vllm/benchmarks/benchmark_serving\.py",
        0.0,
        is_centred=True,
        default_port="8000",
    ),
    Client(
        "SGLang's bench_serving",
        r"sglang[./](bench_serving|benchmark[./](serving|server_traffic))",
        0.0,
        False,
        ("--apply-chat-template",),
        "30000",
    ),
    Client("benchmark_serving.py", r"(?<![\w-])benchmark_serving(\.py)? ", 1.0, False, _TEMPLATE_FLAGS, "8000"),
    Client("run_benchmark_serving", r"^run_benchmark_serving ", None, False, _TEMPLATE_FLAGS),
    AIPERF,
)

ISL_FLAGS = ("--random-input-len", "--random-input", "--input-len", "--isl", "--synthetic-input-tokens-mean")
OSL_FLAGS = ("--random-output-len", "--random-output", "--output-len", "--osl", "--output-tokens-mean")
CONCURRENCY_FLAGS = ("--max-concurrency", "--concurrency")
RATIO_FLAG = "--random-range-ratio"
LENGTH_FLAGS = (*ISL_FLAGS, *OSL_FLAGS, RATIO_FLAG)
NUMBER_FLAGS = frozenset({*LENGTH_FLAGS, *CONCURRENCY_FLAGS, "--num-prompts", "--port", "--request-rate", "--seed"})
TEXT_FLAGS = frozenset({"--model", "--backend", "--base-url", "--url", "--dataset-name", "--result-filename"})
SAVE_FLAGS = ("--save-result", "--result-filename", "--output-file", "--artifact-dir")


def client_in(command_line: str) -> Client | None:
    if "bench" not in command_line and " profile" not in command_line:  # spares most lines the search
        return None
    return next((client for client in _IN_COMMANDS if re.search(client.invocation, command_line)), None)
