"""A recorded system's predictions beside the posts, for error analysis."""

from typing import Literal

import numpy as np
from datasets import ClassLabel, Dataset, Features, Value

from olid_hf.data.catalogue import read_olid
from olid_hf.data.folds import make_corpus
from olid_hf.data.rows import class_ids, labelled_on, texts_of
from olid_hf.errors import OlidError
from olid_hf.evaluation.records import held_out_predictions, whole_predictions
from olid_hf.heads import LEVELS, NO_LABEL, OLID, Heads


def recorded(
    system: str, subtask: str = "a", split: Literal["test", "held_out"] = "test"
) -> Dataset:
    """OLID's posts with their `id`, `text` and true `label`, and one system's `prediction`.

    Args:
        system: A name from the results page, such as "double-attention".
        subtask: "a", "b" or "c".
        split: "held_out" gives the training posts, each with its `fold` and the prediction of the
            fit that did not see it. A system with one fit has only that fold's posts.
    """
    if subtask not in LEVELS:
        raise OlidError(f"There is no subtask {subtask!r}. Choose a, b or c.")
    if split not in ("test", "held_out"):
        raise OlidError(f'There is no split {split!r}. Choose "test" or "held_out".')
    head = OLID.named(subtask)
    rows = labelled_on(read_olid("test" if split == "test" else "train"), head)
    columns = {"id": [row["id"] for row in rows], "text": texts_of(rows)}
    features = Features(id=Value("string"), text=Value("string"))
    if split == "test":
        systems = whole_predictions(subtask, on_test=True)
    else:
        folds = make_corpus("OLID", rows, [], Heads([head]), seed=0).folds
        systems = held_out_predictions(subtask, folds)
        columns["fold"], features["fold"] = folds.tolist(), Value("int64")
    if system not in systems:
        raise OlidError(
            f"No system {system!r} is recorded on level {subtask} for that split. "
            f"Choose from: {', '.join(systems)}."
        )
    for name, ids in (("label", class_ids(rows, head)), ("prediction", systems[system])):
        columns[name], features[name] = ids.tolist(), ClassLabel(names=list(head.labels))
    scored = np.flatnonzero(systems[system] != NO_LABEL)
    return Dataset.from_dict({x: [own[i] for i in scored] for x, own in columns.items()}, features)
