"""What a URL shows, in a real browser. The app and the site both run this one script."""

import json
import re
from pathlib import Path
from urllib.parse import quote

import plotly.graph_objects as go
import pytest
from playwright.sync_api import expect

from sweepscope.archive.store import Archive
from sweepscope.catalog.hardware import shipped_hardware
from sweepscope.publish.viewer.bundle import viewer_script
from sweepscope.publish.viewer.run_facts import success_table
from sweepscope.publish.viewer.subjects import model_label
from sweepscope.records.metrics import TABLE
from sweepscope.records.model import JobCount
from tests.browser import csv_rows, downloaded, figure, names, places, settled, traces
from tests.rows import eval_row, fixed_row, sweep
from tests.viewer.archives import HOSTILE, add_requests, add_run, agentic_row, comment_query, sweepscope

DSR1 = "g_model=dsr1&i_seq=1k/1k"
SLOW, FEBRUARY = "UNOFFICIAL slow · h200 vllm fp8", "baseline february, 2026-02-10 · h200 vllm fp8"


@pytest.fixture
def own(tmp_path):
    return Archive(tmp_path / "archive")


def drawn(view):
    return [trace["name"] for trace in view["figure"]["data"]]


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.6g}"))


# The figures


def test_each_chart_is_the_recorded_figure(viewer, own, tmp_path):
    def rows(*throughputs, **changes):
        loads = zip((4, 8, 16), (100.0, 80.0, 20.0), throughputs, strict=True)
        return [fixed_row(c, median_tpot=1 / x, median_intvty=x, tput_per_gpu=y, **changes) for c, x, y in loads]

    add_run(own, "first", rows(150.0, 300.0, 800.0), "2026-01-01")
    add_run(own, "base", rows(200.0, 400.0, 1000.0) + rows(50.0, 90.0, 80.0, hw="b200"), "2026-02-01", [eval_row(0.95)])
    add_run(own, "trial", rows(100.0, 200.0, 500.0), evals=[eval_row(0.5)])
    viewer.use(own)
    views = {
        "inference": "unofficialRun=trial&all_curves=1&i_log=1",
        "history": "i_label=1&i_xmode=ttft&i_metric=y_costh",
        "evaluation": "unofficialRun=trial",
        "slo": "slo=intvty>=50",
    }
    found = rounded({f"{page}?{query}": viewer.compose(query, page)["figure"] for page, query in views.items()})
    for whole in found.values():
        go.Figure(whole)  # refuses what Plotly does not know
    # A line for each trace, label, shape and part of a layout.
    text = re.sub(r"\n {4,}(?=[^{ ])|\n {5,}", " ", json.dumps(found, indent=1, ensure_ascii=False))
    (tmp_path / "figures.json").write_text(f"{text}\n", "utf-8")
    recorded = json.loads(Path(__file__).with_name("figures.json").read_text("utf-8"))
    assert found == recorded, f"if the change is meant, copy {tmp_path / 'figures.json'} beside this test"


def test_a_runs_link_shows_it_over_its_baseline_alone_with_every_point_tied(viewer):
    view = viewer.compose("unofficialRun=slow")
    (baseline, run), layout = view["figure"]["data"], view["figure"]["layout"]
    assert (baseline["name"], run["name"], len(places(baseline)), len(places(run))) == (FEBRUARY, SLOW, 12, 4)
    ties = [shape for shape in layout["shapes"] if shape["name"] == SLOW and "dash" not in shape["line"]]
    assert ties[0]["path"].count("M") == 4
    assert layout["yaxis"]["range"][1] < 1.1 * max(y for _, y in places(baseline))
    stamp, *labels = [annotation["text"] for annotation in layout["annotations"]][:3]
    assert stamp == "UNOFFICIAL: slow"
    assert labels == ["This run<br>worse, throughput -18.2%", "Baseline<br>february, 2026-02-10"]

    others = viewer.compose("unofficialRun=slow&all_curves=1")["figure"]["data"][:-2]
    assert len(others) == 5
    assert all(trace["opacity"] < 0.5 for trace in others)


def test_faint_curves_have_dominated_points_only_on_request(viewer, own):
    add_run(own, "base", [*sweep(), *sweep(tp=4, speed=0.3)], "2026-01-01")
    add_run(own, "trial", sweep(hw="b200"))
    viewer.use(own)
    views = [viewer.compose(f"unofficialRun=trial&all_curves=1&i_optimal={value}") for value in ("", "0")]
    usual, asked = (len(places(view["figure"]["data"][0])) for view in views)
    assert usual < asked == 12


