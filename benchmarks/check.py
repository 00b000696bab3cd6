"""How long `sweepscope check` takes, against parsing the same files and nothing else.

    python -m benchmarks.check FOLDER [ONE_RECIPE]

Each figure is the median CPU time of fresh processes, taken in turns. The check includes its start-up and its JSON
report, with bytecode compiled as after an install; the floor is the time inside `yaml.compose` alone. Exits 1 if a
target is missed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import click

MOST_TIMES_THE_FLOOR = 8
MOST_MEGABYTES = 300
MOST_SECONDS_FOR_ONE_FILE = 0.3

_FLOOR = """
import pathlib, sys, time, yaml
texts = [path.read_text("utf-8") for path in pathlib.Path(sys.argv[1]).rglob("*.y*ml")]
start = time.process_time()
for text in texts:
    yaml.compose(text, yaml.CSafeLoader)
print(time.process_time() - start)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    files: int


def floor(folder: Path) -> float:
    return float(subprocess.run([sys.executable, "-c", _FLOOR, folder], capture_output=True, check=True).stdout)


def check(path: Path) -> Run:
    command = [sys.executable, "-m", "validators", str(path), "--format", "json", "--fail-on", "never"]
    with tempfile.TemporaryFile() as report:
        process = subprocess.Popen(command, stdout=report)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            raise click.ClickException(f"checking {path} failed")
        report.seek(0)
        return Run(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, json.load(report)["files"])


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("recipe", type=click.Path(exists=True, path_type=Path), default=Path("recipes/vllm/disaggregated.yaml"))
@click.option("--repeats", default=5, show_default=True)
def main(folder: Path, recipe: Path, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as bytecode:
        os.environ.update(PYTHONPYCACHEPREFIX=bytecode, PYTHONDONTWRITEBYTECODE="")
        check(recipe)
        turns = [(floor(folder), check(folder), check(recipe)) for _ in range(repeats)]
    floors, trees, singles = zip(*turns, strict=True)
    parse, whole = statistics.median(floors), statistics.median(run.seconds for run in trees)
    megabytes, single = max(run.megabytes for run in trees), statistics.median(run.seconds for run in singles)
    click.echo(f"yaml.compose  {parse:.2f} s")
    click.echo(f"check         {whole:.2f} s for {trees[0].files:,} files")
    click.echo(f"ratio         {whole / parse:.1f} (target {MOST_TIMES_THE_FLOOR})")
    click.echo(f"peak memory   {megabytes:.0f} MB (target {MOST_MEGABYTES})")
    click.echo(f"one file      {single:.2f} s (target {MOST_SECONDS_FOR_ONE_FILE})")
    if whole / parse > MOST_TIMES_THE_FLOOR or megabytes > MOST_MEGABYTES or single > MOST_SECONDS_FOR_ONE_FILE:
        sys.exit(1)


if __name__ == "__main__":
    main()
