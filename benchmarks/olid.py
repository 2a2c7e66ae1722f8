"""Figures on OLID that need its labels as well as the records: a peer's, and paired differences."""

from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from benchmarks.measures import PROFANITY_CHECK
from benchmarks.pages import RECORDS, ROOT
from olid_hf.data.catalogue import read_olid
from olid_hf.data.rows import Row, class_ids, labelled_on, texts_of
from olid_hf.errors import OlidError
from olid_hf.evaluation.records import RecordedScores, read_records
from olid_hf.evaluation.scores import paired_difference, score
from olid_hf.heads import LABELS, LEVELS, OLID, Head
from olid_hf.saving import read_json

# What the first system adds to the second.
PAIRS = {
    "Attention": ("bilstm-attention", "bilstm"),
    "A second layer": ("stacked-attention", "bilstm-attention"),
    "The residual connection": ("residual-attention", "stacked-attention"),
    "Attention over emoji": ("double-attention", "residual-attention"),
    "Paper 1's preprocessing": ("double-attention", "double-attention-plain-text"),
    "Oversampling": ("double-attention-oversampled", "double-attention"),
    "The peephole cell": ("double-attention-peephole", "double-attention"),
    "A refit after early stopping": ("double-attention-refit", "double-attention"),
    "Attention over a dictionary": ("lexicon-attention", "double-attention"),
    "Distance to a dictionary word": ("lexicon-position", "double-attention"),
    "Paper 2's grid search": ("stacked-bilstm-searched", "stacked-bilstm"),
    "Paper 1 in place of TF-IDF": ("double-attention", "tfidf"),
    "BERT in place of paper 1": ("bert", "double-attention"),
    "Normalising BERT's text": ("bert-normalised", "bert"),
    "The default model in place of BERT": ("default", "bert"),
    "The default model in place of fast": ("default", "fast"),
    f"The default model in place of {PROFANITY_CHECK}": ("default", PROFANITY_CHECK),
}


def score_profanity_check() -> dict[str, Any]:
    """alt-profanity-check as it ships, on level A of the test set."""
    from profanity_check import predict

    rows = read_olid("test")
    predicted = predict(texts_of(rows))
    scores = score(class_ids(rows, OLID.named("a")), predicted, LABELS["a"])
    test = scores.model_dump() | {"predictions": "".join(map(str, predicted))}
    return {"version": version(PROFANITY_CHECK), "test": test}


def comparisons() -> list[dict[str, Any]]:
    scores = {
        # Predictions for only some folds cannot be paired with those for all.
        (name, level): {"cv": x.held_out if x.has_every_fold else None, "test": x.test}
        for name, run in read_records(ROOT).items()
        for level, x in run.items()
        if level in LEVELS
    }
    peer = RecordedScores(**read_json(RECORDS / "profanity_check.json")["test"])
    scores[PROFANITY_CHECK, "a"] = {"cv": None, "test": peer}
    splits = {"cv": read_olid("train"), "test": read_olid("test")}
    return [
        {"change": change, "first": first, "second": second, "level": head.name}
        | {
            part: _difference(
                rows, head, scores[first, head.name][part], scores[second, head.name][part]
            )
            for part, rows in splits.items()
        }
        for change, (first, second) in PAIRS.items()
        for head in OLID
        if (first, head.name) in scores and (second, head.name) in scores
    ]


def _difference(rows: list[Row], head: Head, *both: RecordedScores | None) -> dict[str, Any] | None:
    true, predicted = class_ids(labelled_on(rows, head), head), []
    for scores in both:
        if scores is None:
            return None
        ids = np.array(list(scores.predictions), dtype=int)
        if len(ids) != len(true) or confusion_matrix(true, ids).tolist() != scores.confusion:
            raise OlidError(
                f"A record's predictions for level {head.name} do not give its scores on OLID. "
                "Delete the record, and run `olid-hf reproduce` again."
            )
        predicted.append(ids)
    return paired_difference(true, predicted[0], predicted[1], head.labels).model_dump()