def test_points_that_moved_far_get_an_arrow_with_their_load_and_change(viewer, own):
    add_run(own, "base", [fixed_row(4, tput_per_gpu=100.0), fixed_row(64, tput_per_gpu=1000.0)], "2026-01-01")
    add_run(own, "trial", [fixed_row(4, tput_per_gpu=99.0), fixed_row(64, tput_per_gpu=200.0)])
    viewer.use(own)
    annotations = viewer.compose("unofficialRun=trial")["figure"]["layout"]["annotations"]
    assert [(one["ay"], one["y"]) for one in annotations if "ayref" in one] == [(1000, 200)]
    assert "-80.0% at concurrency 64" in [one["text"] for one in annotations]


def test_a_line_is_lifted_with_its_baseline_and_a_click_shows_the_two_alone(viewer, own):
    add_run(own, "base", [*sweep(), *sweep(framework="trt", speed=2)], "2026-01-01")
    add_run(own, "trial", [*sweep(speed=1.2), *sweep(framework="trt", speed=1.5)])
    viewer.use(own)
    page = viewer.show("unofficialRun=trial")
    markers = {trace["name"]: trace["marker"]["color"] for trace in figure(page)["data"]}
    pair = ["UNOFFICIAL trial · h200 trt fp8", "baseline base, 2026-01-01 · h200 trt fp8"]
    assert [name for name, colour in markers.items() if colour == markers[pair[0]]] == pair[::-1]
    entry = page.locator("#chart .legend .traces").filter(has_text=pair[0])
    entry.hover()
    expect(page.locator("#chart .legend .ss-lifted")).to_have_text(pair)
    entry.click()
    traces(page, lambda found: names(found) == set(pair))
    page.get_by_role("link", name="All of h200").click()
    traces(page, lambda found: len(found) == 4)


def test_a_suspect_point_is_marked_with_its_cause_and_wins_no_objective(viewer, own):
    short = agentic_row(16, speed=2, tput_per_gpu=9000.0, duration_seconds=400)
    add_run(own, "trial", [*(agentic_row(conc, duration_seconds=1800) for conc in (2, 4, 8)), short])
    viewer.use(own)
    page = viewer.show("unofficialRun=trial")
    (trace,) = figure(page)["data"]
    marked = [y for y, symbol in zip(trace["y"], trace["marker"]["symbol"], strict=True) if symbol != "circle"]
    assert (marked, trace["marker"]["symbol"][0]) == ([9000], "circle")
    listed = json.loads(sweepscope(own, "points", "--frontier", "--format=json").stdout)
    frontier = places(viewer.compose("unofficialRun=trial&i_optimal=1")["figure"]["data"][0])
    assert sorted(y for _, y in frontier) == sorted(point["metrics"]["tput_per_gpu"] for point in listed)
    assert len(frontier) == 4
    expect(page.locator("#chart").get_by_text("suspect point")).to_be_visible()
    page.get_by_role("row").filter(has_text="suspect: duration").get_by_role("link").click()
    expect(page.locator("#point-details .ss-lines")).to_contain_text(re.compile("duration: .*400 s"))
    expect(viewer.show("", "slo").locator(".ss-answer")).to_contain_text("concurrency 8")
    expect(viewer.show("slo=throughput>8000", "slo").locator(".ss-answer")).to_contain_text("suspect: duration")


def test_a_tuning_run_opens_on_a_line_for_each_variant_with_the_winner_and_the_table(viewer, own):
    add_run(own, "base", sweep(), "2026-01-01")
    add_run(own, "trial", [*sweep(speed=0.9, image="vllm:a"), *sweep(speed=1.5, image="vllm:b")])
    viewer.use(own)
    page, run = viewer.show("unofficialRun=trial"), "UNOFFICIAL trial · h200 vllm fp8"
    _, *lines = figure(page)["data"]
    assert [(one["name"], len(places(one))) for one in lines] == [(f"{run} [image={tag}]", 6) for tag in "ab"]
    assert lines[0]["line"]["color"] != lines[1]["line"]["color"]
    expect(page.get_by_label("Verdict on trial")).to_contain_text("Winner: image=b")
    printed = sweepscope(own, "variants", "trial").stdout
    rows = page.get_by_role("group", name=re.compile("^Variants.*Load")).locator("tbody tr").all_inner_texts()
    assert len(rows) == 12
    assert all(" ".join(row.split()) in " ".join(printed.split()) for row in rows)
    assert drawn(viewer.compose("unofficialRun=trial&by_variant=0"))[1:] == [run]


def test_any_metric_is_an_axis(viewer):
    layout = viewer.compose(f"{DSR1}&i_metric=p99_ttft&i_xmode=tpot")["figure"]["layout"]
    assert [layout[axis]["title"]["text"] for axis in ("xaxis", "yaxis")] == ["Median TPOT (s)", "P99 TTFT (s)"]


