"""One fit: from a start and labelled rows to a trainer that is ready to run."""

from pathlib import Path

import numpy as np
from transformers import set_seed

from olid_hf.corpora.folds import Row, set_aside
from olid_hf.generated.counterfactuals import counterfactual_rows
from olid_hf.heads import label_columns
from olid_hf.training.examples import (
    Examples,
    class_weights,
    one_hot_targets,
    oversample,
    weigh_by_reach,
)
from olid_hf.training.initial_models import CheckpointStart, Start
from olid_hf.training.recipes import Recipe
from olid_hf.training.trainer import OlidTrainer

STOPPING_SHARE = 10  # one row in this many


def prepare_fit(
    recipe: Recipe, start: Start, rows: list[Row], fold: int, seed: int, scratch: Path, title: str
) -> OlidTrainer:
    seed = 100 * seed + fold
    asked = start.corpus.levels
    stopping_rows: list[Row] = []
    if recipe.patience:
        rows, stopping_rows = set_aside(rows, asked, STOPPING_SHARE, seed)
    set_seed(seed)
    model = start.new_model(fold, rows, recipe.dropout)
    levels = tuple(model.config.level_labels)

    weights = class_weights(one_hot_targets(rows, levels), levels)
    if recipe.balance == "oversample":
        rows = oversample(rows, asked, seed)
    if recipe.counterfactuals and "a" in asked:
        rows = rows + counterfactual_rows(recipe.counterfactuals, seed)
    training = Examples(start.inputs(rows), one_hot_targets(rows, levels))
    stopping = Examples(start.inputs(stopping_rows), one_hot_targets(stopping_rows, levels))
    if recipe.balance == "weights":
        training.targets *= weights
    if recipe.balance != "none":
        stopping.targets *= weights

    trainer = OlidTrainer(
        model, start.tokenizer, recipe, scratch, title, seed, training, stopping or None
    )
    if isinstance(start, CheckpointStart):
        _keep_unlabelled_levels(trainer, training, levels, asked)
    return trainer


def asked_columns(
    probabilities: np.ndarray, trainer: OlidTrainer, asked: tuple[str, ...]
) -> np.ndarray:
    """A checkpoint may answer more levels than the run trains and scores."""
    columns = label_columns(trainer.model.config.level_labels)
    return np.hstack([probabilities[:, columns[level]] for level in asked])


def _keep_unlabelled_levels(
    trainer: OlidTrainer, training: Examples, levels: tuple[str, ...], asked: tuple[str, ...]
) -> None:
    """Levels with no new labels are taught their own old answers, or they would drift."""
    own = weigh_by_reach(trainer.probabilities(training.inputs), levels)
    for level, columns in label_columns(levels).items():
        if level not in asked:
            training.targets[:, columns] = own[:, columns]
