from functools import partial
from pathlib import Path

import click

from sweepscope.archive.store import Archive
from sweepscope.commands.options import archive_option
from sweepscope.publish.site.folder import publish
from sweepscope.publish.site.pages import write_site
from sweepscope.support.errors import InputError
from sweepscope.support.terminal import notice, plural, printable, verb


@verb("site", "sweepscope site public")
@click.argument("out", type=click.Path(path_type=Path))
@archive_option
def command(out: Path, archive: Archive) -> None:
    """Write the archive as a static site, for any web server or straight from disk. Prints its first page.

    OUT is a new or empty folder, or one that this command filled before. Unofficial runs are published too.
    """
    if not archive.root.is_dir():
        # A mistyped path must not replace a good site with an empty one.
        raise InputError(f"{archive.root}: there is no archive here; `sweepscope import PATH` starts one")
    count = publish(out, partial(write_site, archive))
    notice(f"Wrote {plural(count, 'file')} for {plural(len(archive.run_ids()), 'run')}.")
    click.echo(printable(str(out / "index.html")))