def test_a_run_opens_on_the_scenario_that_moved_most(viewer, own):
    add_run(own, "base", [*sweep(), *sweep(isl=8192), *sweep(osl=8192)], "2026-01-01")
    add_run(own, "trial", [*sweep(), *sweep(hw="b200"), *sweep(isl=8192, speed=0.7), *sweep(osl=8192, speed=0.9)])
    viewer.use(own)
    assert viewer.compose("unofficialRun=trial")["controls"]["i_seq"]["chosen"] == ["8k/1k"]


def test_many_curves_open_as_the_best_of_each_hardware_and_a_click_opens_one(viewer):
    page = viewer.show("")
    overview = traces(page)
    assert (
        names(overview)
        == {"b200", "h100", "h200"}
        == set(page.locator("#chart .annotation.ss-named").all_text_contents())
    )
    assert {row["Framework"] for row in csv_rows(page)} >= {"a", "e"}

    page.locator("#chart .legend .traces").first.hover()
    expect(page.locator("#chart .scatterlayer .ss-lifted")).to_have_count(1)
    expect(page.locator("#chart .scatterlayer .ss-dimmed")).to_have_count(2)
    on_the_line = """(path) => {
      const { x, y } = path.getPointAtLength(path.getTotalLength() / 4).matrixTransform(path.getScreenCTM());
      return [x, y];
    }"""
    page.mouse.move(0, 0)
    expect(page.locator("#chart .ss-dimmed")).to_have_count(0)
    page.mouse.move(*page.locator("#chart .js-line").first.evaluate(on_the_line))
    expect(page.locator("#chart .legend .ss-lifted")).to_have_text("b200")
    page.mouse.down()
    page.mouse.up()
    traces(page, lambda found: len(found) == 5)
    assert "hardware=b200" in viewer.query
    assert len({trace["line"]["color"] for trace in figure(page)["data"]}) == 5


def test_nothing_of_one_view_is_left_in_the_next(viewer):
    for query in ("unofficialRun=slow&all_curves=1", "unofficialRun=slow", ""):
        page = viewer.show(query)
        assert page.locator("#chart .shape-group path").count() == len(figure(page)["layout"]["shapes"])


def test_a_link_that_names_its_series_shows_exactly_those(viewer):
    series = ",".join(f"{kind}_{name}" for kind in ("h100", "h200", "b200") for name in "abcde")
    assert len(drawn(viewer.compose(f"i_active={series}"))) == 15
    assert drawn(viewer.compose("unofficialRun=slow&i_active=h200_vllm,b200_trt")) == ["b200 trt fp4", FEBRUARY, SLOW]


def test_labels_that_would_smear_are_left_out(viewer):
    data = viewer.compose("all_curves=1&i_label=1")["figure"]["data"]
    assert 0 < sum(bool(text) for trace in data for text in trace["text"]) < sum(len(places(one)) for one in data)


@pytest.mark.parametrize("query", ["", "i_optimal=1&i_label=1", "gpus=4", "i_xmode=e2e&i_metric=y_jOutput&i_log=1"])
def test_the_table_holds_exactly_the_points_of_the_chart(viewer, query):
    page = viewer.show(f"unofficialRun=slow&{query}")
    rows = [list(row.values()) for row in csv_rows(page)]
    on_chart = [(trace["name"], *place) for trace in traces(page) for place in places(trace)]
    assert sorted(on_chart) == sorted((row[0], float(row[1]), float(row[2])) for row in rows)


def test_frontiers_and_costs_are_those_of_the_command(viewer, archive):
    derived = [key for key, one in TABLE.items() if one.derivation]
    for y, x, gpus in [("tput_per_gpu", "p99_ttft", 4), *((key, "median_intvty", 8) for key in derived[::3])]:
        filters = ("--official", "--model", "dsr1", "--scenario", "1k/1k", "--gpus", gpus, "--frontier")
        listed = json.loads(sweepscope(archive, "points", *filters, "--x", x, "--y", y, "--format", "json").stdout)
        data = viewer.compose(f"{DSR1}&i_metric={y}&i_xmetric={x}&gpus={gpus}")["figure"]["data"]
        expected = sorted((point["metrics"][x], point["metrics"][y]) for point in listed)
        assert rounded(sorted(place for trace in data for place in places(trace))) == rounded(expected), y


def test_points_that_are_not_drawn_are_accounted_for(viewer):
    said = viewer.show(f"{DSR1}&i_metric=y_costr").inner_text(".ss-under-chart")
    for words in (
        "axes: 6 points",
        "removes 1 curve: homebrew vllm fp8",
        "figure: homebrew",
        shipped_hardware().credit,
    ):
        assert words in said
    page = viewer.show("unofficialRun=agentic")
    assert "1 failed point" in page.inner_text(".ss-under-chart")
    assert figure(page)["layout"]["xaxis"]["title"]["text"].startswith("P90 interactivity")
    assert "circle" in figure(page)["data"][0]["marker"]["symbol"]
    assert len(set(figure(page)["data"][0]["marker"]["symbol"])) == 2


