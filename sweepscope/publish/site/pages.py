"""The site's files: its data, pictures, assets and pages."""

from collections.abc import Iterable
from importlib.resources import files

from sweepscope.archive.store import Archive
from sweepscope.publish.served import SERVED_FILE, served_json
from sweepscope.publish.site.contents import Contents, data_script
from sweepscope.publish.site.folder import SiteFolder
from sweepscope.publish.site.pictures import PLOTLY, NoRendererError, renderer
from sweepscope.publish.text.links import short_digest
from sweepscope.publish.viewer.address import PAGES
from sweepscope.publish.viewer.bundle import script_json, viewer_script, viewer_stylesheet
from sweepscope.publish.viewer.fragments import TEMPLATES
from sweepscope.support.terminal import notice, progress

_ASSETS = files(__package__).joinpath("assets")


def write_site(
    archive: Archive, site: SiteFolder, pairs: Iterable[tuple[str, str]] = (), *, with_pictures: bool = True
) -> None:
    """Writes each page after everything that it loads. `pairs` are runs to judge against each other."""
    contents = Contents(archive, site)
    contents.write(pairs)
    catalogue = contents.resources.catalogue() | {"held": contents.held}
    if with_pictures:
        _write_pictures(contents, script_json(catalogue))

    def asset(name: str, suffix: str, text: str) -> str:
        path = f"assets/{name}-{short_digest(text)}.{suffix}"
        site.write(path, text)
        return path

    paths = {
        "stylesheet": asset("site", "css", site_stylesheet()),
        "plotly": asset("plotly", "js", PLOTLY.read_text("utf-8")),
        "script": asset("site", "js", data_script("catalogue", catalogue) + site_script()),
    }
    site.write(".nojekyll", "")
    for page, title in PAGES.items():
        site.write(f"{page}/index.html", page_html(page, title, "../", paths=paths, build=contents.digest))
    site.write("index.html", page_html("inference", PAGES["inference"], "", paths=paths, build=contents.digest))
    site.write(SERVED_FILE, served_json(archive))


def _write_pictures(contents: Contents, catalogue: str) -> None:
    wanted = [picture for picture in contents.pictures if not contents.site.keep(picture.path, picture.inputs)]
    if not wanted:
        return
    try:
        with renderer(lambda path: catalogue if path == "catalogue" else contents.load(path)) as render:
            for picture in progress(wanted, "Pictures"):
                if content := render(picture.query, "png", 1).content:
                    contents.site.write(picture.path, content, picture.inputs)
    except NoRendererError as error:
        notice(f"The site has no new pictures for comments to show: {error}.")


def page_html(page: str, title: str, root: str, **parts: object) -> str:
    template = TEMPLATES.from_string(_ASSETS.joinpath("page.html").read_text("utf-8"))
    return template.render({"inline": None, "build": ""} | parts, page=page, title=title, root=root, pages=PAGES)


def site_stylesheet() -> str:
    return viewer_stylesheet() + _ASSETS.joinpath("site.css").read_text("utf-8")


def site_script() -> str:
    return viewer_script() + _ASSETS.joinpath("site.js").read_text("utf-8")
