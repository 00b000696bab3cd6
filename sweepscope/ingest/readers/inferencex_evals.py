"""An eval row of InferenceX, from an artifact or the API."""

from sweepscope.ingest.normalise import UNLABELLED, EvalDraft
from sweepscope.ingest.readers.inferencex_setup import setup_facts
from sweepscope.records.model import Eval
from sweepscope.support.json_rows import Row, count, day, finite, text, web_link

_SCORES = ("em_strict", "score", "em_flexible")


def eval_draft(row: Row, figures: Row) -> EvalDraft:
    scores = {key: value for key in _SCORES if (value := finite(figures, key)) is not None}
    task = text(row, "task")
    if not scores or not task:
        raise ValueError("is an eval without a score" if task else "is an eval without a task")
    key = next(iter(scores))
    result = Eval(
        UNLABELLED,
        task.lower(),
        scores[key],
        stderr=finite(figures, f"{key}_se"),
        metric=(text(figures, "score_name") or key) if key == "score" else key,
        other_scores={name: value for name, value in scores.items() if name not in (key, "score")} or None,
        documents=count(figures, "n_eff"),
        date=day(row, "date", "timestamp"),
        url=web_link(row, "run_url"),
    )
    return EvalDraft(setup_facts(row, is_eval=True), result)