def test_own_prices_are_used_and_a_lone_unofficial_point_is_drawn(viewer, own):
    add_run(own, "only", [fixed_row(hw="homebrew", tput_per_gpu=1000.0)])
    (own.root / "hardware.toml").write_text("[hardware]\nhomebrew = { own = 3.6 }")
    viewer.use(own)
    assert viewer.compose("i_metric=y_costh")["figure"]["data"][0]["y"] == [pytest.approx(1.0)]


def test_colours_stand_out_on_both_themes():
    def luminance(colour):
        red, green, blue = (((part / 255 + 0.055) / 1.055) ** 2.4 for part in bytes.fromhex(colour))
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    tables = viewer_script().partition("const HARDWARE_COLOURS")[2].partition("const SYMBOLS")[0]
    colours = re.findall(r'"#(\w{6})"', tables)
    assert len(colours) > 20
    for colour in colours:
        assert luminance("ffffff") / luminance(colour) >= 3, colour
        assert luminance(colour) / luminance("15171c") >= 3, colour


def test_a_picture_keeps_the_zoom_and_has_title_date_and_credit(viewer):
    page = viewer.show(f"{DSR1}&i_metric=y_costh")
    page.evaluate("Plotly.relayout('chart', { 'xaxis.range': [50, 90] })")
    page.evaluate(
        "() => { const real = Plotly.toImage; Plotly.toImage = (...all) => real((window.saved = all[0]), all[1]) }"
    )
    assert downloaded(page, "Download PNG").startswith(b"\x89PNG")
    layout = page.evaluate("saved.layout")
    assert (layout["xaxis"]["range"], layout["title"]["text"]) == ([50, 90], "DeepSeek-R1-0528 · 1k/1k")
    assert re.search("2026-01-10 to 2026-02-10.*SemiAnalysis", layout["title"]["subtitle"]["text"])


def test_a_click_on_a_point_opens_its_details(viewer):
    page = viewer.show("unofficialRun=slow")
    page.locator("#chart .scatterlayer .trace").last.locator(".point").first.hover(force=True)
    expect(page.locator("#chart .hovertext")).to_contain_text("Concurrency: 32")
    page.mouse.down()
    page.mouse.up()
    for words in ("TP8 at concurrency 32", "vllm/vllm-openai:v1", "rows.json", "Cost per million", "TTFT (s)"):
        expect(page.locator("#point-details")).to_contain_text(words)
    page.get_by_role("link", name="Close").click()
    expect(page.locator("#point-details")).to_have_count(0)


def test_a_points_requests_give_histograms_and_a_timeline(viewer, own):
    add_requests(own, "trial")
    viewer.use(own)
    page = viewer.show("")
    page.get_by_role("group", name="Points on the chart").get_by_role("link").click()
    settled(page)
    spread, timeline = page.locator(".ss-below .ss-chart").evaluate_all("charts => charts.map(({ data }) => data)")
    assert (min(spread[0]["x"]), max(spread[0]["x"]), sum(spread[0]["y"])) == (0.1, 3, 2 * 8)
    assert max(timeline[1]["y"]) == pytest.approx(4, abs=0.5)


# The URL


def test_an_inferencex_link_works_and_names_what_it_passes_over(viewer):
    query = "g_model=DeepSeek-R1-0528&i_seq=1k/1k&i_prec=nvfp4&i_metric=y_costh&i_xmode=ttft&i_xmetric=p99_ttft"
    view = viewer.compose(f"{query}&i_scale=log&i_optimal=no&i_pctl=p75&i_rulers=1&i_hc=1&UNOFFICIALRUNS=")
    chosen = [view["controls"][name]["chosen"][0] for name in ("i_metric", "i_mstat", "i_log", "i_optimal")]
    assert (drawn(view), chosen) == (["b200 trt fp4"], ["cost_own", "p99", "1", "0"])
    assert view["notes"] == ["Passed over in the link, as not known here: i_rulers, i_hc."]


@pytest.mark.parametrize(
    "query",
    [
        *("g_model=__proto__", "i_seq=9k/9k", "i_prec=fp4&hardware=h200", "gpus=-1", "i_metric=toString", "i_mstat=p1"),
        *("g_rundate=2026-02-30", "i_log=maybe", "against=slow", "i_xmode=e2e&i_xmetric=p99_ttft", "point=x:y"),
        *("i_log=1&i_log=0", "unofficialRun=slow&against=slow", "unofficialRun=slow&said=cut"),
        "unofficialRun=slow&against=january&g_rundate=2026-01-10",
    ],
)
def test_an_unusable_or_contradictory_parameter_is_named_and_the_rest_works(viewer, query):
    view = viewer.compose(query if "g_model" in query else f"g_model=dsr1&{query}")
    (note,) = view["notes"]
    assert query.rpartition("&")[2].partition("=")[0] in note
    assert drawn(view)


