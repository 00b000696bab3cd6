"""What a URL shows, without a browser."""

from itertools import combinations

import plotly.graph_objects as go
import pytest

from sweepscope.archive.reviews import review_runs
from sweepscope.archive.store import Archive
from sweepscope.publish.viewer import styles
from sweepscope.publish.viewer.changes import change_figure
from sweepscope.publish.viewer.cheapest import choose_ranking
from sweepscope.publish.viewer.evals import choose_scores, evals_figure
from sweepscope.publish.viewer.history import choose_history, trend_figure
from sweepscope.publish.viewer.plot import captions, figure, table
from sweepscope.publish.viewer.run_facts import success_table
from sweepscope.publish.viewer.scene import choose_runs, choose_scene
from sweepscope.publish.viewer.subjects import ChartKey
from sweepscope.records.model import JobCount
from sweepscope.review.slo import parse_objectives
from tests.app.archives import add_run, agentic_row, choices_at, plot_at
from tests.rows import fixed_row, sweep


def line_names(plot):
    return [line.name for line in plot.lines]


def test_an_inferencex_link_works_and_its_other_parameters_are_ignored(archive):
    query = "g_model=DeepSeek-R1-0528&i_seq=1k/1k&i_prec=nvfp4&i_metric=y_costh&i_xmode=ttft&i_xmetric=p99_ttft"
    plot, choices = plot_at(archive, f"{query}&i_scale=log&i_optimal=0&i_pctl=p75&i_rulers=1&i_hc=1&UNOFFICIALRUNS=")
    assert (line_names(plot), plot.x.key, plot.y.key) == (["b200 trt fp4"], "p99_ttft", "cost_own")
    assert (plot.log, plot.frontier_only, choices.notes) == (True, False, [])


def test_a_run_opens_on_its_own_subject_and_an_unknown_id_spoils_nothing(archive):
    plot, choices = plot_at(archive, "unofficialruns=../nope,other-model")
    assert [(line.curve.model, line.curve.scenario) for line in plot.lines] == [("gptoss120b", "8k/1k")]
    assert "UNOFFICIAL other-model" in figure(plot)["data"][0]["name"]
    (note,) = choices.notes
    assert "../nope" in note
    assert "sweepscope import" in note


def test_a_shared_display_name_shows_every_release_and_a_key_only_its_own(archive):
    assert line_names(plot_at(archive, "g_model=GLM-5")[0]) == ["h200 vllm fp8 (glm5)", "h200 vllm fp8 (glm5.1)"]
    assert line_names(plot_at(archive, "g_model=glm5")[0]) == ["h200 vllm fp8"]


@pytest.mark.parametrize("start", ["", "i_prec=fp8", "i_fw=vllm&gpus=4", "g_rundate=2026-01-10", "unofficialRun=slow"])
def test_every_option_on_offer_leads_to_a_chart(archive, start):
    _, choices = plot_at(archive, start)
    for parameter, control in choices.controls.items():
        for option in control.options:
            plot, then = plot_at(archive, choices.after(parameter, [option]).query)
            assert plot.shown, (parameter, option)
            assert option in then.controls[parameter].chosen


@pytest.mark.parametrize(
    "query",
    ["g_model=x", "i_seq=9k/9k", "i_prec=fp4&hardware=h200", "gpus=-1", "i_metric=y_x", "i_mstat=p1", "g_rundate=soon"],
)
def test_a_choice_without_data_is_explained(archive, query):
    plot, choices = plot_at(archive, query)
    (note,) = choices.notes
    assert query.rpartition("=")[2] in note
    assert plot.shown


def test_a_date_shows_what_was_official_then_and_never_anything_later(archive):
    assert {line.series.run for line in plot_at(archive, "g_rundate=2026-02-09")[0].lines} == {"january"}
    plot, choices = plot_at(archive, "g_rundate=2025-01-01")
    assert (plot, choices.notes) == (None, ["Nothing was official yet on 2025-01-01."])


def test_a_promoted_run_is_drawn_over_what_it_replaced(archive):
    plot, _ = plot_at(archive, "unofficialRun=february&hardware=h200,b300")
    assert [(line.curve.hardware, line.series.run) for line in plot.lines if not line.overlaid] == [("h200", "january")]
    assert figure(plot)["layout"]["annotations"] == []


def test_any_run_can_stand_in_for_the_official_curves(archive):
    plot, _ = plot_at(archive, "unofficialRun=february&against=slow&hardware=h200")
    assert line_names(plot) == ["UNOFFICIAL slow · h200 vllm fp8", "run february · h200 vllm fp8"]


@pytest.mark.parametrize("query", ["", "i_optimal=0&i_label=1", "gpus=4", "i_xmode=e2e&i_metric=y_jOutput&i_log=1"])
def test_the_table_holds_exactly_the_points_of_the_chart(archive, query):
    plot, _ = plot_at(archive, f"unofficialRun=slow&{query}")
    drawn = [(trace.name, *xy) for trace in go.Figure(figure(plot)).data for xy in zip(trace.x, trace.y, strict=True)]
    headings, rows = table(plot)
    x, y = headings.index(plot.x.title), headings.index(plot.y.title)
    assert sorted(drawn) == sorted((row[0], row[x], row[y]) for row in rows)


