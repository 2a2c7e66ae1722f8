"""Our own systems' predictions on OLID, which ship with the package in `recorded.json`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from olid_hf.data.catalogue import read_olid
from olid_hf.data.folds import FOLDS, make_corpus
from olid_hf.data.rows import Row, class_ids, labelled_on, texts_of
from olid_hf.errors import OlidError
from olid_hf.evaluation.records import SystemRecords
from olid_hf.heads import LEVELS, NO_LABEL, OLID, Head, Heads
from olid_hf.saving import read_json

if TYPE_CHECKING:
    from datasets import Dataset

RECORDED = Path(__file__).with_name("recorded.json")


def recorded(
    system: str, subtask: str = "a", split: Literal["test", "held_out"] = "test"
) -> "Dataset":
    """OLID's posts with their `id`, `text` and true `label`, and one system's `prediction`.

    Args:
        system: A recipe that is recorded on OLID, such as "double-attention", or a built-in model.
        subtask: "a", "b" or "c".
        split: "held_out" gives the training posts, each with its `fold` and the prediction of the
            fit that did not see it. A system with one fit has only that fold's posts.
    """
    from datasets import ClassLabel, Dataset, Features, Value  # The slim install lacks it.

    if split not in ("test", "held_out"):
        raise OlidError(f'There is no split {split!r}. Choose "test" or "held_out".')
    head, rows = olid_level(subtask, "test" if split == "test" else "train")
    columns = {"id": [row["id"] for row in rows], "text": texts_of(rows)}
    features = Features(id=Value("string"), text=Value("string"))
    if split == "test":
        systems = complete_predictions(head.name, split)
    else:
        folds, systems = held_out_predictions(head, rows)
        columns["fold"], features["fold"] = folds.tolist(), Value("int64")
    predicted = choose_system(systems, system)
    for name, ids in (("label", class_ids(rows, head)), ("prediction", predicted)):
        columns[name], features[name] = ids.tolist(), ClassLabel(names=list(head.labels))
    scored = np.flatnonzero(predicted != NO_LABEL)
    return Dataset.from_dict({x: [own[i] for i in scored] for x, own in columns.items()}, features)


def olid_level(subtask: str, split: str) -> tuple[Head, list[Row]]:
    """One of OLID's levels, and the rows of a split that have a label on it."""
    if str(subtask).lower() not in LEVELS:
        raise OlidError(f"There is no subtask {subtask!r}. Choose a, b or c.")
    head = OLID.named(subtask.lower())
    return head, labelled_on(read_olid(split), head)


def complete_predictions(level: str, split: str) -> dict[str, NDArray]:
    """The class ids of each system that predicted every post of "test" or of "held_out"."""
    return {
        name: np.array(list(system[split]), dtype=int)
        for name, system in read_json(RECORDED).get(level, {}).items()
        if split in system and (split == "test" or system["fits"] == FOLDS)
    }


def held_out_predictions(head: Head, rows: list[Row]) -> tuple[NDArray, dict[str, NDArray]]:
    """Each training row's fold, and each system's class ids, or NO_LABEL where it had no fit."""
    folds = make_corpus("OLID", rows, [], Heads([head]), seed=0).folds
    systems = {}
    for name, system in read_json(RECORDED)[head.name].items():
        if "held_out" in system:
            systems[name] = np.full(len(folds), NO_LABEL)
            systems[name][folds < system["fits"]] = np.array(list(system["held_out"]), dtype=int)
    return folds, systems


def choose_system(systems: Mapping[str, NDArray], name: str) -> NDArray:
    if name not in systems:
        raise OlidError(
            f"No system {name!r} is recorded on this level for these posts. "
            f"Choose from: {', '.join(systems)}."
        )
    return systems[name]


def predictions_of(records: SystemRecords) -> dict[str, Any]:
    """The content of `recorded.json`: by level and system, one digit for each post."""
    levels: dict[str, Any] = {level: {} for level in LEVELS}
    for name, run in records.items():
        for level in run.keys() & LEVELS:
            record = run[level]
            system: dict[str, Any] = {}
            if record.test and record.is_tested_on_olid:
                system["test"] = record.test.predictions
            if record.is_olid and record.fold_seed == 0:
                system |= {"fits": record.fits, "held_out": record.held_out.predictions}
            if system:
                levels[level][name] = system
    return levels
