"""The app in a real browser."""

import csv
import json
import re
import tomllib
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from benchmarks.app_driving import running_app
from sweepscope.archive.store import Archive
from tests.app.archives import HOSTILE, add_run
from tests.browser import downloaded, names, traces
from tests.rows import aiperf_summary, api_row, sweep
from tests.stand_in import REPOSITORY, stand_in
from tests.support import ROOT


@pytest.fixture(scope="module")
def app(archive):
    with running_app(archive.root) as (address, _):
        yield address


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")


def drop(page, name, content):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def both_are_drawn(found, run_id):
    return {run_id in name for name in names(found)} == {True, False}


def test_the_samples_link_shows_the_run_over_the_official_curves(page):
    command = ("streamlit", "run", "app/main.py", "--server.headless=true", "--server.port")
    with running_app(command=command, folder=ROOT) as (address, _):
        page.goto(f"{address}/inference?unofficialRun=cpu-no-batching")
        assert both_are_drawn(traces(page), "cpu-no-batching")
        expect(page.get_by_text(Archive(ROOT / "data").settings().notice)).to_be_visible()
        expect(page.get_by_role("heading", name="against the official curves")).to_be_visible()


def test_a_real_runs_link_shows_it_over_the_official_sweep(page, shared, cli, tmp_path):
    results = shared / "data/results/inferencex-agg"
    cli("import", results / "official-sweep-2025-11", "--run", "november", "--official", "--date", "2025-11-20")
    cli("import", results / "unofficial-b200-2025-11", "--run", "pr-b200")
    with running_app(tmp_path / "archive") as (address, _):
        page.goto(f"{address}/inference?unofficialRun=pr-b200")
        assert both_are_drawn(traces(page), "pr-b200")


def test_streamlit_is_kept_local_and_quiet():
    config = tomllib.loads((ROOT / "app/.streamlit/config.toml").read_text())
    assert (config["server"]["address"], config["server"]["showEmailPrompt"]) == ("127.0.0.1", False)
    assert config["browser"]["gatherUsageStats"] is False


def test_the_url_holds_the_view_across_pages_reloads_and_the_back_button(page, app):
    page.goto(f"{app}/?unofficialRun=slow")
    everything = traces(page)
    expect(page.get_by_text("Lost coverage: 8 points")).to_be_visible()
    choose(page, "Hardware", "h200")
    narrowed = traces(page, lambda found: len(found) == 2)
    page.go_back()
    traces(page, lambda found: found == everything)
    page.go_forward()
    traces(page, lambda found: found == narrowed)
    page.get_by_text("Frontier only").click()
    shown = traces(page, lambda found: len(found) == 3)

    for link, words in (("Evals", "Scores on"), ("History", "over time"), ("Runs", "Smaller batches")):
        page.get_by_role("link", name=link, exact=True).click()
        expect(page.locator(".ss-title, .ss-facts").get_by_text(words)).to_be_visible()
    page.get_by_role("link", name="Inference").click()
    expect(page).to_have_url(re.compile(r"/inference\?.*hardware=h200"))
    page.reload()
    assert traces(page) == shown
    rows = list(csv.reader(downloaded(page, "Download CSV").decode().splitlines()))[1:]
    assert sorted(float(row[4]) for row in rows) == sorted(y for trace in shown for y in trace["y"])


def test_runs_can_be_compared_with_each_other_and_judged_together(page, app):
    page.goto(f"{app}/inference?unofficialRun=slow,other-model")
    expect(page.get_by_text("as one candidate")).to_be_visible()
    choose(page, "Compare against", "january")
    expect(page.get_by_label("Verdict on slow")).to_contain_text("Worse against run january")


def test_the_slo_picker_names_the_cheapest_deployment(page, app):
    page.goto(f"{app}/slo?hardware=h200&slo=p99_ttft<2s")
    expect(page.get_by_text("TP4 at concurrency 128")).to_be_visible()
    page.get_by_label("Median interactivity at least").fill("100")
    page.keyboard.press("Enter")
    expect(page.get_by_text("TP8 at concurrency 4")).to_be_visible()
    page.get_by_label("All objectives").fill("fast")
    page.keyboard.press("Enter")
    expect(page.get_by_text("'fast' is not an objective")).to_be_visible()


