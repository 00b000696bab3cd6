"""The site and the report in a real browser."""

import csv
import io
import re
import shutil
from functools import partial
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from benchmarks.app_driving import running_app
from sweepscope.publish.site.folder import publish
from sweepscope.publish.site.pages import write_site
from sweepscope.publish.text.tables import csv_text
from sweepscope.publish.viewer.evals import choose_scores, evals_figure
from sweepscope.publish.viewer.history import choose_history
from sweepscope.publish.viewer.plot import captions, figure, table
from sweepscope.publish.viewer.scene import choose_runs
from tests.app.archives import HOSTILE, choices_at, plot_at
from tests.browser import downloaded, names, open_static, serving, settled, traces

QUERIES = [
    "",
    "UnofficialRuns=slow,february&i_optimal=0&i_label=true&i_scale=log",
    "unofficialRun=february&hardware=h200,b300",
    "unofficialRun=other-model&g_model=deepseek-r1&i_seq=8192/1024",
    "unofficialRun=agentic&i_pctl=p99&i_xmode=e2e",
    "unofficialRun=hostile&i_label=1",
    "unofficialRun=slow&g_rundate=2026-01-31&gpus=4,24",
    "g_model=GLM-5&i_metric=y_tokensPerDollarR",
    "i_metric=y_costhOutput&i_xmetric=p99_ttft&i_optimal=0",
    "i_metric=output_energy_deployment&i_disagg=1&i_spec=stp",
    "i_prec=fp4&hardware=h200&i_active=b200_trt,constructor&i_fw=trtllm",
    "g_model=__proto__&i_seq=x&i_metric=toString&i_xmode=x&i_mstat=x&g_rundate=2026-02-30&i_log=valueOf",
]
_CONTROLS = """() => Object.fromEntries([...document.querySelectorAll('.control select, .control details')].map(
  (one) => [one.id, [...one.querySelectorAll('option, label')].map((option) => option.textContent)]))"""