@pytest.mark.parametrize(
    ("flag", "parameter", "spellings"),
    [
        ("--model", "g_model", ["deepseek-ai/DeepSeek-R1-0528", "nvidia/DeepSeek-R1-0528-FP4-v2", "DSR1", "GLM-5"]),
        ("--model", "g_model", ["zai-org/GLM-5.1-FP8", "glm5", "zai-org/GLM-5-FP8"]),
        ("--hardware", "hardware", ["h200-nv", "NVIDIA H200", "gpu:h200sxm", "MI355", "Homebrew"]),
        ("--scenario", "i_seq", ["8k/1024", "8192/1024", "8K1K", "1024/1k"]),
        ("--framework", "i_fw", ["TRTLLM", "sgl"]),
        ("--precision", "i_prec", ["NVFP4", "fp8block"]),
        ("--speculation", "i_spec", ["stp", "off", "MTP"]),
    ],
)
def test_a_url_reads_names_as_the_command_does(viewer, archive, flag, parameter, spellings):
    for spelling in spellings:
        filters = {"--model": "dsr1", "--scenario": "1k/1k", flag: spelling}
        words = [word for pair in filters.items() for word in pair]
        listed = json.loads(sweepscope(archive, "points", "--official", *words, "--format", "json").stdout)
        values = {"g_model": "dsr1", "i_seq": "1k/1k", "i_optimal": "0", parameter: quote(spelling)}
        view = viewer.compose("&".join(map("=".join, values.items())))
        shown = sorted(y for trace in view["figure"]["data"] for _, y in places(trace))
        assert (view["notes"], shown) == ([], sorted(point["metrics"]["tput_per_gpu"] for point in listed)), spelling


@pytest.mark.parametrize("start", ["", f"{DSR1}&i_fw=vllm&gpus=4", "g_rundate=2026-01-10", "unofficialRun=slow"])
def test_every_option_on_offer_leads_to_a_chart(viewer, start):
    follow = """async (start) => {
      const failed = [];
      for (const control of (await viewer.compose("inference", start)).context.choices.controls.values()) {
        for (const option of control.options?.keys() ?? []) {
          const { context, view } = await viewer.compose("inference", String(await control.leadsTo([option])));
          const isChosen = context.choices.controls.get(control.id).chosen.includes(option);
          if (!view.chart || !isChosen) failed.push([control.id, option]);
        }
      }
      return failed;
    }"""
    assert viewer.page.evaluate(follow, start) == []


def test_an_unknown_run_spoils_nothing(viewer):
    view = viewer.compose("unofficialRun=../nope&unofficialRun=other-model")
    assert drawn(view) == ["UNOFFICIAL other-model · h200 vllm fp8"]
    (note,) = view["notes"]
    assert re.search(r"\.\./nope.*sweepscope import", note)


def test_a_void_runs_link_says_why(viewer, own, add, cli):
    add("base", sweep(), official="2026-01-01")
    add("oops", sweep(speed=2), official="2026-02-01")
    cli("archive", "void", "oops", "--reason", "wrong cable")
    viewer.use(own)
    view = viewer.compose("unofficialRun=oops")
    assert "wrong cable" in view["notes"][0]
    assert "oops" not in json.dumps(view["figure"])


def test_a_shared_display_name_shows_every_release_and_a_key_only_its_own(viewer):
    assert drawn(viewer.compose("g_model=GLM-5")) == ["h200 vllm fp8 (glm5)", "h200 vllm fp8 (glm5.1)"]
    assert drawn(viewer.compose("g_model=glm5")) == ["h200 vllm fp8"]
    assert [model_label(key) for key in ("kimik2.5", "kimik2.7-code")] == ["Kimi-K2.5", "Kimi-K2.7-code"]


def test_a_date_shows_what_was_official_then_and_never_anything_later(viewer):
    assert {row["Run"] for row in csv_rows(viewer.show(f"{DSR1}&g_rundate=2026-02-09"))} == {"january"}
    view = viewer.compose("g_rundate=2025-01-01")
    assert (view["figure"], view["notes"]) == (None, ["Nothing was official yet on 2025-01-01."])


def test_a_run_is_judged_against_the_curves_of_the_date(viewer, archive):
    page = viewer.show(comment_query(archive, "slow", "--as-of=2026-01-31"))
    assert names(traces(page)) == {SLOW, "baseline january, 2026-01-10 · h200 vllm fp8"}
    expect(page.get_by_label("Verdict on slow")).to_contain_text("curves of 2026-01-31 (run january")
    expect(page.locator("#chart")).to_contain_text("-10.0%")


