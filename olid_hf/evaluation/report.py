"""Builds the report of `olid-hf evaluate`, and saves it as JSON and pictures."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from olid_hf.data.rows import Row, class_ids, given_probabilities, labelled_on
from olid_hf.evaluation.answers import Answers, with_progress
from olid_hf.evaluation.scores import (
    character_f1,
    is_decided,
    paired_difference,
    paired_p_value,
    roc_auc,
    score,
    score_label,
)
from olid_hf.evaluation.thresholds import Measure, choose_threshold
from olid_hf.heads import Head, Heads, title_of
from olid_hf.inference.classifier import Classifier
from olid_hf.saving import write_json

logger = logging.getLogger(__name__)

# 2 added `head`, `roc_auc`, `p_value`, and the reports on independent heads, spans and policies.
FORMAT_VERSION = 2
_CONFUSION_FILES = ("confusion.png", "confusion-second.png")
_CURVE_FILE = "precision-recall.png"
_PICTURES = (*_CONFUSION_FILES, _CURVE_FILE)
_REPORT_FILE = "evaluation.json"


def build_report(
    rows: Sequence[Row],
    head: Head,
    systems: Sequence[Answers],
    targets: dict[Measure, float],
    mistakes: int,
    threshold: float | None = None,
) -> dict[str, Any]:
    """Score each system and, on an exclusive head, pair the first with each of the others."""
    if threshold is not None:
        systems = [system.at_threshold(threshold) for system in systems]
    scored = labelled_on(rows, head)
    seen: Counter[str] = Counter()
    systems = [replace(system, name=_unique_name(system.name, seen)) for system in systems]
    results = [
        {"name": system.name, "column": system.column, "not_english": system.in_other_language}
        | (
            _exclusive_results(scored, head, system, targets, mistakes)
            if head.exclusive
            else _independent_results(scored, head, system, mistakes)
        )
        for system in systems
    ]
    others = systems[1:] if head.exclusive else []
    paired = [_comparison(class_ids(scored, head), head, systems[0], other) for other in others]
    return {
        "format_version": FORMAT_VERSION,
        "subtask": head.name,
        "head": head.to_dict(),
        "threshold": threshold,
        "rows": len(scored),
        "rows_without_label": len(rows) - len(scored),
        "systems": results,
        "comparison": paired[0] if paired else None,
        "more_comparisons": paired[1:],
    }


def span_report(rows: Sequence[Row], models: Mapping[str, Classifier]) -> dict[str, Any]:
    marked = [row for row in rows if "spans" in row]
    gold = [row["spans"] for row in marked]
    scores = {
        name: character_f1(gold, [model.find_spans(row["text"]) for row in with_progress(marked)])
        for name, model in models.items()
    }
    return {"rows": len(marked), "character_f1": scores}


def _unique_name(name: str, seen: Counter[str]) -> str:
    seen[name] += 1
    return name if seen[name] == 1 else f"{name} ({seen[name]})"


def _exclusive_results(
    rows: list[Row], head: Head, system: Answers, targets: dict[Measure, float], most_mistakes: int
) -> dict[str, Any]:
    true, predicted, scores = class_ids(rows, head), system.predicted, system.probabilities
    wrong = np.flatnonzero(predicted != true)
    confidence = {} if scores is None else {i: float(scores[i, predicted[i]]) for i in wrong}
    is_binary = len(head.labels) == 2
    return {
        **score(true, predicted, head.labels).model_dump(),
        "roc_auc": roc_auc(true, scores[:, 1]) if scores is not None and is_binary else None,
        # The most confident first; in file order if the system gave no scores.
        "mistakes": [
            _mistake(rows[i], head.labels[true[i]], head.labels[predicted[i]], confidence.get(i))
            for i in sorted(wrong, key=lambda index: -confidence.get(index, 0))[:most_mistakes]
        ],
        "thresholds": [
            asdict(choose_threshold(true, system.offensive_scores(), measure, target))
            for measure, target in targets.items()
        ],
    }


def _independent_results(
    rows: list[Row], head: Head, system: Answers, most_mistakes: int
) -> dict[str, Any]:
    true, scores = given_probabilities(rows, Heads([head])), system.probabilities
    assert scores is not None
    called, confidence = scores >= 0.5, np.maximum(scores, 1 - scores)
    wrong = np.argwhere(is_decided(true) & (called != (true > 0.5)))
    mistakes = []
    for row, column in sorted(wrong, key=lambda cell: -confidence[tuple(cell)])[:most_mistakes]:
        yes, no = head.labels[column], f"not {head.labels[column]}"
        right, given = (no, yes) if called[row, column] else (yes, no)
        mistakes.append(_mistake(rows[row], right, given, float(confidence[row, column])))
    per_label = {x: score_label(true[:, i], scores[:, i]) for i, x in enumerate(head.labels)}
    return {"per_label": per_label, "mistakes": mistakes, "thresholds": []}


def _comparison(true: NDArray, head: Head, first: Answers, second: Answers) -> dict[str, Any]:
    pair = true, first.predicted, second.predicted, head.labels
    difference = paired_difference(*pair)
    first_right, second_right = first.predicted == true, second.predicted == true
    return difference.model_dump() | {
        "p_value": paired_p_value(*pair),
        "only_first_right": int((first_right & ~second_right).sum()),
        "only_second_right": int((~first_right & second_right).sum()),
    }


def _mistake(row: Row, true: str, predicted: str, confidence: float | None) -> dict[str, Any]:
    return {
        "id": _encodable(row["id"]),
        "true": true,
        "predicted": predicted,
        "confidence": confidence,
        "text": _encodable(row["text"]),
    }


def _encodable(text: str) -> str:
    """Escape lone surrogates, which JSON input can hold and UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()


def save_report(
    report: dict[str, Any], rows: Sequence[Row], systems: Sequence[Answers], folder: Path
) -> list[str]:
    """Write the report and its pictures, and return the files' names."""
    # An earlier report's pictures would pass for this one's.
    for name in _PICTURES:
        (folder / name).unlink(missing_ok=True)
    if systems and can_draw():
        _draw(report, rows, systems, folder)
    write_json(folder / _REPORT_FILE, report)
    return [name for name in (_REPORT_FILE, *_PICTURES) if (folder / name).exists()]


def can_draw() -> bool:
    """Whether matplotlib is installed. The slim install lacks it, and gets a warning."""
    if find_spec("matplotlib"):
        return True
    logger.warning("No pictures are drawn. To get them, run: pip install matplotlib")
    return False


def _draw(
    report: dict[str, Any], rows: Sequence[Row], systems: Sequence[Answers], folder: Path
) -> None:
    from olid_hf.evaluation.figures import save_confusion, save_precision_recall

    (head,) = heads = Heads.from_list([report["head"]])
    scored = labelled_on(rows, head)
    true = given_probabilities(scored, heads)
    if head.exclusive:
        true[:] = class_ids(scored, head)[:, None] == range(len(head.labels))
        for system, name in zip(report["systems"], _CONFUSION_FILES, strict=False):
            title = f"{system['name'][-50:]}, {title_of(head.name)}"
            save_confusion(system["confusion"], head.labels, title, folder / name)
    curves = {s.name: s.probabilities for s in systems if s.probabilities is not None}
    if curves and (true > 0.5).any():
        save_precision_recall(true, curves, head.labels, folder / _CURVE_FILE)
