"""The viewer's tables, handed to the script so that both use the same names, styles and sentences."""

from types import ModuleType
from typing import Any

from sweepscope.publish.text import tables
from sweepscope.publish.viewer import address, axes, evals, facets, history, layout, lines, sentences, styles, subjects

_TABLES = {
    axes: ("THROUGHPUT", "X_FAMILIES", "X_LABELS"),
    evals: ("EVAL_COLUMNS", "EVAL_LAYOUT", "PASS_LABEL", "PASS_LINE", "ROW_HEIGHT", "ROW_SPREAD"),
    facets: ("OPTION_LABELS", "POINT_FACETS", "SETUP_FACETS"),
    history: ("TREND_LAYOUT", "TREND_TRACE"),
    layout: ("AXIS_CONTROLS", "MOST_DECIMALS", "PLACEHOLDERS", "SIDEBAR_CONTROLS"),
    lines: ("HOVER_COLUMNS", "LEADING_COLUMNS", "LINE_COLUMNS", "POINT_COLUMNS"),
    sentences: ("SENTENCES",),
    subjects: ("TITLE_CONTROLS",),
    tables: ("FORMULA_STARTS",),
}


def constants() -> dict[str, Any]:
    """By the names that the script knows them under."""
    return {
        "url": _constants_of(address),
        "styles": _constants_of(styles),
        "tables": {name: getattr(module, name) for module, names in _TABLES.items() for name in names},
    }


def _constants_of(module: ModuleType) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if name.isupper() and not name.startswith("_")}
