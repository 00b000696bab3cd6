"""Rules for a run's evals."""

from collections.abc import Callable, Iterator
from math import isclose

from sweepscope.records.model import Eval
from sweepscope.records.runs import Run
from sweepscope.review.audit.outcome import Expectations, Outcome, Problem, Remedy, Rule, error, warning
from sweepscope.support.severity import Severity

_SET_SIZES = {"gsm8k": 1319, "swebench_lite": 300}
_EXACT_MATCH = ("em_", "exact_match")
_FEW_EMPTY = 0.01  # they move a score by about its standard error
_EMPTY_ADVICE = (
    "The server probably dropped them, or the token limit ran out during reasoning, and each counts as a wrong answer. "
    "Look in the server's log, raise the limit and evaluate again"
)


def _coverage(result: Eval, _: Expectations) -> Outcome:
    whole = result.documents_in_set or _SET_SIZES.get(result.task)
    if not whole or result.documents is None:
        return None
    return error(f"covers {result.documents:,} of the {whole:,} documents") if result.documents < whole else []


def _samples(result: Eval, _: Expectations) -> Outcome:
    if (samples := result.samples) is None:
        return None
    problems: list[Problem] = []
    if samples.lines > samples.documents:
        problems += error(f"{samples.lines:,} samples are of only {samples.documents:,} different documents")
    if result.documents is not None and samples.documents != result.documents:
        problems += error(f"has samples of {samples.documents:,} documents, but claims {result.documents:,}")
    if samples.score is not None and not isclose(samples.score, result.score, abs_tol=1e-4):
        problems += error(f"its samples score {samples.score:.4f}, but it claims {result.score:.4f}")
    if samples.empty:
        facts = f"{samples.empty:,} of {samples.lines:,} responses, or {samples.empty / samples.lines:.1%}, are empty"
        problems += (error if samples.empty > _FEW_EMPTY * samples.lines else warning)(facts, _EMPTY_ADVICE)
    return problems


def _pass_mark(result: Eval, expectations: Expectations) -> Outcome:
    if (mark := expectations.marks.of(result)) is None:
        return None
    if result.score < mark:
        return error(f"{result.metric} is {result.score:.4f}, below the pass mark of {mark:g}")
    # Published runs pass on the strict match while the flexible one picks a number out of the reasoning.
    return [
        Problem(Severity.WARNING, f"{name} is {score:.4f}, below the pass mark of {mark:g}")
        for name, score in (result.other_scores or {}).items()
        if name.startswith(_EXACT_MATCH) and score < mark
    ]


def _for_each_eval(name: str, asks: str, needs: str, check: Callable[[Eval, Expectations], Outcome]) -> Rule:
    def check_all(run: Run, expectations: Expectations) -> Iterator[Outcome]:
        for result in run.evals:
            outcome = check(result, expectations)
            yield outcome and [
                one._replace(facts=f"{result.task} on {result.curve.title}: {one.facts}") for one in outcome
            ]

    return Rule(name, asks, needs, check_all, Remedy.EVALS)


RULES = (
    _for_each_eval("eval-coverage", "Evals cover their whole set", "evals of a known set size", _coverage),
    _for_each_eval("eval-samples", "Samples are unique, not empty, and give the score", "eval samples", _samples),
    _for_each_eval("eval-threshold", "Scores reach their pass marks", "evals that have a pass mark", _pass_mark),
)
