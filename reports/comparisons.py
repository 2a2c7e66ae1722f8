"""Paired differences between committed records, which need OLID's labels and so are saved too."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from olid_hf.corpora.labels import class_ids
from olid_hf.corpora.olid import read_split
from olid_hf.errors import OlidError
from olid_hf.evaluation.saved_records import PEER, Record, Records, has_every_fold, read_records
from olid_hf.evaluation.scores import paired_difference
from olid_hf.evaluation.system_predictions import labelled_on
from olid_hf.heads import LABELS, LEVELS, OLID
from olid_hf.saving import read_json, write_json

Comparison = dict[str, Any]

FORMAT_VERSION = 1
# Each topic's pairs: a system, then the one that it is measured against.
PAIRS = {
    "ablation": [
        ("bilstm-attention", "bilstm"),
        ("stacked-attention", "bilstm-attention"),
        ("residual-attention", "stacked-attention"),
        ("double-attention", "residual-attention"),
    ],
    "preprocessing": [("double-attention", "double-attention-plain-text")],
    "oversampling": [("double-attention-oversampled", "double-attention")],
    "peephole": [("double-attention-peephole", "double-attention")],
    "search": [("stacked-bilstm-searched", "stacked-bilstm")],
    "refit": [("double-attention-refit", "double-attention")],
    "lexicon": [
        ("lexicon-attention", "double-attention"),
        ("lexicon-position", "double-attention"),
    ],
    "networks": [
        ("double-attention", "tfidf"),
        ("bert", "double-attention"),
        ("bert-normalised", "bert"),
    ],
    "default": [
        ("default", "fast"),
        ("default", "bert"),
        ("default", "tfidf"),
        ("default", PEER),
    ],
}
_OLID_SPLITS = {"cv": "train", "test": "test"}


def write_comparisons(root: Path) -> None:
    splits = {part: read_split(split) for part, split in _OLID_SPLITS.items()}
    truth = {
        (part, head.name): class_ids(labelled_on(rows, head), head)
        for part, rows in splits.items()
        for head in OLID
    }
    records = read_records(root) | read_peer(root)
    comparisons = [
        pair
        | {part: _difference(records, pair, part, truth[part, pair["level"]]) for part in splits}
        for pair in _pairs(records)
    ]
    comparable = [one for one in comparisons if any(one[part] for part in splits)]
    write_json(_path(root), {"format_version": FORMAT_VERSION, "comparisons": comparable})


def read_comparisons(root: Path) -> list[Comparison]:
    """The saved comparisons, less any whose records have changed since."""
    if not _path(root).exists():
        return []
    current = list(_pairs(read_records(root) | read_peer(root)))
    return [
        saved
        for saved in read_json(_path(root))["comparisons"]
        if any(pair.items() <= saved.items() for pair in current)
    ]


def read_peer(root: Path) -> Records:
    path = root / "benchmarks" / "peer_accuracy.json"
    return {PEER: {"a": read_json(path)}} if path.exists() else {}


def _path(root: Path) -> Path:
    return root / "model_cards" / "comparisons.json"


def _pairs(records: Records) -> Iterator[Comparison]:
    for topic, pairs in PAIRS.items():
        for first, second in pairs:
            pair = {"topic": topic, "first": first, "second": second}
            for level in LEVELS:
                both = [records.get(name, {}).get(level, {}) for name in (first, second)]
                if all(both):
                    yield pair | {"level": level, "digest": _digest(*both)}


def _digest(*records: Record) -> str:
    predictions = [r[part]["predictions"] for r in records for part in _OLID_SPLITS if r.get(part)]
    return hashlib.sha256(json.dumps(predictions).encode()).hexdigest()[:16]


def _difference(records: Records, pair: Comparison, part: str, true: NDArray) -> Record | None:
    level, predicted = pair["level"], []
    for name in (pair["first"], pair["second"]):
        scores = records[name][level].get(part)
        # Predictions for only some folds do not say which rows those are.
        if not scores or (part == "cv" and not has_every_fold(records[name][level])):
            return None
        ids = np.array(list(scores["predictions"]), dtype=int)
        if len(ids) != len(true) or confusion_matrix(true, ids).tolist() != scores["confusion"]:
            raise OlidError(
                f"The {part} predictions in {name}'s record for level {level} do not give its "
                "scores on OLID. Delete the record, and run `olid-hf reproduce` again."
            )
        predicted.append(ids)
    difference = paired_difference(true, predicted[0], predicted[1], LABELS[level])
    return difference.to_dict() | {"verdict": difference.verdict}
