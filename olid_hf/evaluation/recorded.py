"""Our systems' predictions for OLID, which travel with the package so that others can compare."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from olid_hf.corpora.folds import FOLDS
from olid_hf.evaluation.saved_records import Records, is_olid, is_tested_on_olid
from olid_hf.heads import LEVELS, NO_LABEL
from olid_hf.saving import read_json

RECORDED = Path(__file__).with_suffix(".json")


def predictions_of(records: Records) -> dict[str, Any]:
    """What `RECORDED` holds: by level and system, one digit for each post."""
    found: dict[str, Any] = {level: {} for level in LEVELS}
    for name, run in records.items():
        for level in (level for level in LEVELS if level in run):
            record, own = run[level], {}
            if record["test"] and is_tested_on_olid(record):
                own["test"] = record["test"]["predictions"]
            if is_olid(record) and record["fold_seed"] == 0:
                own |= {"fits": record["fits"], "held_out": record["cv"]["predictions"]}
            if own:
                found[level][name] = own
    return found


def whole_predictions(level: str, on_test: bool) -> dict[str, NDArray]:
    """Class ids from each system that answered all the test posts, or all the training posts."""
    part = "test" if on_test else "held_out"
    return {
        name: np.array(list(own[part]), dtype=int)
        for name, own in read_json(RECORDED)[level].items()
        if part in own and (on_test or own["fits"] == FOLDS)
    }


def held_out_predictions(level: str, folds: NDArray) -> dict[str, NDArray]:
    """Class ids for the training posts in these `folds`, with NO_LABEL where there was no fit."""
    found = {}
    for name, own in read_json(RECORDED)[level].items():
        if "held_out" in own:
            found[name] = np.full(len(folds), NO_LABEL)
            found[name][folds < own["fits"]] = np.array(list(own["held_out"]), dtype=int)
    return found
