"""How much paper 1's cross-validation figure depends on how each fit's epoch is chosen.

The paper does not say how it chose. One common way takes the epoch that scores best on the very
fold that is then reported. This trains on whole folds, scores every epoch, and chooses both ways.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from olid_hf.data.folds import FOLDS, Corpus
from olid_hf.data.rows import class_ids
from olid_hf.evaluation.scores import macro_f1
from olid_hf.training.calibration import cross_fitted_decisions
from olid_hf.training.job import make_job
from olid_hf.training.methods import Supervised
from olid_hf.training.recipes import RECIPES, SMALL_ENCODER
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.trainer import quieten_libraries

EPOCHS = {"b": 20}


def measure_epoch_choice() -> dict[str, Any]:
    quieten_libraries()
    return {level: _choices(*held_out_by_epoch(level)) for level in EPOCHS}


def held_out_by_epoch(level: str) -> tuple[np.ndarray, Corpus]:
    """[epochs, rows, labels]. Each fit is kept under `runs/`, so that this can be resumed."""
    recipe = RECIPES["double-attention"]
    recipe = replace(recipe, vectors=SMALL_ENCODER, patience=0, epochs=EPOCHS[level])
    method = Supervised(make_job(recipe, level, test=False))
    folder, corpus = (
        RunFolder(Path("runs", "epoch-choice", level), method.identity),
        method.job.corpus,
    )

    def train(index: int, draft: Path) -> None:
        method.prepare(index, folder)
        by_epoch = method.held_out_by_epoch(recipe, index, draft, method.title(index))
        np.save(draft / "held_out.npy", by_epoch)

    found = np.empty((recipe.epochs, len(corpus.rows), len(corpus.heads.labels)))
    for index in range(FOLDS):
        done = folder.step(f"epochs-{index}", partial(train, index))
        found[:, corpus.folds == index] = np.load(done / "held_out.npy")
    return found, corpus


def _choices(probabilities: np.ndarray, corpus: Corpus) -> dict[str, Any]:
    (head,), folds = corpus.heads, corpus.folds
    true = class_ids(corpus.rows, head)
    rules = {
        "without_offsets": probabilities.argmax(-1),
        "with_offsets": [cross_fitted_decisions(epoch, true, folds) for epoch in probabilities],
    }
    results = {}
    for rule, decisions in rules.items():
        scores = np.array(
            [
                [macro_f1(true[folds == x], own[folds == x], len(head.labels)) for own in decisions]
                for x in range(FOLDS)
            ]
        )  # [folds, epochs]
        by_others = (scores.sum(0) - scores).argmax(1)
        results[rule] = {
            "by_epoch": scores.mean(0).tolist(),
            "chosen_on_other_folds": float(scores[range(FOLDS), by_others].mean()),
            "chosen_on_the_scored_fold": float(scores.max(1).mean()),
        }
    return results