def test_the_link_of_a_filtered_comment_shows_those_curves_and_its_words(viewer, own):
    add_run(own, "base", [*sweep(), *sweep(hw="b200")], "2026-01-01")
    add_run(own, "trial", [*sweep(speed=0.5), *sweep(hw="b200", speed=1.2)])
    viewer.use(own)
    page = viewer.show(comment_query(own, "trial", "--hardware=NVIDIA B200", "--aggregated"))
    assert [name.split(" · ")[1] for name in names(traces(page))] == ["b200 vllm fp8"] * 2
    expect(page.locator(".ss-verdict h2 strong")).to_have_text([re.compile("^Better"), re.compile("^Mixed")])
    expect(page.locator(".ss-note")).to_have_count(0)
    assert "![" not in sweepscope(own, "comment", "trial", "--hardware=b200", "--site-url=https://example.org").stdout


def test_a_filter_that_hides_the_run_is_named(viewer):
    view = viewer.compose("unofficialRun=slow&hardware=b200")
    assert view["notes"] == ["Run slow is hidden by the filter Hardware (hardware): b200."]
    assert drawn(view) == ["b200 trt fp4"]


def test_users_text_stays_text(viewer):
    page = viewer.show(f"unofficialRun=hostile,../{quote(HOSTILE)}&i_seq={quote(HOSTILE)}&i_label=1")
    for place in (".ss-note", ".ss-origin", ".ss-title", ".legendtext", ".ss-below h3", ".ss-table"):
        expect(page.locator(place).first).to_contain_text(HOSTILE, ignore_case=True)
    assert csv_rows(page)[0]["Image"] == f"'={HOSTILE}"
    page.locator(".ss-table a").first.click()
    expect(page.locator("#point-details")).to_contain_text(HOSTILE)
    assert page.locator("img, a[href^=javascript]").count() == 0
    expect(viewer.show("run=hostile", "runs").locator(".ss-facts")).to_contain_text(HOSTILE)
    assert page.locator("img, a[href^=javascript]").count() == 0


# Runs and verdicts


def test_a_promoted_run_is_drawn_over_what_it_replaced(viewer):
    view = viewer.compose("unofficialRun=february&hardware=h200")
    assert drawn(view) == ["baseline january, 2026-01-10 · h200 vllm fp8", "run february · h200 vllm fp8"]
    assert "UNOFFICIAL" not in json.dumps(view["figure"])


def test_an_attempt_that_nobody_promoted_is_unofficial(viewer, own, add):
    add("r1", sweep(), official="2026-01-01")
    add("r1", sweep(speed=2), "--new-attempt")
    viewer.use(own)
    page = viewer.show("unofficialRun=r1")
    assert "UNOFFICIAL r1 · h200 vllm fp8" in names(traces(page))
    assert figure(page)["layout"]["annotations"][0]["text"] == "UNOFFICIAL: r1"
    assert (csv_rows(page)[0]["Official"], page.text_content(".ss-verdict .ss-badge")) == ("false", "Unofficial")


def test_runs_are_picked_in_order_and_a_baseline_is_not_judged_against_itself(viewer):
    page = viewer.show("unofficialRun=slow")
    page.locator("#unofficialRun summary").click()
    page.get_by_role("checkbox", name="slow-again").click()
    assert "unofficialRun=slow,slow-again" in viewer.query
    expect(page.locator(".ss-verdict").first).to_contain_text("as one candidate")
    assert len({trace["line"]["color"] for trace in figure(page)["data"]}) == 3

    page.get_by_label("Compare against").select_option("slow")
    settled(page)
    expect(page.locator(".ss-verdict h2")).to_have_text([re.compile("Worse against run slow")])
    assert len(traces(page)) == 2
    assert len(csv_rows(page)) == 8

    page.get_by_role("checkbox", name="slow-again").click()
    settled(page)
    page.get_by_role("checkbox", name="other-model").click()
    assert viewer.query == "unofficialRun=other-model"
    page.locator("#unofficialRun summary").click()


@pytest.mark.parametrize("flags", [["--require-evals"], ["--commit", "abcdef1"]])
def test_a_comments_link_shows_its_audit(viewer, own, flags):
    add_run(own, "base", sweep(), "2026-01-01")
    add_run(own, "trial", sweep(speed=1.2), commit="1234567")
    viewer.use(own)
    text = viewer.show(comment_query(own, "trial", *flags)).inner_text("#content")
    assert re.search(r"quoted from its link\s+Better.*1 error", text, re.DOTALL)
    assert "no errors" not in text
    assert "quoted" not in viewer.show(comment_query(own, "trial")).inner_text("#content")


def test_a_link_cannot_hide_the_archives_own_verdict(viewer, archive):
    said = comment_query(archive, "february").partition("&said=")[2]
    page = viewer.show(f"unofficialRun=slow&said={said}")
    expect(page.get_by_label("Verdict on slow")).to_contain_text("Worse")


