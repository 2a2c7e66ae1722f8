"""Scores a checkpoint before and after fine-tuning, on the user's posts and on general ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, class_ids, given_probabilities, take, texts_of
from olid_hf.evaluation.answers import predict_with_progress, probability
from olid_hf.evaluation.report import span_report
from olid_hf.evaluation.scores import macro_f1, score_label
from olid_hf.heads import NO_LABEL, Heads, title_of
from olid_hf.inference.classifier import Classifier
from olid_hf.training.built_in.written_posts import written_rows
from olid_hf.training.calibration import cross_fitted_decisions
from olid_hf.training.scoring import Outcome

CHECKED_POSTS = 1000
# A score that falls by less than this may have fallen by chance.
TOLERATED_FALL = 0.02

Measures = dict[str, float | None]


def on_own_rows(before: Classifier, corpus: Corpus, outcome: Outcome) -> dict[str, Any]:
    """Each row is scored by the fold that held it out, as in the run's records."""
    scored = ~np.isnan(outcome.held_out[:, 0])
    rows, heads = take(corpus.rows, scored), corpus.heads
    old = _measures(rows, heads, _answers(before, rows, heads))
    new = _measures(rows, heads, outcome.held_out[scored], corpus.folds[scored])
    return _changes(len(rows), old, new)


def on_general_posts(before: str, after: str) -> dict[str, Any]:
    """Model-written posts, from patterns that neither the default model nor rehearsal has seen."""
    rows = written_rows(CHECKED_POSTS, seed=0, held_out=True)

    def measure(model: str) -> Measures:
        classifier = Classifier(model)
        found = _measures(rows, classifier.heads, _answers(classifier, rows, classifier.heads))
        if classifier.marks_words:
            marked = span_report([row for row in rows if row["spans"]], {model: classifier})
            found["marked words, character F1"] = marked["character_f1"][model]
        return found

    return _changes(len(rows), measure(before), measure(after))


def _answers(classifier: Classifier, rows: Sequence[Row], heads: Heads) -> np.ndarray:
    """[rows, labels], with NaN for the labels that the model lacks."""
    predictions = predict_with_progress(classifier, texts_of(rows))
    scores = np.array([[probability(one, x) for x in heads.labels] for one in predictions])
    return np.where(np.isin(heads.labels, classifier.heads.labels), scores, np.nan)


def _measures(
    rows: Sequence[Row], heads: Heads, scores: np.ndarray, folds: np.ndarray | None = None
) -> Measures:
    """Each head's score. Given `folds`, class offsets are first fitted across them."""
    found: Measures = {}
    for head in heads.exclusive:
        ids, own = class_ids(rows, head), scores[:, heads.columns[head.name]]
        if (known := (ids != NO_LABEL) & ~np.isnan(own[:, 0])).any():
            decided = own[known].argmax(1)
            if folds is not None:
                decided = cross_fitted_decisions(own[known], ids[known], folds[known])
            name = f"{title_of(head.name)}, macro-F1"
            found[name] = macro_f1(ids[known], decided, len(head.labels))
    given = given_probabilities(rows, heads)
    for label in heads.independent_labels:
        column = heads.labels.index(label)
        found[f"{label}, ROC AUC"] = score_label(given[:, column], scores[:, column])["roc_auc"]
    return found


def _changes(rows: int, before: Measures, after: Measures) -> dict[str, Any]:
    measures = {
        name: {
            "before": before.get(name),
            "after": score,
            "is_worse": score < (before.get(name) or 0) - TOLERATED_FALL,
        }
        for name, score in after.items()
        if score is not None
    }
    return {"rows": rows, "measures": measures}
