"""Whether `olid-hf train fine-tune` helps someone whose rules differ from OLID's."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import Records
from olid_hf import Classifier
from olid_hf.corpora.folds import Row, texts_of
from olid_hf.corpora.labels import class_ids
from olid_hf.corpora.olid import read_split
from olid_hf.evaluation.scores import macro_f1, paired_difference
from olid_hf.heads import LABELS, OLID
from olid_hf.publishing.markdown import blocks, table
from olid_hf.training.decision import cross_fitted_decisions
from olid_hf.training.fine_tuning import FineTuningRun, suited_to
from olid_hf.training.job_options import make_job
from olid_hf.training.progress import quieten_libraries
from olid_hf.training.recipes import RECIPES

MODELS = ("fast",)
# What each rule calls offensive, as a column of OLID and its label.
RULES = {
    "Only attacks on a person": ("subtask_c", "IND"),
    "Only attacks on a group": ("subtask_c", "GRP"),
    "OLID's own": ("subtask_a", "OFF"),
}


def measure(model: str) -> dict[str, Any]:
    quieten_libraries()
    rows = read_split("test")
    rules = {name: _trial(model, _relabel(rows, *rule)) for name, rule in RULES.items()}
    return {"rows": len(rows), "rules": rules}


def section(records: Records) -> str:
    rows = [
        [
            model,
            name,
            *(f"{trial[key]:.3f}" for key in ("as_shipped", "new_threshold", "fine_tuned")),
            "{:+.3f} to {:+.3f}".format(*trial["gain_interval"]),
        ]
        for model, record in records.items()
        for name, trial in record["rules"].items()
    ]
    header = ["Model", "What counts as OFF", "As shipped", "New threshold", "Fine-tuned"]
    return blocks(
        "## Your own labels",
        f"OLID's {records['fast']['rows']} test posts, which no model saw, stand in for a "
        "moderator's file, relabelled by each rule. Scores are macro-F1 on five held-out folds. "
        "Fine-tuning also moves the threshold, so its gain is counted from moving that alone.",
        table([*header, "Gain, 95% interval"], rows),
    )


def _relabel(rows: list[Row], column: str, label: str) -> list[Row]:
    blank = {"subtask_b": None, "subtask_c": None}
    return [row | blank | {"subtask_a": "OFF" if row[column] == label else "NOT"} for row in rows]


def _trial(model: str, rows: list[Row]) -> dict[str, Any]:
    job = make_job(suited_to(RECIPES["fine-tune"], model), "a", ("posts", rows))
    with tempfile.TemporaryDirectory() as folder:
        record = FineTuningRun(job, Path(folder)).finish()["a"]
    tuned = np.array(list(record["cv"]["predictions"]), dtype=int)
    true = class_ids(rows, OLID.named("a"))
    predictions = Classifier(model).predict(texts_of(rows), any_language=True)
    shipped = np.array([[one.scores[label] for label in LABELS["a"]] for one in predictions])
    moved = cross_fitted_decisions(shipped, true, job.corpus.folds)
    return {
        "as_shipped": macro_f1(true, shipped.argmax(1), 2),
        "new_threshold": macro_f1(true, moved, 2),
        "fine_tuned": record["cv"]["macro_f1"],
        "gain_interval": paired_difference(true, tuned, moved, LABELS["a"]).interval,
    }
