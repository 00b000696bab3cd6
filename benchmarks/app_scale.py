"""The app on the sample and on 500,000 points in 2,000 runs: python -m benchmarks.app_scale"""

import logging
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest.mock import patch

from playwright.sync_api import Browser
from streamlit.testing.v1 import AppTest

from benchmarks.app_driving import PATIENCE, chromium, first_chart_seconds, running_app
from benchmarks.synthetic import build_archive, run_id
from sweepscope.archive.store import ARCHIVE_VARIABLE
from sweepscope.publish.text.numbers import figure
from sweepscope.publish.viewer import address as url
from sweepscope.support.terminal import aligned

ROOT = Path(__file__).resolve().parents[1]
RUNS, POINTS_PER_RUN = 2000, 250
ROUNDS, FILTER_CHANGES = 5, 6


def measure(browser: Browser, archive: Path, unofficial_run: str) -> dict[str, float]:
    link = f"/inference?{url.RUNS}={unofficial_run}"
    with running_app(archive) as app:
        figures = {
            "first chart, new process, s": first_chart_seconds(browser, app.address),
            "first chart, running process, s": first_chart_seconds(browser, app.address),
            "first chart of a run's link, s": first_chart_seconds(browser, app.address + link),
        }
        first_chart_seconds(browser, f"{app.address}/history")
        kilobytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(app.process_id)]))
    return figures | {
        "filter change, ms of server time": 1000 * _filter_change_seconds(archive, ""),
        "the same under a run's verdict, ms": 1000 * _filter_change_seconds(archive, unofficial_run),
        "memory after those pages and a history, MB": kilobytes / 1024,
    }


def _filter_change_seconds(archive: Path, overlay: str) -> float:
    """The whole script, run as Streamlit runs it, while a filter is set and cleared."""
    with patch.dict(os.environ, {ARCHIVE_VARIABLE: str(archive)}):
        app = AppTest.from_file(str(ROOT / "app" / "main.py"), default_timeout=PATIENCE)
        app.query_params[url.RUNS] = overlay
        first_option = app.run().multiselect(url.PRECISION).options[:1]
        seconds = []
        for chosen in [first_option, []] * (FILTER_CHANGES // 2):
            start = time.perf_counter()
            app.multiselect(url.PRECISION).set_value(chosen).run()
            seconds.append(time.perf_counter() - start)
    return median(seconds)


def main() -> None:
    logging.disable(logging.WARNING)  # AppTest warns of its own threads
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        build_archive(Path(folder), RUNS, POINTS_PER_RUN)
        archives = {ROOT / "data": "cpu-no-batching", Path(folder): run_id(RUNS - 1)}
        # In turns, so that a busy moment slows both alike.
        rounds = [[measure(browser, archive, run) for archive, run in archives.items()] for _ in range(ROUNDS)]
    rows = []
    for name in rounds[0][0]:
        sample, large = (median(figures[name] for figures in series) for series in zip(*rounds, strict=True))
        rows.append([name, figure(sample), figure(large), f"{large / sample:.2f}x"])
    print(aligned(["app", "sample", f"{RUNS * POINTS_PER_RUN:,} points", ""], rows, (1, 2, 3)))


if __name__ == "__main__":
    main()
