"""The static site for 50,000 points, against a bare Plotly page: python -m benchmarks.static_site"""

import tempfile
from pathlib import Path
from statistics import median

import plotly.graph_objects as go

from benchmarks.app_driving import chromium, first_chart_seconds
from benchmarks.measuring import sweepscope
from benchmarks.synthetic import build_archive, run_id
from sweepscope.publish.viewer.address import RUNS as OVERLAY
from sweepscope.support.terminal import aligned

RUNS, POINTS_PER_RUN = 200, 250
REPEATS = 7


def measure(folder: Path) -> list[list[str]]:
    archive, site = build_archive(folder / "archive", RUNS, POINTS_PER_RUN), folder / "site"
    build = sweepscope("site", site, "--archive", archive.root)
    megabytes = sum(file.stat().st_size for file in site.rglob("*")) / 2**20
    go.Figure(go.Scatter(x=[1, 2, 3], y=[3, 1, 2])).write_html(folder / "bare.html", include_plotlyjs="directory")
    pages = {
        "bare one-trace Plotly page": (folder / "bare.html").as_uri(),
        "first chart": (site / "index.html").as_uri(),
        "first chart of a run's link": f"{(site / 'inference' / 'index.html').as_uri()}?{OVERLAY}={run_id(RUNS - 1)}",
    }
    with chromium() as browser:
        # In turns, so that a busy moment slows every page alike.
        rounds = [[first_chart_seconds(browser, address) for address in pages.values()] for _ in range(REPEATS)]
    seconds = [median(times) for times in zip(*rounds, strict=True)]
    return [
        ["build", f"{build.seconds:.1f} s", f"{build.megabytes:.0f} MB of memory, {megabytes:.0f} MB of files"],
        *([name, f"{one:.2f} s", f"{one / seconds[0]:.2f}x"] for name, one in zip(pages, seconds, strict=True)),
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print(aligned([f"site, {RUNS * POINTS_PER_RUN:,} points", "time", ""], measure(Path(folder)), (1,)))


if __name__ == "__main__":
    main()
