from collections.abc import Sequence
from datetime import date as Date
from typing import Any

import click

from sweepscope.archive.queries import selected_series
from sweepscope.archive.store import Archive
from sweepscope.catalog.hardware import HardwareTable
from sweepscope.commands.options import archive_option, date_option, format_option, list_option
from sweepscope.publish.text.numbers import MISSING, figure
from sweepscope.publish.text.point_words import status_text
from sweepscope.publish.text.run_list import run_records
from sweepscope.publish.text.tables import point_record, points_csv
from sweepscope.records.metrics import THROUGHPUT, Metric, default_statistic, interactivity, metric
from sweepscope.records.model import Point
from sweepscope.records.series import Series
from sweepscope.review.frontier import place
from sweepscope.review.selection import Selection
from sweepscope.review.sizing import best_by_hardware, fleet_for
from sweepscope.review.slo import Objective, cheapest_first, parse_objectives, undecided
from sweepscope.support.terminal import aligned, notice, plural, print_json, verb
from sweepscope.support.values import as_number

Listed = list[tuple[Point, Series]]
# Columns of buying and sizing, for each listed point.
Sizes = list[dict[str, float | None]]
_COST = "cost_own"


def _demand(text: str) -> float:
    if (number := as_number(text.replace(",", ""))) is None or number <= 0:
        raise ValueError(f"{text!r} is not a number of tokens a second; write it like 1000000 or 1e6")
    return number


@verb(
    "points",
    "sweepscope points --model dsr1 --scenario 8k/1k --as-of 2025-12-01 --frontier\n"
    "sweepscope points --current --model gptoss --slo 'median_intvty>=50,p99_ttft<2s'\n"
    "sweepscope points --official --model dsr1 --scenario 8k/1k --slo 'intvty>=50' --best-by hardware --demand 1e6",
)
@list_option("--run", "run_ids", "Only these runs. Like every filter, it may be repeated or comma-separated.")
@date_option("--as-of", help="Only the curves that were official on that day.")
@click.option("--official", is_flag=True, help="Only the curves that are official now.")
@click.option("--current", is_flag=True, help="The official curves and every unofficial run, but nothing replaced.")
@list_option("--model", "models")
@list_option("--scenario", "scenarios", "Such as 8k/1k, 64/32 or agentic.")
@list_option("--hardware", "hardware")
@list_option("--framework", "frameworks")
@list_option("--precision", "precisions")
@list_option("--speculation", "speculations")
@click.option("--disaggregated/--aggregated", default=None)
@click.option("--gpus", multiple=True, type=click.IntRange(1), metavar="COUNT")
@click.option("--frontier", is_flag=True, help="Only each curve's frontier.")
@click.option("--x", "x_key", metavar="METRIC", help="The frontier's first axis.  [default: interactivity]")
@click.option("--y", "y_key", metavar="METRIC", default=THROUGHPUT, show_default=True, help="Its second axis.")
@click.option("--slo", multiple=True, metavar="OBJECTIVES", help="Only the points that meet these, cheapest first.")
@click.option("--cost", "cost_key", metavar="METRIC", help=f"A cost to list, and rank --slo by.  [default: {_COST}]")
@click.option(
    "--best-by",
    type=click.Choice(["hardware"], case_sensitive=False),
    help="Only the cheapest point of each, with its ratios to the cheapest and the slowest.",
)
@click.option(
    "--demand", type=_demand, metavar="TOKENS_PER_S", help="Count the GPUs that so many input and output tokens take."
)
@format_option("table", "json", "csv")
@archive_option
def command(
    run_ids: tuple[str, ...],
    as_of: Date | None,
    official: bool,
    current: bool,
    frontier: bool,
    x_key: str | None,
    y_key: str,
    slo: tuple[str, ...],
    cost_key: str | None,
    best_by: str | None,
    demand: float | None,
    output_format: str,
    archive: Archive,
    **filters: Any,
) -> None:
    """List measured points. Times are seconds."""
    x, y, cost = metric(x_key) if x_key else None, metric(y_key), metric(cost_key or _COST)
    is_ranked = bool(slo or best_by or demand)
    if is_ranked and cost.higher_is_better:
        raise click.BadParameter(f"{cost.key} is not a cost; try cost_own or cost_rent", param_hint="--cost")
    objectives, hardware = parse_objectives(slo), archive.hardware()
    current = current or bool(best_by and not run_ids)  # what has been replaced cannot be bought
    series = selected_series(archive, Selection(**filters), run_ids, official=official, as_of=as_of, current=current)
    listed = _frontiers(series, x, y, hardware) if frontier else _in_order(series, only_standing=is_ranked)
    if is_ranked:
        listed = _meeting(listed, objectives, cost, hardware)
    listed, sizes = _sized(listed, cost, hardware, best_by, demand)
    if objectives and frontier:
        notice("Only frontier points were held to the objectives; without --frontier, others may meet them.")
    if not listed:
        notice(_why_none(archive, Selection(**filters)))
    extra = [one for one in (x, y, cost if is_ranked or cost_key else None) if one and one.key != THROUGHPUT]
    if output_format == "table":
        extra += [objective.metric("") for objective in objectives if objective.key == objective.metric("").key]
        click.echo(_table(listed, list(dict.fromkeys(extra)), hardware, sizes), nl=bool(listed))
        return
    records = [_record(point, one, extra, hardware) | size for (point, one), size in zip(listed, sizes, strict=True)]
    if output_format == "json":
        print_json(records)
    else:
        click.echo(points_csv(records), nl=False)


