from datetime import date as Date

import click

from sweepscope.archive.store import Archive
from sweepscope.commands.options import archive_option
from sweepscope.commands.review_options import as_of_option, filter_options
from sweepscope.publish.site.report import report_html
from sweepscope.review.selection import Selection
from sweepscope.support.terminal import printable, verb


@verb("report", "sweepscope report cpu-no-batching --output review.html")
@click.argument("run_id", metavar="ID")
@click.option("--against", metavar="ID", help="Another run, in place of the official curves.")
@as_of_option
@filter_options
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="The file, or - for standard output.  [default: report-ID.html]",
)
@archive_option
def command(
    run_id: str, against: str | None, as_of: Date | None, selection: Selection, output: str | None, archive: Archive
) -> None:
    """Write a run's review as one HTML file that needs no network. Prints the file's name."""
    page, path = report_html(archive, run_id, against, as_of, selection), output or f"report-{run_id}.html"
    with click.open_file(path, "wb") as file:
        file.write(page.encode())
    if path != "-":
        click.echo(printable(path))
