"""The import of one very large file of rows, and of one of requests: python -m benchmarks.large_files"""

import json
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.archive_scale import loading_of
from benchmarks.measuring import sweepscope
from benchmarks.synthetic import rows

ROWS, ROUNDS = 50_000, 3
REQUEST_BYTES = 200 * 10**6
LABELS = ("model=m", "hardware=h200", "framework=vllm", "precision=fp8", "gpus=8", "isl=1024", "osl=256", "conc=8")


def write_rows(path: Path) -> None:
    path.write_text(json.dumps([row for number in range(ROWS // 250) for row in rows(number, 250)]))


def write_requests(path: Path) -> None:
    noise, start = random.Random(0), 1_780_000_000 * 10**9
    with path.open("w") as file:
        while file.tell() < REQUEST_BYTES:
            gaps = [noise.uniform(10, 14) for _ in range(255)]
            times = {"time_to_first_token": 100.0, "request_latency": 100 + sum(gaps), "inter_chunk_latency": gaps}
            metrics = {name: {"value": value, "unit": "ms"} for name, value in times.items()}
            metrics |= {"input_sequence_length": {"value": 1024}, "output_sequence_length": {"value": 256}}
            start += 4 * 10**8
            stamps = {"request_start_ns": start, "request_end_ns": start + int((100 + sum(gaps)) * 10**6)}
            file.write(json.dumps({"metadata": stamps, "metrics": metrics}) + "\n")


def main() -> None:
    # A child's peak memory starts from its parent's, so the large values stay in another process.
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as helper:
        folder = Path(name)
        table, requests = folder / "rows.json", folder / "profile_export.jsonl"
        helper.submit(write_rows, table).result()
        loadings, imports = [], []
        for number in range(ROUNDS):
            loadings.append(helper.submit(loading_of, [table]).result().cpu_seconds)
            imports.append(sweepscope("import", table, "--archive", folder / str(number)))
        loading, importing = median(loadings), median(cost.cpu_seconds for cost in imports)
        print(
            f"{ROWS:,} rows in one file: {importing:.1f} s of CPU, {imports[0].megabytes:,.0f} MB, "
            f"{importing / loading:.1f} times json.loads (target: 8)"
        )
        helper.submit(write_requests, requests).result()
        cost = sweepscope("import", requests, *(f"--set={label}" for label in LABELS), "--archive", folder / "requests")
        stored = sum(path.stat().st_size for path in (folder / "requests").rglob("*.gz"))
        print(
            f"{REQUEST_BYTES // 10**6} MB of requests: {cost.cpu_seconds:.1f} s of CPU, {cost.megabytes:,.0f} MB "
            f"(target: 400), stored in {stored / 2**20:.1f} MiB"
        )


if __name__ == "__main__":
    main()