def test_a_link_with_the_same_headline_cannot_hide_an_audit_error(viewer, own):
    add_run(own, "sound", [agentic_row(4)])
    add_run(own, "broken", [agentic_row(4), agentic_row(8, num_requests_successful=0)])
    viewer.use(own)
    page = viewer.show(f"unofficialRun=broken&said={comment_query(own, 'sound').partition('&said=')[2]}")
    expect(page.get_by_label("Verdict on broken")).to_contain_text("1 error")


def test_a_view_opens_only_its_own_runs_and_a_damaged_overlay_is_named(viewer, own):
    for run_id, day in (("old", "2026-01-01"), ("new", "2026-01-02"), ("trial", None)):
        add_run(own, run_id, sweep(image=run_id), day)
    for run_id in ("old", "trial"):
        (own.folder(run_id, 1) / "points.jsonl").write_text("{")
    viewer.use(own)
    view = viewer.compose("unofficialRun=trial")
    (note,) = view["notes"]
    assert (drawn(view), "trial" in note, "damaged" in note) == (["h200 vllm fp8"], True, True)


def test_a_run_in_which_everything_failed_opens_on_what_it_tried(viewer, own):
    add_run(own, "base", [*sweep(), *sweep(hw="b200"), agentic_row(4)], "2026-01-01")
    add_run(own, "dead", [agentic_row(4, num_requests_successful=0)])
    viewer.use(own)
    view = viewer.compose("unofficialRun=dead")
    assert (view["controls"]["i_seq"]["chosen"], len(drawn(view))) == (["agentic"], 1)
    assert view["notes"] == ["Every point of run dead on this chart failed."]


def test_the_change_plot_has_each_matched_point_and_the_band(viewer):
    chart = viewer.show("unofficialRun=slow").locator(".ss-below .ss-chart").first
    changes, band = chart.evaluate("({ data, layout }) => [data[0].y, layout.shapes[0].y1]")
    assert (changes, band) == (pytest.approx([0.9 / 1.1 - 1] * 4), 0.022)


# The other pages


def test_the_slo_page_agrees_with_the_command(viewer, archive):
    slo = "interactivity>=50, ttft:p99<2000ms, tput_per_mw>1e+03"
    page = viewer.show(f"{DSR1}&slo={quote(slo)}&demand=1e6&cost=cost_rent", "slo")
    question = ("points", "--official", "--model", "dsr1", "--scenario", "1k/1k", "--slo", slo, "--cost", "cost_rent")
    listed = json.loads(sweepscope(archive, *question, "--format", "json").stdout)
    ranked = [(row["Series"].split()[0], int(row["Concurrency"])) for row in csv_rows(page)]
    assert ranked == [(point["hardware"], point["concurrency"]) for point in listed]

    best = json.loads(sweepscope(archive, *question, "--best-by=hardware", "--demand=1e6", "--format=json").stdout)
    rows = page.get_by_role("group", name="The best of each hardware").locator("tbody tr").all_inner_texts()
    shown = [[float(cell.replace(",", "")) for cell in row.split("\t")[2:7]] for row in rows]
    for cells, point in zip(shown, best, strict=True):
        figures = [point["cost_ratio"], point["metrics"]["tput_per_gpu"], point["throughput_ratio"]]
        assert cells[:3] == pytest.approx(figures, rel=0.005)
        assert cells[3:] == [point["gpus_needed"], point["replicas"]]
    assert re.match(
        f"Cheapest: {best[0]['hardware']}.*takes {best[0]['gpus_needed']:,} GPUs", page.inner_text(".ss-answer")
    )


def test_hardware_that_meets_no_objective_is_named(viewer):
    said = viewer.show(f"{DSR1}&slo=p99_ttft<1000s", "slo").inner_text(".ss-under-chart")
    assert "No deployment qualifies on homebrew." in said


def test_editing_a_field_keeps_every_other_objective_as_typed(viewer):
    others = "p99_ttft<2s,p90_e2el<30 furlongs,tput_per_mw>1000000"
    page = viewer.show(f"{DSR1}&slo={quote(f'median_intvty>=50, {others}')}", "slo")
    page.get_by_label("Median interactivity at least").fill("60")
    page.keyboard.press("Enter")
    expect(page.get_by_label("All objectives")).to_have_value(f"{others},median_intvty>=60")
    expect(page.locator(".ss-problem")).to_contain_text("'p90_e2el<30 furlongs' is not an objective")
    assert page.locator(".ss-answer").count() == 0


def test_a_replaced_point_is_not_recommended(viewer, own):
    add_run(own, "old", sweep(speed=2), "2026-01-01")
    add_run(own, "new", sweep(), "2026-02-01")
    viewer.use(own)
    expect(
        viewer.show("unofficialRun=old&slo=intvty>=150", "slo").get_by_text("No measured deployment")
    ).to_be_visible()


