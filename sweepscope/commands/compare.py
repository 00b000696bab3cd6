from collections.abc import Callable

import click

from sweepscope.archive.reviews import review_runs
from sweepscope.archive.store import Archive
from sweepscope.commands.options import archive_option, format_option, list_option, split_commas
from sweepscope.publish.text.review_json import review_json
from sweepscope.publish.text.review_markdown import review_markdown
from sweepscope.publish.text.review_text import review_text
from sweepscope.review.bands import parse_bands
from sweepscope.review.comparison import VERDICTS
from sweepscope.review.review import Review
from sweepscope.support.terminal import notice, print_json, verb

_OTHER_GATES: dict[str, Callable[[Review], object]] = {
    "lost-coverage": lambda review: review.lost_points,
    "newly-failing": lambda review: review.newly_failing,
    "evals": lambda review: any(one.is_bad for one in review.evals),
    "audit": lambda review: review.audit_errors,
}
_GATES = (*VERDICTS, *_OTHER_GATES)


@verb(
    "compare",
    "sweepscope compare pr-2170 --fail-on worse,mixed,lost-coverage\n"
    "sweepscope compare tp4,tp8 --against last-week --band throughput=5%",
)
@click.argument("run_ids", metavar="ID...", nargs=-1, required=True, callback=split_commas)
@list_option("--against", "against", "The runs to compare with.  [default: the official curves]", metavar="ID")
@list_option("--band", "bands", "The noise of throughput, interactivity or ttft.", metavar="NAME=SHARE")
@list_option("--fail-on", "gates", f"Exit 1 on any of: {', '.join(_GATES)}.", metavar="WHAT")
@click.option("--points", "with_points", is_flag=True, help="In text, also list every matched point.")
@format_option("text", "json", "markdown")
@archive_option
def command(
    run_ids: tuple[str, ...],
    against: tuple[str, ...],
    bands: tuple[str, ...],
    gates: tuple[str, ...],
    with_points: bool,
    output_format: str,
    archive: Archive,
) -> None:
    """Give the verdict on a run. Several ids stand as one candidate."""
    if not run_ids:
        raise click.UsageError("Missing argument 'ID...'.")
    if unknown := [gate for gate in gates if gate not in _GATES]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(_GATES)}", param_hint="--fail-on")
    review = review_runs(archive, run_ids, against, bands=parse_bands(bands))
    if output_format == "json":
        print_json(review_json(review))
    else:
        click.echo(
            review_markdown(review) if output_format == "markdown" else review_text(review, with_points=with_points)
        )
    if tripped := [
        gate for gate in gates if gate in review.counts or (gate in _OTHER_GATES and _OTHER_GATES[gate](review))
    ]:
        notice(f"Failing on {', '.join(tripped)}.")
        raise click.exceptions.Exit(1)
