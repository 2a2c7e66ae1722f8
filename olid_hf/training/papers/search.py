"""Paper 2's grid search over batch size, dropout and epochs, on an 80:20 split."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from transformers import TrainerCallback

from olid_hf.corpora.entry import Row
from olid_hf.corpora.labels import class_ids
from olid_hf.evaluation.scores import macro_f1
from olid_hf.heads import NO_LABEL, Heads
from olid_hf.saving import read_json, write_json
from olid_hf.training.decision import decide, tune_offsets
from olid_hf.training.fitting import prepare_fit
from olid_hf.training.initial_models import Start
from olid_hf.training.progress import processes
from olid_hf.training.recipes import Recipe
from olid_hf.training.records import Job
from olid_hf.training.run_folder import RunFolder

BATCH_SIZES = (16, 32, 64)
DROPOUTS = (0.1, 0.2, 0.3)
MOST_EPOCHS = 8


def search(job: Job, start: Start, folder: RunFolder) -> list[dict[str, Any]]:
    """Every setting with its macro-F1 on the first fold, best first."""
    results = []
    for batch_size, dropout in product(BATCH_SIZES, DROPOUTS):
        recipe = replace(
            job.recipe,
            batch_size=batch_size,
            dropout=dropout,
            epochs=min(job.recipe.epochs, MOST_EPOCHS),
            patience=0,
        )
        done = folder.step(f"search-{batch_size}-{dropout}", partial(_try, recipe, job, start))
        results += read_json(done / "scores.json")
    return sorted(results, key=lambda result: -result["macro_f1"])


def best_recipe(recipe: Recipe, results: list[dict[str, Any]]) -> Recipe:
    if not results:
        return recipe
    best = {name: results[0][name] for name in ("batch_size", "dropout", "epochs")}
    return replace(recipe, patience=0, **best)


def _try(recipe: Recipe, job: Job, start: Start, draft: Path) -> None:
    rows, held_out = job.corpus.split(0)
    title = f"Batch size {recipe.batch_size}, dropout {recipe.dropout}"
    trainer = prepare_fit(recipe, start, rows, 0, job.seed, draft, title)
    inputs = start.inputs(held_out)
    results: list[dict[str, Any]] = []

    class ScoreEachEpoch(TrainerCallback):
        """One fit stands for every number of epochs, since the rate does not depend on it."""

        def on_epoch_end(self, *args: Any, **kwargs: Any) -> None:
            score = _mean_macro_f1(trainer.probabilities(inputs), held_out, job.corpus.heads)
            setting = {"batch_size": recipe.batch_size, "dropout": recipe.dropout}
            results.append(setting | {"epochs": len(results) + 1, "macro_f1": score})

    trainer.add_callback(ScoreEachEpoch())
    trainer.train()
    if processes().is_main_process:
        write_json(draft / "scores.json", results)


def _mean_macro_f1(probabilities: np.ndarray, rows: list[Row], heads: Heads) -> float:
    scores = []
    for head in heads.exclusive:
        true = class_ids(rows, head)
        own, true = (
            probabilities[true != NO_LABEL, heads.columns[head.name]],
            true[true != NO_LABEL],
        )
        scores.append(macro_f1(true, decide(own, tune_offsets(own, true)), len(head.labels)))
    return float(np.mean(scores))
