"""A review and an audit as JSON. Fields may be added; none may go or change its meaning."""

from dataclasses import asdict
from typing import Any

from msgspec import structs

from sweepscope.publish.text.review_words import explanation
from sweepscope.records.model import Point
from sweepscope.review.audit import Audit
from sweepscope.review.comparison import Comparison
from sweepscope.review.evals import EvalComparison, standard_error
from sweepscope.review.matching import Pair
from sweepscope.review.review import Review


def review_json(review: Review) -> dict[str, Any]:
    return {
        "runs": review.run_ids,
        "against": list(review.against) or "official",
        "verdict": review.verdict,
        "curves": [_curve(comparison) for comparison in review.curves],
        "evals": [_eval(comparison) for comparison in review.evals],
        "audit_errors": review.audit_errors,
    }


def audit_json(audit: Audit) -> dict[str, Any]:
    return {
        "run": audit.run,
        "clean": audit.is_clean,
        "findings": [{"rule": one.rule, "severity": one.severity, "message": one.message} for one in audit.findings],
        "checks": [check._asdict() | {"rule": check.rule.name} for check in audit.checks],
    }


def _curve(comparison: Comparison) -> dict[str, Any]:
    coverage, guess = comparison.coverage, comparison.estimate
    return {
        **structs.asdict(comparison.curve),
        "verdict": comparison.verdict,
        "estimate": comparison.estimated,
        "baseline_run": comparison.before.run if comparison.before else None,
        "bands": asdict(comparison.bands),
        "matched": len(comparison.pairs),
        "change": comparison.change,
        "interactivity_change": comparison.interactivity_change,
        "ttft_change": comparison.ttft_change,
        "ttft_flagged": comparison.ttft_flagged,
        "at_equal_interactivity": {"change": guess.change, "range": guess.shared_range} if guess else None,
        "lost_points": len(coverage.lost),
        "gained_points": len(coverage.gained),
        "lost": [_point(point) for point in coverage.lost],
        "gained": [_point(point) for point in coverage.gained],
        "newly_failing": [_point(point) for point in coverage.newly_failing],
        "range_lost": coverage.range_lost,
        "range_gained": coverage.range_gained,
        "worth_a_rerun": [_pair(pair) for pair in comparison.reruns],
        "differences": [asdict(difference) for difference in comparison.differences],
        "explanation": [line.text for line in explanation(comparison)],
        "points": [_pair(pair) for pair in comparison.pairs],
    }


def _point(point: Point) -> dict[str, Any]:
    return {
        "topology": point.deployment.label,
        "gpus": point.deployment.gpus,
        "concurrency": point.concurrency,
        "request_rate": point.request_rate,
        "variant": point.variant,
    }


def _pair(pair: Pair) -> dict[str, Any]:
    return _point(pair.after) | {
        "baseline_variant": pair.before.variant,
        "change": pair.change("throughput"),
        "interactivity_change": pair.change("interactivity"),
        "ttft_change": pair.change("ttft"),
    }


def _eval(comparison: EvalComparison) -> dict[str, Any]:
    result = comparison.result
    return {
        **{key: value for key, value in structs.asdict(result.curve).items() if key != "scenario"},
        "task": result.task,
        "score": result.score,
        "stderr": standard_error(result),
        "baseline": comparison.baseline,
        "pass_mark": comparison.mark,
        "standing": comparison.pass_status,
        "verdict": comparison.verdict,
    }
