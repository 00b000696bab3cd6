"""How lines and charts look. Colour says the hardware, the dashes the precision, and the marker which curve it is."""

from collections.abc import Iterable
from html import escape
from typing import Any
from zlib import crc32

from sweepscope.catalog import names
from sweepscope.records.model import Curve

Style = dict[str, Any]

# Each colour has 3:1 contrast on both themes' backgrounds. The first nine were chosen to lie far apart under
# protanopia, deuteranopia and tritanopia too; the rest fill the widest gaps that those leave.
HARDWARE_COLOURS = {
    "h100": "#989850",
    "h200": "#007850",
    "b200": "#3098f8",
    "b300": "#0860e8",
    "gb200": "#7c5c8c",
    "gb300": "#a048b8",
    "mi300x": "#c88800",
    "mi325x": "#f06088",
    "mi355x": "#cc1810",
    "a100": "#487018",
    "gh200": "#50a090",
    "vr200": "#9888d8",
    "mi350x": "#f81068",
    "cpu": "#3098f8",
}
_OTHER_COLOURS = ("#7090b8", "#487018", "#b04048", "#9888d8", "#d81098", "#50a090", "#f81068")
_SYMBOLS = (
    "circle", "square", "diamond", "triangle-up", "star", "triangle-down", "cross", "bowtie", "pentagon", "hourglass",
    "hexagram", "triangle-left", "diamond-tall", "triangle-right", "star-triangle-up", "diamond-wide", "star-square",
    "triangle-ne", "star-diamond", "triangle-sw", "star-triangle-down", "triangle-se", "hexagon", "triangle-nw",
)  # fmt: skip
_PRECISION_DASHES = ("solid", "dot", "dashdot")
OVERLAID_LINES = [{"width": 3.5, "dash": dash} for dash in ("12px,6px", "4px,4px", "22px,6px", "14px,5px,4px,5px")]
DEGRADED_SYMBOL = "x"
FADED = 0.7
ALERT = "#d81098"
OVERLAID_MARKER = {"size": 13, "line": {"width": 2, "color": ALERT}}
NEUTRAL = "#808495"

CONFIG = {
    "displaylogo": False,
    "showSendToCloud": False,
    "responsive": True,
    "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"],
    "toImageButtonOptions": {"filename": "sweepscope", "scale": 2},
}
LAYOUT: Style = {
    "margin": {"l": 10, "r": 10, "t": 36, "b": 10},
    "hovermode": "closest",
    "hoverlabel": {"align": "left"},
    "showlegend": True,
    # A curve hidden by a click would still be in the table and the URL, so only the filters hide curves.
    "legend": {
        "orientation": "h",
        "yref": "container",
        "y": 0,
        "maxheight": 0.4,
        "itemclick": False,
        "itemdoubleclick": False,
    },
}
AXIS = {
    "automargin": True,
    "ticklabelstandoff": 4,
    "showgrid": True,
    "zeroline": False,
    "exponentformat": "none",
    "separatethousands": True,
}
LINEAR_AXIS, LOG_AXIS = {"type": "linear", "rangemode": "tozero"}, {"type": "log", "minorloglabels": "complete"}
CHART_HEIGHT, HEIGHT_PER_ENTRY, MOST_ENTRIES = 500, 7, 48
POINT_LABELS = {"textposition": "top right", "textfont": {"size": 10}}
STAMP = {
    "xref": "paper", "yref": "paper", "x": 0, "y": 1, "xanchor": "left", "yanchor": "bottom", "yshift": 4,
    "showarrow": False, "bgcolor": ALERT, "borderpad": 3, "font": {"color": "#ffffff", "size": 12},
}  # fmt: skip


def plotly_text(text: str) -> str:
    """Plotly reads labels as a dialect of HTML."""
    return escape(text, quote=False)


def colour(hardware: str) -> str:
    return HARDWARE_COLOURS.get(hardware) or _OTHER_COLOURS[crc32(hardware.encode()) % len(_OTHER_COLOURS)]


def line_style(line_colour: str, symbol: str, dash: str = "solid") -> Style:
    return {
        "line": {"color": line_colour, "width": 2, "dash": dash},
        "marker": {"color": line_colour, "size": 8, "symbol": symbol},
    }


def overlay_style(style: Style, position: int) -> Style:
    """Thick dashes and large, ringed markers. Each overlaid run has dashes of its own."""
    dashes = OVERLAID_LINES[position % len(OVERLAID_LINES)]
    return {"line": style["line"] | dashes, "marker": style["marker"] | OVERLAID_MARKER}


VERSION_STYLES = [
    line_style(HARDWARE_COLOURS[hardware], symbol, "solid" if hardware == "b200" else "dot")
    for hardware, symbol in zip(
        ("b200", "mi300x", "h200", "mi325x", "gb300", "h100", "mi355x", "b300"), _SYMBOLS, strict=False
    )
]


def curve_styles(official: Iterable[Curve], others: Iterable[Curve] = ()) -> dict[Curve, Style]:
    """Among curves that can share a chart. No filter, date or overlay changes the style of an official one."""
    known = sorted(official)
    charts: dict[tuple[str, str], list[Curve]] = {}
    for curve in [*known, *sorted(set(others) - set(known))]:
        charts.setdefault((names.model_display(curve.model), curve.scenario), []).append(curve)
    styles = {}
    for curves in charts.values():
        precisions = list(dict.fromkeys(curve.precision for curve in curves))
        for index, curve in enumerate(curves):
            dash = _PRECISION_DASHES[precisions.index(curve.precision) % len(_PRECISION_DASHES)]
            styles[curve] = line_style(colour(curve.hardware), _SYMBOLS[index % len(_SYMBOLS)], dash)
    return styles


def axis(title: str, **attributes: Any) -> Style:
    return AXIS | {"title": {"text": plotly_text(title)}} | attributes


def chart_height(legend_entries: int) -> int:
    return CHART_HEIGHT + HEIGHT_PER_ENTRY * min(legend_entries, MOST_ENTRIES)