@pytest.fixture(scope="module")
def site(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("www") / "team" / "bench"
    publish(folder, partial(write_site, archive))
    return folder


def revisit(page, query):
    """As the back button would, without loading Plotly again."""
    page.evaluate("query => { history.pushState(null, '', `?${query}`); dispatchEvent(new Event('popstate')) }", query)
    settled(page)


def assert_draws(page, expected):
    drawn = page.evaluate("document.getElementById('chart').data")
    assert len(drawn) == len(expected["data"])
    for found, wanted in zip(drawn, expected["data"], strict=True):
        assert found == wanted | {"x": pytest.approx(wanted["x"]), "y": pytest.approx(wanted["y"])}


def csv_cells(text):
    cells = (cell for row in csv.reader(io.StringIO(text)) for cell in row)
    return [float(cell) if re.fullmatch(r"\d+(\.\d+)?(e-?\d+)?", cell) else cell for cell in cells]


def test_the_script_selects_what_python_selects(page, site, archive):
    open_static(page, (site / "inference/index.html").as_uri())
    for query in QUERIES:
        revisit(page, query)
        plot, choices = plot_at(archive, query)
        assert_draws(page, figure(plot))
        said = page.locator("#notes p, #captions p").all_inner_texts()
        assert said == [*choices.notes, *captions(plot)], query
        offered = {key: list(one.options.values()) for key, one in choices.controls.items() if one.kind != "flag"}
        offered.pop("against", None)
        assert page.evaluate(_CONTROLS) == offered, query
    for query in QUERIES[1], QUERIES[5]:
        revisit(page, query)
        expected = csv_text(*table(plot_at(archive, query)[0]))
        assert csv_cells(downloaded(page, "Download CSV").decode()) == pytest.approx(csv_cells(expected))


def test_history_and_evals_match_too(page, site, archive):
    open_static(page, (site / "history/index.html").as_uri())
    for query in ("", "i_dates=2026-01-10&i_xmode=ttft", "g_model=GLM-5&curve=h200 vllm fp8 (glm5.1)"):
        revisit(page, query)
        assert_draws(page, figure(choose_history(archive, choices_at(query)).compared))
    open_static(page, (site / "evaluation/index.html").as_uri())
    for query in ("", "unofficialRun=slow&e_rundate=2026-01-31&hardware=h200", "unofficialRun=slow&against=january"):
        revisit(page, query)
        choices = choices_at(query)
        assert_draws(page, evals_figure(choose_scores(archive, choices, choose_runs(archive, choices))))


def test_the_running_app_shows_the_same_points(page, site, archive):
    with running_app(archive.root) as (app, _):
        for query in (QUERIES[1], "unofficialRun=slow&against=january&i_xmode=ttft&gpus=8"):
            page.goto(f"{app}/inference?{query}")
            in_app = traces(page)
            open_static(page, f"{(site / 'inference/index.html').as_uri()}?{query}")
            assert traces(page) == in_app


@pytest.mark.parametrize("way", ["from disk", "over HTTP under a sub-path"])
def test_a_reviewer_follows_the_comments_link(page, site, archive, cli, way):
    with serving(site.parents[1]) as host:
        comment = cli("comment", "slow", "--site-url", f"{host}/team/bench", "--archive", archive.root).stdout
        link = re.search(r"\[Open run slow\]\(<?([^>)]+)", comment)[1]
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        open_static(page, link.replace(f"{host}/team/bench", site.as_uri()) if way == "from disk" else link)
        assert {"UNOFFICIAL slow · h200 vllm fp8", "b200 trt fp4"} < names(traces(page))
        assert sum("/data/" in address for address in requests) == 2  # the run, and its model's official curves
        expect(page.locator("#verdicts")).to_contain_text(re.compile("Worse.*Lost coverage.*Audit", re.DOTALL))
        expect(page.locator("#details")).to_contain_text("-18.2%")
        assert page.locator(".modebar-btn[data-title*=Share], .modebar a[href]").count() == 0

        page.locator("#hardware summary").focus()
        for key in ("Enter", "Tab", "Space"):
            page.keyboard.press(key)
        narrowed = traces(page, lambda found: names(found) == {"b200 trt fp4"})
        expect(page.get_by_role("checkbox", name="b200", exact=True)).to_be_focused()
        page.reload()
        assert traces(page) == narrowed
        assert downloaded(page, "Download PNG").startswith(b"\x89PNG")

        for name, words in (("Evals", "Scores on the chart"), ("History", "over time"), ("Runs", "Smaller batches")):
            page.get_by_role("link", name=name, exact=True).click()
            expect(page.locator("main")).to_contain_text(words)
        page.get_by_role("link", name="Inference").click()
        assert traces(page, lambda found: "b200 trt fp4" in names(found)) == narrowed


def test_users_text_stays_text(page, site, archive, cli, tmp_path):
    cli("report", "hostile", "--output", tmp_path / "report.html", "--archive", archive.root)
    for file in (site / "index.html", tmp_path / "report.html"):
        open_static(page, f"{file.as_uri()}?unofficialRun=hostile,../{quote(HOSTILE)}&i_seq={quote(HOSTILE)}")
        for place in ("#notes", "#verdicts", "#title", ".legendtext", "#details", "#table"):
            expect(page.locator(place)).to_contain_text(HOSTILE, ignore_case=True)
        assert page.locator("img, a[href^=javascript]").count() == 0
    assert f"'={HOSTILE}" in downloaded(page, "Download CSV").decode()


@pytest.mark.parametrize("against", ["", "january"])
def test_a_report_is_the_same_review_in_one_file(page, archive, cli, tmp_path, against):
    cli(
        "report",
        "slow",
        "-o",
        tmp_path / "r.html",
        "--archive",
        archive.root,
        *(["--against", against] * bool(against)),
    )
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    open_static(page, (tmp_path / "r.html").as_uri())
    assert_draws(page, figure(plot_at(archive, f"unofficialRun=slow&against={against}")[0]))
    expect(page.locator("#verdicts h2")).to_contain_text(against or "official curves")
    assert len(requests) == 1


def test_no_page_is_wider_than_a_phone(page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    for name in ("inference", "evaluation", "history", "runs"):
        open_static(page, f"{(site / name / 'index.html').as_uri()}?unofficialRun=hostile,slow")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name


def test_an_empty_archive_and_missing_data_are_explained(page, site, cli, tmp_path):
    (tmp_path / "archive").mkdir()
    cli("site", tmp_path / "empty")
    for name in ("inference", "evaluation", "history", "runs"):
        open_static(page, (tmp_path / "empty" / name / "index.html").as_uri())
        expect(page.locator("#notes")).to_contain_text("sweepscope ")
    shutil.copytree(site, tmp_path / "stale")
    for chunk in (tmp_path / "stale/data").iterdir():
        chunk.write_text("")
    open_static(page, (tmp_path / "stale/index.html").as_uri())
    expect(page.locator("#notes")).to_contain_text("reload the page")
