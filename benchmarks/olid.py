"""Figures on OLID that need its labels as well as the records: a peer's, and paired differences."""

from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from benchmarks.measures import PROFANITY_CHECK
from benchmarks.pages import RECORDS, ROOT
from olid_hf.data.catalogue import read_olid
from olid_hf.data.folds import make_corpus
from olid_hf.data.rows import class_ids, texts_of
from olid_hf.errors import OlidError
from olid_hf.evaluation.records import RecordedScores, read_records
from olid_hf.evaluation.scores import paired_difference, score
from olid_hf.heads import LABELS, NO_LABEL, OLID, Head, Heads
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
    "Normalised BERT in place of paper 1": ("bert-normalised", "double-attention"),
    "The default model in place of normalised BERT": ("default", "bert-normalised"),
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
    """Each pair's difference on the test set, and on whichever folds both systems held out."""
    predictions: dict[tuple[str, str], dict[str, np.ndarray]] = {}
    true, records = {}, read_records(ROOT)
    peer = RecordedScores(**read_json(RECORDS / "profanity_check.json")["test"])
    train, test = read_olid("train"), read_olid("test")
    for head in OLID:
        corpus = make_corpus("OLID", train, test, Heads([head]), seed=0)
        true[head.name] = own = {
            "cv": class_ids(corpus.rows, head),
            "test": class_ids(corpus.test_rows, head),
        }
        everything = np.ones(len(corpus.test_rows), bool)
        for name, run in records.items():
            if (record := run.get(head.name)) and record.test and record.is_tested_on_olid:
                found = {"test": _class_ids(record.test, own["test"], everything, head)}
                if record.is_olid and record.fold_seed == 0:
                    scored = corpus.folds < record.fits
                    found["cv"] = _class_ids(record.held_out, own["cv"], scored, head)
                predictions[name, head.name] = found
        if head.name == "a":
            found = {"test": _class_ids(peer, own["test"], everything, head)}
            predictions[PROFANITY_CHECK, "a"] = found

    return [
        {"change": change, "first": first, "second": second, "level": head.name}
        | {
            part: _difference(ids, head, *(predictions[x, head.name].get(part) for x in pair))
            for part, ids in true[head.name].items()
        }
        for change, pair in PAIRS.items()
        for first, second in [pair]
        for head in OLID
        if (first, head.name) in predictions and (second, head.name) in predictions
    ]


def _class_ids(
    scores: RecordedScores, true: np.ndarray, scored: np.ndarray, head: Head
) -> np.ndarray:
    """A record's prediction for each post, with NO_LABEL for the posts that it has not `scored`."""
    given = np.array(list(scores.predictions), dtype=int)
    if (
        len(given) != scored.sum()
        or confusion_matrix(true[scored], given).tolist() != scores.confusion
    ):
        raise OlidError(
            f"A record's predictions for level {head.name} do not give its scores on OLID. "
            "Delete the record, and run `olid-hf reproduce` again."
        )
    ids = np.full(len(true), NO_LABEL)
    ids[scored] = given
    return ids


def _difference(
    true: np.ndarray, head: Head, first: np.ndarray | None, second: np.ndarray | None
) -> dict[str, Any] | None:
    if first is None or second is None:
        return None
    shared = (first != NO_LABEL) & (second != NO_LABEL)
    return paired_difference(true[shared], first[shared], second[shared], head.labels).model_dump()
