"""What `olid-hf evaluate` finds, as one JSON-ready record and its pictures."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from olid_hf.evaluation.figures import save_confusion, save_precision_recall
from olid_hf.evaluation.scores import paired_difference, score
from olid_hf.evaluation.system_predictions import Answers, Row, class_ids, rows_at_level
from olid_hf.evaluation.thresholds import Measure, choose_threshold
from olid_hf.heads import LABELS
from olid_hf.saving import write_json

FORMAT_VERSION = 1
_CONFUSION_FILES = ("confusion.png", "confusion-second.png")
_CURVE_FILE = "precision-recall.png"
_PICTURES = (*_CONFUSION_FILES, _CURVE_FILE)
_REPORT_FILE = "evaluation.json"


def build_report(
    rows: Sequence[Row],
    level: str,
    systems: Sequence[Answers],
    targets: dict[Measure, float],
    mistakes: int,
    threshold: float | None = None,
) -> dict[str, Any]:
    """Score one system, or two and their difference."""
    if threshold is not None:
        systems = [system.at_threshold(threshold) for system in systems]
    scored = rows_at_level(rows, level)
    true, labels = class_ids(scored, level), LABELS[level]
    comparison = None
    if len(systems) == 2:
        first, second = (system.predicted for system in systems)
        difference = paired_difference(true, first, second, labels)
        comparison = difference.to_dict() | {
            "verdict": difference.verdict,
            "only_first_right": int(((first == true) & (second != true)).sum()),
            "only_second_right": int(((first != true) & (second == true)).sum()),
        }
    return {
        "format_version": FORMAT_VERSION,
        "subtask": level,
        "threshold": threshold,
        "rows": len(scored),
        "rows_without_label": len(rows) - len(scored),
        "systems": [
            {
                "name": system.name,
                "column": system.column,
                **score(true, system.predicted, labels).to_dict(),
                "mistakes": _mistakes(scored, level, system, mistakes),
                "thresholds": [
                    asdict(choose_threshold(true, system.offensive_scores(), measure, target))
                    for measure, target in targets.items()
                ],
            }
            for system in systems
        ],
        "comparison": comparison,
    }


def save_report(
    report: dict[str, Any], rows: Sequence[Row], systems: Sequence[Answers], folder: Path
) -> list[str]:
    """Returns the names of the files written."""
    level = report["subtask"]
    # An earlier report's pictures would pass for this one's.
    for name in _PICTURES:
        (folder / name).unlink(missing_ok=True)
    for system, name in zip(report["systems"], _CONFUSION_FILES, strict=False):
        title = f"{system['name'][-50:]}, level {level.upper()}"
        save_confusion(system["confusion"], system["labels"], title, folder / name)
    curves = {s.name: s.probabilities for s in systems if s.probabilities is not None}
    if curves:
        true = class_ids(rows_at_level(rows, level), level)
        save_precision_recall(true, curves, LABELS[level], folder / _CURVE_FILE)
    write_json(folder / _REPORT_FILE, report)
    return [name for name in (_REPORT_FILE, *_PICTURES) if (folder / name).exists()]


def _mistakes(rows: list[Row], level: str, system: Answers, count: int) -> list[dict[str, Any]]:
    """The most confident first; in file order if the system gave no scores."""
    wrong = np.flatnonzero(system.predicted != class_ids(rows, level))
    confidence = {}
    if system.probabilities is not None:
        confidence = {i: float(system.probabilities[i, system.predicted[i]]) for i in wrong}
    return [
        {
            "id": _encodable(rows[index]["id"]),
            "true": rows[index][f"subtask_{level}"],
            "predicted": LABELS[level][system.predicted[index]],
            "confidence": confidence.get(index),
            "text": _encodable(rows[index]["text"]),
        }
        for index in sorted(wrong, key=lambda index: -confidence.get(index, 0))[:count]
    ]


def _encodable(text: str) -> str:
    """JSON input can hold half an emoji, which has no UTF-8."""
    return text.encode(errors="backslashreplace").decode()
