from pathlib import Path

import click

from sweepscope.archive.store import Archive
from sweepscope.commands.options import archive_option
from sweepscope.publish.site.folder import building
from sweepscope.publish.site.pages import write_site
from sweepscope.support.errors import InputError
from sweepscope.support.terminal import notice, plural, printable, verb


@verb("site", "sweepscope site public\nsweepscope site public --pair cpu-no-batching,cpu-bf16-rerun")
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--pair", "pairs", multiple=True, metavar="ID,OTHER", help="Also hold the verdict on ID against OTHER.")
@click.option(
    "--pictures/--no-pictures",
    default=True,
    envvar="SWEEPSCOPE_PICTURES",
    show_envvar=True,
    help="Render the charts that comments show, which needs Chrome or Chromium.",
)
@archive_option
def command(out: Path, pairs: tuple[str, ...], pictures: bool, archive: Archive) -> None:
    """Write the archive as a static site, for any web server or straight from disk. Prints its first page.

    OUT is a new or empty folder, or one that this command filled before. Unofficial runs are published too.
    """
    if not archive.root.is_dir():
        # A mistyped path must not replace a good site with an empty one.
        raise InputError(f"{archive.root}: there is no archive here; `sweepscope import PATH` starts one")
    named = [_pair(archive, text) for text in pairs]
    with building(out) as site:
        write_site(archive, site, named, with_pictures=pictures)
    files = f"Wrote {plural(len(site.written), 'file')} and kept {len(site.kept):,}"
    notice(f"{files}, for {plural(len(archive.run_ids()), 'run')}.")
    click.echo(printable(str(out / "index.html")))


def _pair(archive: Archive, text: str) -> tuple[str, str]:
    run_ids = [part.strip() for part in text.split(",")]
    if len(run_ids) != 2 or run_ids[0] == run_ids[1]:
        raise click.BadParameter(f"{text!r} is not two runs; write it like ID,OTHER", param_hint="--pair")
    run, other = map(archive.run, run_ids)
    return run.id, other.id