def test_dropped_files_are_drawn_once_described_and_never_archived(page, app, archive):
    before = sorted(archive.root.rglob("*"))
    page.goto(app)
    traces(page)
    drop(page, "cut.json", b'[{"hw": "h2')
    expect(page.get_by_text("skipped cut.json")).to_be_visible()
    drop(page, "profile_export_aiperf.json", json.dumps(aiperf_summary()).encode())
    for key, value in {"hardware": "h100", "framework": "vllm", "precision": "bf16", "gpus": "2"}.items():
        page.get_by_role("textbox", name=key, exact=True).fill(value)
        page.keyboard.press("Enter")
    traces(page, lambda found: names(found) == {"UNOFFICIAL dropped files · h100 vllm bf16"})
    page.get_by_role("link", name="SLO picker").click()
    expect(page.get_by_text("Cheapest: UNOFFICIAL dropped files")).to_be_visible()
    assert sorted(archive.root.rglob("*")) == before


def test_users_text_stays_text(page, app):
    page.goto(f"{app}/inference?unofficialRun=hostile&i_seq={quote(HOSTILE)}")
    traces(page)
    for place in (".ss-note", ".ss-origin", ".ss-title", ".legendtext"):
        expect(page.locator(place).first).to_contain_text(HOSTILE.lower(), ignore_case=True)
    page.get_by_role("link", name="Runs").click()
    expect(page.locator(".ss-facts")).to_contain_text(HOSTILE)
    assert page.locator("img[src=x], a[href^=javascript]").count() == 0


def test_an_empty_archive_says_how_to_fill_it_and_a_damaged_one_what_is_wrong(page, tmp_path):
    with running_app(tmp_path) as (address, _):
        page.goto(address)
        expect(page.get_by_text("holds no benchmark points")).to_contain_text("sweepscope import PATH")
        (tmp_path / "ledger.jsonl").write_text("{}\n")
        page.reload()
        expect(page.locator(".ss-problem")).to_contain_text("ledger.jsonl: damaged")


def test_without_an_archive_the_sample_offers_the_official_curves(page, monkeypatch, tmp_path):
    sample = Archive(ROOT / "data").run_ids()
    with stand_in(monkeypatch) as server, running_app(folder=tmp_path) as (address, _):
        server.published = {"dsr1": [api_row(conc) for conc in (4, 8)]}
        page.goto(address)
        assert all("cpu" in name for name in names(traces(page)))
        assert server.requests == []
        page.get_by_role("button", name="Fetch the official GPU curves").click()
        traces(page, lambda found: names(found) == {"h200 vllm fp8"})
        expect(page.get_by_role("button", name="Fetch the official")).to_have_count(0)
    assert Archive(tmp_path / "data").run_ids()
    assert Archive(ROOT / "data").run_ids() == sample


def test_an_unknown_run_is_fetched_only_from_the_operators_repository(page, monkeypatch, tmp_path):
    add_run(Archive(tmp_path), "base", sweep(), "2026-01-01")
    with stand_in(monkeypatch) as server, running_app(tmp_path) as (address, _):
        server.add_run(7).upload("results_bmk", {"agg_bmk.json": sweep(speed=1.2)})
        page.goto(f"{address}/inference?unofficialRun=7,8,other/repo&repo=other/repo")
        expect(page.get_by_text("Run 7 is not in this archive")).to_be_visible()
        assert server.requests == []

        (tmp_path / "settings.toml").write_text(f'github_repository = "{REPOSITORY}"')
        page.reload()
        traces(page, lambda found: both_are_drawn(found, "UNOFFICIAL 7"))
        expect(page.get_by_text("Run 8 could not be fetched")).to_be_visible()
        page.reload()
        traces(page)
        assert (len(server.seen("/runs/8")), server.seen("other")) == (1, [])
