"""Why paper 1's cross-validation on level B may stand above ours: seeds, and the choice of epoch.

The paper does not say how it chose each fit's epoch. One common way takes the epoch that scores
best on the very fold that is then reported. The fits are kept under `runs/`, so this resumes.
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
from olid_hf.training.papers import PaperTraining
from olid_hf.training.recipes import PAPER_1, SMALL_ENCODER
from olid_hf.training.run import Run
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.trainer import quieten_libraries

EPOCHS = 20
SEEDS = 4
_RECIPE = replace(PAPER_1, vectors=SMALL_ENCODER)
_RUNS = Path("runs", "level-b")


def measure_level_b() -> dict[str, Any]:
    quieten_libraries()
    return {"seeds": list(map(_with_seed, range(SEEDS))), "epochs": _choices(*_held_out_by_epoch())}


def _with_seed(seed: int) -> float:
    job = replace(make_job(_RECIPE, "b", test=False), seed=seed, fold_seed=0)
    return Run(PaperTraining(job), _RUNS / f"seed-{seed}").finish()["b"].held_out.macro_f1


def _held_out_by_epoch() -> tuple[np.ndarray, Corpus]:
    """[epochs, rows, labels], from fits that learn from all of their four folds."""
    recipe = replace(_RECIPE, patience=0, epochs=EPOCHS)
    method = PaperTraining(make_job(recipe, "b", test=False))
    folder, corpus = RunFolder(_RUNS / "epochs", method.identity), method.job.corpus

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
