"""What `olid-hf evaluate --output` saves: the report, and its pictures."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from olid_hf.corpora.entry import Row
from olid_hf.corpora.labels import class_ids, given_probabilities
from olid_hf.evaluation.system_predictions import Answers, labelled_on
from olid_hf.heads import Heads, title_of
from olid_hf.saving import write_json

logger = logging.getLogger(__name__)

_CONFUSION_FILES = ("confusion.png", "confusion-second.png")
_CURVE_FILE = "precision-recall.png"
_PICTURES = (*_CONFUSION_FILES, _CURVE_FILE)
_REPORT_FILE = "evaluation.json"


def save_report(
    report: dict[str, Any], rows: Sequence[Row], systems: Sequence[Answers], folder: Path
) -> list[str]:
    """Returns the names of the files written."""
    # An earlier report's pictures would pass for this one's.
    for name in _PICTURES:
        (folder / name).unlink(missing_ok=True)
    if systems and can_draw():
        _draw(report, rows, systems, folder)
    write_json(folder / _REPORT_FILE, report)
    return [name for name in (_REPORT_FILE, *_PICTURES) if (folder / name).exists()]


def can_draw() -> bool:
    """The slim install cannot, and says so."""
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