def test_history_holds_like_against_like_and_says_what_changed(viewer, own):
    add_run(own, "other", sweep(infmax_model_prefix="glm5", model="glm5") + sweep(hw="b200"), "2026-01-01")
    gptoss = {"infmax_model_prefix": "gptoss", "model": "gptoss"}
    add_run(own, "first", sweep(**gptoss), "2026-01-01")
    add_run(own, "second", sweep((4, 8, 16), speed=1.2, image="vllm:v2", **gptoss), "2026-02-01")
    add_run(own, "trial", sweep(speed=1.5, **gptoss))
    viewer.use(own)
    page = viewer.show("unofficialRun=trial", "history")
    assert names(traces(page)) == {"2026-02-01 · second", "2026-01-01 · first", "UNOFFICIAL trial · h200 vllm fp8"}
    trend = page.locator(".ss-below .ss-chart").evaluate("({ data }) => data.map(({ y }) => y[1] / y[0])")
    assert trend == pytest.approx([1.2] * 3)
    for words in ("better", "Against first of 2026-01-01: throughput +20.0%", "3 of 6 points", "vllm:v2"):
        expect(page.get_by_label("Publications")).to_contain_text(words)
    expect(page.locator(".ss-answer")).to_have_text(re.compile(r"Last moved on 2026-02-01, in run second: .* \+20.0%"))


def test_history_lists_the_changes_of_the_command_across_models(viewer, own):
    glm = {"infmax_model_prefix": "glm5", "model": "glm5"}
    add_run(own, "first", [*sweep(), *sweep(hw="b200"), *sweep(hw="h100"), *sweep(**glm)], "2026-01-01")
    add_run(own, "long-ago", sweep(speed=0.5, hw="h100"), "2026-01-05")
    add_run(own, "second", [*sweep(speed=1.2), *sweep(hw="b200"), *sweep(speed=0.7, image="v2", **glm)], "2026-03-01")
    viewer.use(own)
    page = viewer.show("", "history")
    table = page.get_by_role("group", name="What moved since 2026-01-30")
    listed = json.loads(sweepscope(own, "changes", "--since=2026-01-30", "--format=json").stdout)
    assert [(one["model"], one["verdict"]) for one in listed] == [("glm5", "worse"), ("dsr1", "better")]
    expect(table.locator("tbody tr")).to_have_text([re.compile("glm5.*worse.*-30.0%.*v2"), re.compile("dsr1.*better")])
    table.get_by_role("link").first.click()
    expect(page.locator(".ss-answer")).to_contain_text("-30.0%")
    expect(page.locator(".ss-answer")).to_be_in_viewport()


def test_evals_lead_with_what_fails_across_models(viewer):
    page = viewer.show("", "evaluation")
    expect(page.locator(".ss-answer")).to_contain_text("Of 3 scores on 2 models: 1 below the pass mark")
    expect(page.get_by_role("group", name="Below the pass mark")).to_contain_text(re.compile("GLM-5.*0.700"))
    assert figure(page)["data"][0]["marker"]["symbol"] == ["x"]
    for date, h200 in (("", 0.97), ("2026-01-31", 0.95)):
        data = viewer.compose(f"unofficialRun=slow&e_rundate={date}", "evaluation")["figure"]["data"]
        assert [trace["x"] for trace in data] == [[0.5], [0.96], [h200]]


def test_evals_tell_a_runs_scores_from_the_official_ones(viewer):
    expect(viewer.show("unofficialRun=slow", "evaluation").locator(".ss-answer")).to_contain_text("in the run: 1 of 1")
    page = viewer.show("unofficialRun=slow-again", "evaluation")
    assert page.locator(".ss-note, .ss-verdict").all_inner_texts() == ["Run slow-again has no eval scores."]


def test_runs_are_described_and_each_leads_to_its_own_page(viewer, own):
    add_run(own, "dated", sweep(), "2026-01-01")
    add_run(own, "scores", [], evals=[eval_row()])
    viewer.use(own)
    page = viewer.show("run=scores", "runs")
    dated, undated = csv_rows(page)
    assert (dated["Scenarios"], dated["Frameworks"], dated["Images"]) == ("1k/1k", "vllm", "vllm/vllm-openai:v1")
    assert undated["Run"] == "scores"
    expect(page.get_by_role("link", name="and verdict")).to_have_attribute("href", "evaluation?unofficialRun=scores")


@pytest.mark.parametrize("name", ["inference", "evaluation", "history", "runs"])
def test_an_empty_archive_says_how_to_fill_it(viewer, own, name):
    viewer.use(own)
    expect(viewer.show("", name).locator(".ss-notice")).to_contain_text("sweepscope ")


def test_success_rates_weigh_jobs_not_days():
    counts = [JobCount("h200", 1, 1), JobCount("h200", 0, 9), JobCount("idle", 0, 0)]
    assert success_table(counts).rows == [["h200", "10.0%", "1", "10", "-"]]
