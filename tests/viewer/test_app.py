"""What Streamlit adds to the viewer, in a real browser. Starting the app is slow, so each test goes a long way."""

import json
import re
import shutil
import socket
import tomllib
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from benchmarks.app_driving import running_app
from sweepscope.archive.store import Archive
from sweepscope.remote.inferencex import API_URL_VARIABLE
from tests.browser import figure, names, open_page, settled, traces
from tests.rows import aiperf_summary, api_row, sweep
from tests.stand_in import REPOSITORY, refusal, stand_in
from tests.support import ROOT
from tests.viewer.archives import add_run, import_real_results, sweepscope


@pytest.fixture(scope="module")
def _one_app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app") / "archive"
    with running_app(folder) as running:
        yield SimpleNamespace(address=running.address, archive=folder)


@pytest.fixture
def app(_one_app):
    """Shows a folder that the test fills."""
    shutil.rmtree(_one_app.archive, ignore_errors=True)
    return _one_app


def drop(page, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": json.dumps(content).encode()}
    page.locator("input[type=file]").set_input_files(file)


def fill(page, name, text):
    page.get_by_role("textbox", name=name).fill(text)
    page.keyboard.press("Enter")


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def whole_figure(page):
    """Gives the figure without what follows the host's theme and width."""
    found = figure(page)
    labels = [annotation["text"] for annotation in found["layout"].pop("annotations")]
    return (
        found["data"],
        labels,
        {key: part for key, part in found["layout"].items() if key not in ("template", "width", "height")},
    )


def test_streamlit_is_kept_local_and_quiet():
    config = tomllib.loads((ROOT / "app/.streamlit/config.toml").read_text())
    assert (config["server"]["address"], config["server"]["showEmailPrompt"]) == ("127.0.0.1", False)
    assert config["browser"]["gatherUsageStats"] is False


def test_real_curves_are_few_and_the_same_in_app_and_site(shared, page, app, tmp_path):
    archive, link = Archive(app.archive), "unofficialRun=33075858940"
    import_real_results(shared / "data/results", archive)
    sweepscope(archive, "site", tmp_path / "site")
    figures = []
    for address in (f"{app.address}/inference", (tmp_path / "site/index.html").as_uri()):
        open_page(page, f"{address}?{link}")
        assert 2 <= len(traces(page)) <= 6
        for part in (".ss-verdict", "#chart"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        figures.append(whole_figure(page))
        page.locator("#unofficialRun summary").click()
        page.get_by_role("checkbox", name="33075858940").click()
        assert len(traces(page, lambda found: "b200" in names(found))) <= 12
        figures.append(whole_figure(page))
    assert figures[:2] == figures[2:]


def test_the_url_holds_the_view_and_dropped_files_go_along(page, app, archive):
    shutil.copytree(archive.root, app.archive)
    before = sorted(app.archive.rglob("*"))
    open_page(page, f"{app.address}/?unofficialRun=slow")
    alone = traces(page)
    page.get_by_label("All curves").click()
    expect(page).to_have_url(re.compile("all_curves=1"))
    among = traces(page, lambda found: len(found) > 2)
    page.go_back()
    traces(page, lambda found: found == alone)
    page.go_forward()
    traces(page, lambda found: found == among)
    for name, words in (("Evals", "Scores on"), ("History", "over time"), ("Runs", "Smaller batches")):
        go(page, name)
        expect(page.locator("#content")).to_contain_text(words)
    expect(page).to_have_url(re.compile(r"/runs\?.*all_curves=1"))

    drop(page, "rows.json", sweep(framework="sglang", infmax_model_prefix=None, model="acme/Tiny-1B", isl=64, osl=32))
    expect(page.get_by_role("heading", name="Run dropped files")).to_be_visible()
    go(page, "Chart and verdict")
    expect(page).to_have_url(re.compile(r"/inference$"))
    stated = "UNOFFICIAL dropped files · h200 sglang fp8"
    traces(page, lambda found: names(found) == {stated})

    drop(page, "profile_export_aiperf.json", aiperf_summary())
    expect(page.get_by_text(re.compile("Only 1 file will take.*profile_export_aiperf.json"))).to_be_visible()
    for key, value in {"hardware": "h100", "framework": "vllm", "precision": "bf16", "gpus": "2"}.items():
        fill(page, re.compile(f"^{key}$"), value)
    traces(page, lambda found: names(found) == {stated, "UNOFFICIAL dropped files · h100 vllm bf16"})
    fill(page, "Other facts", "framework=trt precision=fp4")
    traces(page, lambda found: all(name.endswith(" trt fp4") for name in names(found)))
    go(page, "SLO picker")
    expect(page.get_by_text("Cheapest: UNOFFICIAL dropped files")).to_be_visible()

    drop(page, "profile_export_aiperf.json", aiperf_summary(conc=8))
    expect(page.locator(".ss-problem")).to_contain_text("Several dropped files are named profile_export_aiperf.json")
    assert sorted(app.archive.rglob("*")) == before


def test_a_clones_sample_shows_its_loss_and_is_never_fetched_into(page, monkeypatch, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    sample = Archive(tmp_path / "data")
    before, command = sample.run_ids(), ("streamlit", "run", str(ROOT / "app/main.py"), "--server.headless=true")
    with stand_in(monkeypatch) as server, running_app(command=(*command, "--server.port"), folder=tmp_path) as app:
        server.published = {
            "dsr1": [api_row(conc) for conc in (4, 8)],
            "gptoss120b": [api_row(model="gptoss120b", metrics={})],
        }
        server.fail("/evaluations", refusal(404, "Not Found"), times=9)
        open_page(page, f"{app.address}/inference?unofficialRun=cpu-no-batching")
        assert len(traces(page)) == 2
        expect(page.locator("#chart .annotation").get_by_text("worse")).to_be_visible()
        expect(page.get_by_text(sample.settings().notice)).to_be_visible()
        page.locator("#unofficialRun summary").click()
        page.get_by_role("checkbox", name="cpu-no-batching").click()
        settled(page)
        assert server.requests == []

        page.get_by_role("button", name="Fetch the official GPU curves").click()
        traces(page, lambda found: names(found) == {"h200 vllm fp8"})
        expect(page.locator(".ss-under-chart")).to_contain_text("Data: InferenceX")
        expect(page.get_by_text(sample.settings().notice)).to_have_count(0)
        go(page, "SLO picker")
        expect(page.locator(".ss-answer")).to_be_visible()
        expect(page.locator(".ss-problem")).to_contain_text("Not fetched: gptoss120b")
        expect(page.locator(".ss-note").first).to_contain_text(re.compile("skipped.*evaluations"))
        expect(page.get_by_role("button", name="Fetch again")).to_be_visible()
    assert sample.run_ids() == before


def test_fetches_can_be_cancelled_and_go_only_to_the_operators_repository(page, monkeypatch, tmp_path):
    with stand_in(monkeypatch) as server, socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(API_URL_VARIABLE, f"http://127.0.0.1:{silent.getsockname()[1]}")
        server.add_run(7).upload("results_bmk", {"agg_bmk.json": sweep(speed=1.2)})
        with running_app(tmp_path) as app:
            open_page(page, f"{app.address}/inference")
            expect(page.get_by_text("holds no benchmark points")).to_contain_text("sweepscope import PATH")
            page.get_by_role("button", name="Fetch the official GPU curves").click()
            page.get_by_role("button", name="Cancel").click()
            expect(page.locator(".ss-problem")).to_contain_text("cancelled")
            page.get_by_role("button", name="Dismiss").click()
            expect(page.locator(".ss-problem")).to_have_count(0)

            add_run(Archive(tmp_path), "base", sweep(), "2026-01-01")
            (tmp_path / "settings.toml").write_text(f'github_repository = "{REPOSITORY}"')
            page.goto(f"{app.address}/inference?unofficialRun=7,8,other/repo&repo=other/repo")
            traces(page, lambda found: "UNOFFICIAL 7 · h200 vllm fp8" in names(found))
            go(page, "Runs")
            expect(page.get_by_role("heading", name="Run 7")).to_be_visible()
            expect(page.get_by_text("Run 8 could not be fetched")).to_be_visible()
            assert (len(server.seen("/runs/8")), server.seen("other")) == (1, [])

            (tmp_path / "ledger.jsonl").write_text("{}\n")
            go(page, "Inference")
            expect(page.locator(".ss-problem")).to_contain_text("ledger.jsonl")