def _why_none(archive: Archive, selection: Selection) -> str:
    if not (records := run_records(archive)):
        return f"The archive {archive.root} holds no run."
    models = sorted({model for record in records for model in record["models"]})
    is_other_model = models and not any(map(selection.admits_model, models))
    return "No point matches." + (f" The archive's models are {', '.join(models)}." if is_other_model else "")


def _in_order(series: list[Series], only_standing: bool) -> Listed:
    return [
        (point, one)
        for one in series
        for point in sorted(one.representatives if only_standing else one.points, key=_order)
    ]


def _order(point: Point) -> tuple[int, str, float, float, str]:
    deployment = point.deployment
    return deployment.gpus, deployment.label, point.concurrency or 0, point.request_rate or 0, point.variant or ""


def _frontiers(series: list[Series], x: Metric | None, y: Metric, hardware: HardwareTable) -> Listed:
    placed = [(one, place(one, x or interactivity(one.curve.scenario), y, hardware)) for one in series]
    if lacking := sum(len(one.representatives) - len(items) for one, items in placed):
        notice(f"{plural(lacking, 'point')} left out: no value for one of the two axes")
    return [(item.point, one) for one, items in placed for item in items if item.on_frontier]


def _meeting(listed: Listed, objectives: list[Objective], cost: Metric, hardware: HardwareTable) -> Listed:
    points, series_of = [point for point, _ in listed], {id(point): one for point, one in listed}
    ranked = cheapest_first(points, objectives, cost, hardware)
    if lacking := undecided(points, objectives, hardware):
        notice(f"{plural(lacking, 'point')} left out: no value for a metric of the objectives")
    if len({(point.curve.model, point.curve.scenario) for point in ranked}) > 1:
        notice(
            "These points are of several models or scenarios, whose costs do not compare; add --model and --scenario."
        )
    if replaced := sum(series_of[id(point)].replaced for point in ranked):
        notice(f"Later publications have replaced {replaced:,} of these points; --current leaves those out.")
    if cost.derivation and not cost.derivation.counts_every_gpu and any(p.curve.disaggregated for p in ranked):
        notice(f"{cost.key} counts the GPUs of one role only, so disaggregated deployments look cheaper than they are.")
    if ranked and cost.derivation:
        notice(f"Ranked by {cost.key}. Prices: {hardware.credit}. Hardware without a price comes last.")
    return [(point, series_of[id(point)]) for point in ranked]


def _sized(
    ranked: Listed, cost: Metric, hardware: HardwareTable, best_by: str | None, demand: float | None
) -> tuple[Listed, Sizes]:
    sizes: Sizes = [{} for _ in ranked]
    if best_by:
        series_of = {id(point): one for point, one in ranked}
        best = best_by_hardware((point for point, _ in ranked), cost, hardware)
        ranked = [(one.point, series_of[id(one.point)]) for one in best]
        sizes = [{"cost_ratio": one.cost_ratio, "throughput_ratio": one.throughput_ratio} for one in best]
    if demand:
        sizes = [size | fleet_for(point, demand)._asdict() for (point, _), size in zip(ranked, sizes, strict=True)]
    return ranked, sizes


def _size_text(size: float | None) -> str:
    if size is None:
        return MISSING
    return f"{size:,}" if isinstance(size, int) else f"{size:.1f}x"


def _record(point: Point, series: Series, extra: Sequence[Metric], hardware: HardwareTable) -> dict[str, Any]:
    derived = {one.key: value for one in extra if (value := one.value(point, hardware)) is not None}
    return point_record(point, series, derived)


def _table(listed: Listed, extra: list[Metric], hardware: HardwareTable, sizes: Sizes) -> str:
    statistics = dict.fromkeys(default_statistic(point.curve.scenario) for point, _ in listed)
    usual = [metric(f"{statistic}_{family}") for statistic in statistics for family in ("intvty", "ttft")]
    shown = list(dict.fromkeys([metric(THROUGHPUT), *usual, *extra]))
    has_variants = any(point.variant for point, _ in listed)
    labels = ["run", "date", "model", "scenario", "curve", "topology", *(["variant"] if has_variants else [])]
    headings = [*labels, "gpus", "load", *(one.key for one in shown)]
    headings += sizes[0] if sizes else ()
    rows = (
        [
            point.run,
            str(point.date or MISSING),
            point.curve.model,
            point.curve.scenario,
            point.curve.label,
            point.topology,
            *([point.variant or MISSING] if has_variants else []),
            str(point.deployment.gpus),
            point.load_text,
            *(figure(one.value(point, hardware)) for one in shown),
            *map(_size_text, size.values()),
            status_text(point, series),
        ]
        for (point, series), size in zip(listed, sizes, strict=True)
    )
    return aligned([*headings, "status"], rows, range(len(labels), len(headings))) if listed else ""
