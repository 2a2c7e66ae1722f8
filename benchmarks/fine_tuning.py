"""Does `olid-hf train fine-tune` help someone whose rules differ from OLID's?

OLID's test posts, which the default model never saw, stand in for their file. Each rule relabels
them from OLID's own labels, and every score is on held-out folds.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from olid_hf import Classifier
from olid_hf.data.corpus import Row, class_ids, texts_of
from olid_hf.data.olid import read_split
from olid_hf.evaluation.scores import macro_f1, paired_difference
from olid_hf.files import write_json
from olid_hf.tasks import LABELS
from olid_hf.training.cross_validation import Run
from olid_hf.training.decision import cross_fitted_decisions
from olid_hf.training.jobs import make_job
from olid_hf.training.progress import quieten_libraries
from olid_hf.training.recipes import RECIPES

# What each rule calls offensive, as a column of OLID and its label.
RULES = {
    "Only attacks on a person": ("subtask_c", "IND"),
    "Only attacks on a group": ("subtask_c", "GRP"),
    "OLID's own": ("subtask_a", "OFF"),
}


def relabel(rows: list[Row], column: str, label: str) -> list[Row]:
    blank = {"subtask_b": None, "subtask_c": None}
    return [row | blank | {"subtask_a": "OFF" if row[column] == label else "NOT"} for row in rows]


def measure(rows: list[Row]) -> dict[str, Any]:
    job = make_job(RECIPES["fine-tune"], "a", ("posts", rows))
    with tempfile.TemporaryDirectory() as folder:
        record = Run(job, Path(folder)).finish()["a"]
    tuned = np.array(list(record["cv"]["predictions"]), dtype=int)
    true = class_ids(rows, ["a"]).ravel()
    predictions = Classifier().predict(texts_of(rows))
    shipped = np.array([[one.scores[label] for label in LABELS["a"]] for one in predictions])
    # Fine-tuning also moves the threshold, so the fair baseline moves it too.
    moved = cross_fitted_decisions(shipped, true, job.corpus.folds)
    return {
        "rows": len(rows),
        "as_shipped": macro_f1(true, shipped.argmax(1), 2),
        "new_threshold": macro_f1(true, moved, 2),
        "fine_tuned": record["cv"]["macro_f1"],
        "gain_interval": paired_difference(true, tuned, moved, LABELS["a"]).interval,
    }


def main() -> None:
    quieten_libraries()
    rows = read_split("test")
    results = {name: measure(relabel(rows, *rule)) for name, rule in RULES.items()}
    write_json(Path(__file__).parent / "records" / "fine_tuning.json", results)
    print(results)


if __name__ == "__main__":
    main()
