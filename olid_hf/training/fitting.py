"""One fit: from a start and labelled rows to a trainer that is ready to run."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from transformers import set_seed

from olid_hf.corpora.folds import Row, set_aside
from olid_hf.corpora.labels import given_probabilities
from olid_hf.generated.counterfactuals import counterfactual_rows
from olid_hf.heads import Heads
from olid_hf.training.examples import Examples, class_weights, oversample, undersample
from olid_hf.training.initial_models import Start
from olid_hf.training.recipes import Recipe
from olid_hf.training.trainer import OlidTrainer

STOPPING_SHARE = 10  # one row in this many


def prepare_fit(
    recipe: Recipe,
    start: Start,
    rows: list[Row],
    fold: int,
    seed: int,
    scratch: Path,
    title: str,
    trainer: Callable[..., OlidTrainer] = OlidTrainer,
) -> OlidTrainer:
    seed = 100 * seed + fold
    asked = start.corpus.heads
    stopping_rows: list[Row] = []
    if recipe.patience:
        rows, stopping_rows = set_aside(rows, asked, STOPPING_SHARE, seed)
    set_seed(seed)
    model = start.new_model(fold, rows, recipe.dropout)
    heads = Heads.of(model.config)

    weights = class_weights(given_probabilities(rows, heads), heads)
    if recipe.balance == "oversample":
        rows = oversample(rows, asked, seed)
    if recipe.balance == "undersample":
        rows = undersample(rows, asked, seed)
    if recipe.counterfactuals and "a" in asked.names:
        rows = rows + counterfactual_rows(recipe.counterfactuals, seed)
    training = Examples(start.inputs(rows), given_probabilities(rows, heads))
    stopping = Examples(start.inputs(stopping_rows), given_probabilities(stopping_rows, heads))
    if recipe.balance == "weights":
        training.targets *= weights
    if recipe.balance != "none":
        stopping.targets *= weights

    return trainer(model, start.tokenizer, recipe, scratch, title, seed, training, stopping or None)


def asked_columns(probabilities: np.ndarray, trainer: OlidTrainer, asked: Heads) -> np.ndarray:
    """A checkpoint may answer more heads than the run trains and scores."""
    return probabilities[:, [trainer.heads.labels.index(label) for label in asked.labels]]
