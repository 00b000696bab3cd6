"""CPU time of the verbs at 50,000 and 500,000 points: python -m benchmarks.archive_scale [VERB...]"""

import json
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measuring import Cost, sweepscope
from benchmarks.synthetic import rows, write_run_folders
from sweepscope.support.terminal import aligned

RUNS = (200, 2000)
POINTS_PER_RUN = 250
# The arguments, and the number of rounds whose median counts.
QUESTIONS = {
    "compare of that run": ("compare extra", 15),
    "runs": ("runs", 5),
    "points --official --frontier": ("points --official --frontier", 5),
    "points of one model, whole archive": ("points --model dsr1 --format csv", 1),
}


def measure(folders: dict[int, Path], questions: Sequence[str]) -> list[dict[str, Cost]]:
    results = [_imports(folder, runs) for runs, folder in folders.items()]
    for name, (arguments, rounds) in QUESTIONS.items():
        if questions and arguments.split()[0] not in questions:
            continue
        # In turns, so that a busy moment slows both sizes alike.
        turns = [[_ask(folder, arguments) for folder in folders.values()] for _ in range(rounds)]
        for result, costs in zip(results, zip(*turns, strict=True), strict=True):
            result[name] = sorted(costs, key=lambda cost: cost.cpu_seconds)[rounds // 2]
    return results


def _ask(folder: Path, arguments: str) -> Cost:
    return sweepscope(*(word.format(folder) for word in arguments.split()), "--archive", folder / "archive")


def _imports(folder: Path, runs: int) -> dict[str, Cost]:
    files = write_run_folders(folder / "input", runs, POINTS_PER_RUN)
    (folder / "extra.json").write_text(json.dumps(rows(runs, POINTS_PER_RUN)))
    return {
        "json.loads of the files": loading_of(files),
        "import of every run, as official": _ask(folder, "import {}/input --official --date 2026-01-01"),
        "import of one more run": _ask(folder, "import {}/extra.json --run extra"),
    }


def loading_of(files: list[Path]) -> Cost:
    seconds = 0.0
    for file in files:
        content = file.read_bytes()
        start = time.process_time()
        json.loads(content)
        seconds += time.process_time() - start
    return Cost(seconds, 0, seconds)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = measure({runs: Path(folder) / str(runs) for runs in RUNS}, sys.argv[1:])
    lines = [
        [name, _shown(small[name]), _shown(large[name]), f"{large[name].cpu_seconds / small[name].cpu_seconds:.1f}x"]
        for name in small
    ]
    print(aligned(["", *(f"{runs * POINTS_PER_RUN:,} points" for runs in RUNS), "growth"], lines, range(1, 4)))
    loading, importing, *_ = large.values()
    ratio = importing.cpu_seconds / loading.cpu_seconds
    print(f"import takes {ratio:.1f} times json.loads (target: 8; compare's growth: 2)")


def _shown(cost: Cost) -> str:
    return f"{cost.cpu_seconds:.2f} s" + (f", {cost.megabytes:,.0f} MB" if cost.megabytes else "")


if __name__ == "__main__":
    main()
