import os
import sys
from pathlib import Path

import click
from click.core import ParameterSource

from app import archives
from sweepscope.archive.store import ARCHIVE_VARIABLE, Archive
from sweepscope.commands.options import archive_option
from sweepscope.support.terminal import notice, verb


@verb("view", "sweepscope view --archive results --port 8600")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8501, or the next that is free]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@archive_option
@click.pass_context
def command(context: click.Context, port: int | None, no_browser: bool, archive: Archive) -> None:
    """Open the archive in the app, on this machine only. Where there is no archive, show the sample."""
    if context.get_parameter_source("archive") != ParameterSource.DEFAULT:
        os.environ[ARCHIVE_VARIABLE] = str(archive.root)
    if archives.shown_archive().root != archive.root:
        notice(f"There is no archive in ./{archive.root}, so this is the sample. `sweepscope import PATH` starts one.")
    # app/.streamlit/config.toml says the same, but a STREAMLIT_ variable would outrank that file.
    flags = ["--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
    flags += [f"--server.port={port}"] if port else []
    flags += ["--server.headless=true"] if no_browser else []
    script = Path(archives.__file__).with_name("main.py")
    # -P keeps a folder named `app` in the working directory from standing in for ours.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "streamlit", "run", str(script), *flags])
