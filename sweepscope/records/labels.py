"""The curve and the scenario that facts describe."""

from sweepscope.catalog.scenarios import AGENTIC, scenario_name
from sweepscope.records.facts import Facts
from sweepscope.records.model import Curve
from sweepscope.records.topology import is_disaggregated

CURVE_LABELS = ("model", "hardware", "framework", "precision")


def curve_of(facts: Facts, scenario: str) -> Curve:
    model, hardware, framework, precision = (facts[key] for key in CURVE_LABELS)
    speculation = facts.get("speculation", "none")
    return Curve(model, hardware, framework, precision, speculation, is_disaggregated(facts), scenario)


def scenario_of(facts: Facts) -> str | None:
    if facts.get("scenario") == AGENTIC:
        return AGENTIC
    return scenario_name(facts["isl"], facts["osl"]) if "isl" in facts and "osl" in facts else None