def test_points_that_are_not_drawn_are_accounted_for(archive):
    said = " ".join(captions(plot_at(archive, "i_metric=y_costr")[0]))
    for words in ("on one of the axes: 6", "figure: homebrew", "SemiAnalysis", "2026-07"):
        assert words in said
    plot, _ = plot_at(archive, "unofficialRun=agentic")
    assert plot.x.key == "p90_intvty"
    assert "never drawn: 1" in " ".join(captions(plot))
    assert figure(plot)["data"][0]["marker"]["symbol"].count(styles.DEGRADED_SYMBOL) == 1


def test_own_prices_are_used_and_a_lone_unofficial_point_is_drawn(tmp_path):
    archive = Archive(tmp_path)
    add_run(archive, "only", [fixed_row(hw="homebrew", tput_per_gpu=1000.0)])
    (tmp_path / "hardware.toml").write_text("[hardware]\nhomebrew = { own = 3.6 }")
    assert figure(plot_at(archive, "i_metric=y_costh")[0])["data"][0]["y"] == [pytest.approx(1.0)]


def test_a_view_opens_only_its_own_runs_and_a_damaged_overlay_is_named(tmp_path):
    archive = Archive(tmp_path)
    for run_id, day in (("old", "2026-01-01"), ("new", "2026-01-02"), ("trial", None)):
        add_run(archive, run_id, sweep(image=run_id), day)
    for run_id in ("old", "trial"):
        (archive.folder(run_id, 1) / "points.jsonl").write_text("{")
    plot, choices = plot_at(archive, "unofficialRun=trial")
    assert [line.series.run for line in plot.lines] == ["new"]
    assert "damaged" in choices.notes[0]


def test_no_filter_or_overlay_changes_how_a_curve_looks(archive):
    looks = {line.name: line.style for line in plot_at(archive, "")[0].lines}
    assert len({style["marker"]["symbol"] for style in looks.values()}) == len(looks)
    for query in ("i_prec=fp4", "g_rundate=2026-01-10", "unofficialRun=slow"):
        assert all(line.style == looks[line.name] for line in plot_at(archive, query)[0].lines if not line.overlaid)


def test_colours_stand_out_on_both_themes():
    def luminance(colour):
        red, green, blue = (((part / 255 + 0.055) / 1.055) ** 2.4 for part in bytes.fromhex(colour[1:]))
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    for colour in map(styles.colour, [*styles.HARDWARE_COLOURS, *"abcdefghijklmnop"]):
        assert luminance("#ffffff") / luminance(colour) >= 3
        assert luminance(colour) / luminance("#15171c") >= 3
    gpus = [colour for name, colour in styles.HARDWARE_COLOURS.items() if name != "cpu"]
    assert all(one != other for one, other in combinations(gpus, 2))


def test_a_run_in_which_everything_failed_opens_on_what_it_tried(tmp_path):
    archive = Archive(tmp_path)
    add_run(archive, "base", [*sweep(), *sweep(hw="b200"), agentic_row(4)], "2026-01-01")
    add_run(archive, "dead", [agentic_row(4, num_requests_successful=0)])
    plot, choices = plot_at(archive, "unofficialRun=dead")
    assert [(line.series.run, line.curve.scenario) for line, _ in plot.shown] == [("base", "agentic")]
    assert choices.notes == ["Run dead has nothing to draw for these choices."]


def test_history_shows_each_publication(archive):
    history = choose_history(archive, choices_at(""))
    assert line_names(history.compared) == ["2026-02-10 · february", "2026-01-10 · january"]
    before, after = go.Figure(trend_figure(history.every)).data[0].y
    assert after / before == pytest.approx(0.9 / 0.8)


@pytest.mark.parametrize(("date", "h200"), [("", 0.97), ("2026-01-31", 0.95)])
def test_evals_have_error_bars_a_pass_mark_and_the_overlay(archive, date, h200):
    choices = choices_at(f"unofficialRun=slow&g_rundate={date}")
    chart = go.Figure(evals_figure(choose_scores(archive, choices, choose_runs(archive, choices))))
    assert [(trace.x, trace.error_x.array) for trace in chart.data] == [((s,), (0.006,)) for s in (0.96, h200, 0.5)]
    assert [shape.x0 for shape in chart.layout.shapes] == [0.91]


def test_the_change_plot_has_each_matched_point_and_the_band(archive):
    review = review_runs(archive, ["slow"])
    chart = go.Figure(change_figure(review, ChartKey("dsr1", "1k/1k"), archive.ledger()))
    assert chart.data[0].y == pytest.approx([0.9 / 1.1 - 1] * 4)
    assert chart.layout.shapes[0].y1 == review.curves[0].bands.throughput


def test_the_slo_picker_agrees_with_the_command(archive, ask):
    slo, choices = "intvty>=50,p99_ttft<2s", choices_at("")
    ranking = choose_ranking(choices, choose_scene(archive, choices).lines, parse_objectives([slo]), archive.hardware())
    filters = ("--official", "--model", "dsr1", "--scenario", "1k/1k", "--archive", archive.root)
    listed = [(point["hardware"], point["concurrency"]) for point in ask("points", "--slo", slo, *filters)]
    assert [(point.curve.hardware, point.concurrency) for _, point in ranking.meeting] == listed
    assert ranking.answer.startswith(f"Cheapest: {listed[0][0]}")


def test_success_rates_weigh_jobs_not_days():
    counts = [JobCount("h200", 1, 1), JobCount("h200", 0, 9), JobCount("idle", 0, 0)]
    assert success_table(counts).rows == [["h200", "10.0%", "1", "10", "-"]]
