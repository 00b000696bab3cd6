"""The whole loop, as a team goes through it for one pull request."""

import re

from tests.browser import names, open_page, serving, traces
from tests.launcher.project import Project, recipe


def test_check_run_compare_publish_comment_open_and_promote(cli, ask, page, tmp_path):
    project = Project(tmp_path)
    [path] = project.recipes(recipe())
    cli("check", project.folder / path)
    for run in ("main", "pr-1"):
        project("run", path, "--backend", "local", "--run", run)
    cli("promote", "main")

    [curve] = ask("compare", "pr-1", "--fail-on", "worse,mixed,lost-coverage,audit")["curves"]
    assert (curve["verdict"], curve["matched"]) == ("unchanged", 3)

    cli("site", tmp_path / "www/bench")
    with serving(tmp_path / "www") as address:
        comment = cli("comment", "pr-1", "--site-url", f"{address}/bench").stdout
        assert "Unchanged" in comment
        open_page(page, re.search(r"\((http[^)]*unofficialRun=pr-1[^)]*)\)", comment)[1])
        assert {"pr-1" in name for name in names(traces(page))} == {True, False}
        assert "Unchanged" in page.inner_text("main")

    cli("promote", "pr-1")
    assert {point["run"] for point in ask("points", "--official")} == {"pr-1"}
