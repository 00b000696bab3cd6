from datetime import date as Date
from pathlib import Path
from urllib.parse import urlencode

import click

from sweepscope.archive.store import Archive
from sweepscope.commands.options import archive_option, date_option, list_option
from sweepscope.publish.site.pictures import renderer
from sweepscope.publish.viewer.address import RUNS
from sweepscope.publish.viewer.bundle import script_json
from sweepscope.publish.viewer.catalogue import default_run
from sweepscope.publish.viewer.resources import Resources
from sweepscope.support.errors import InputError
from sweepscope.support.terminal import printable, verb

_SCALES = {"png": 2, "svg": 1}


@verb(
    "chart",
    "sweepscope chart cpu-no-batching --output run.png\n"
    "sweepscope chart --model dsr1 --scenario 8k/1k --query 'i_metric=cost_own&i_log=1' --output cost.svg",
)
@click.argument("run_id", metavar="[ID]", required=False)
@click.option("--output", "-o", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A .png or .svg.")
@click.option("--against", metavar="ID", help="Another run, in place of the official curves.")
@date_option("--as-of", help="The curves that were official on that day.")
@click.option("--model", "g_model", metavar="NAME")
@click.option("--scenario", "i_seq", metavar="NAME", help="Such as 8k/1k, 64/32 or agentic.")
@list_option("--hardware", "hardware")
@list_option("--framework", "i_fw")
@list_option("--precision", "i_prec")
@list_option("--speculation", "i_spec")
@click.option("--query", default="", metavar="QUERY", help="Any other parameters, as in a page's URL.")
@archive_option
def command(
    run_id: str | None, output: Path, as_of: Date | None, query: str, archive: Archive, **chosen: str | tuple[str, ...]
) -> None:
    """Write the chart as a picture for a slide: a run over its baseline, or the official curves. Prints its name.

    It needs Chrome or Chromium.
    """
    kind = output.suffix.lower().removeprefix(".")
    if kind not in _SCALES:
        raise click.BadParameter(f"{output.name} ends in neither .png nor .svg", param_hint="--output")
    given = {RUNS: archive.run(run_id).id if run_id else default_run(archive), "g_rundate": as_of, **chosen}
    named = urlencode({parameter: value for parameter, value in given.items() if value}, doseq=True)
    resources = Resources(archive)
    with renderer(lambda path: script_json(resources.get(path))) as render:
        picture = render(f"{named}&{query.rpartition('?')[2]}", kind, _SCALES[kind])
    # A page says what it put in place of a wish that it could not meet. A picture travels without such notes.
    if picture.notes or not picture.content:
        raise InputError(" ".join(["that chart cannot be drawn.", *(picture.notes or ["There are no points for it."])]))
    output.write_bytes(picture.content)
    click.echo(printable(str(output)))
