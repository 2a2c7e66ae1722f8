"""A run that adapts a checkpoint, and checks what that gained and lost."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from transformers import PreTrainedModel

from olid_hf.corpora.folds import POOLED_FOLDS
from olid_hf.generated.written_posts import written_rows
from olid_hf.inference.checkpoint import locate, read_config
from olid_hf.inference.classifier import Classifier
from olid_hf.saving import read_json
from olid_hf.training import before_and_after
from olid_hf.training.cross_validation import Run, gather_folds
from olid_hf.training.fitting import prepare_fit
from olid_hf.training.initial_models import CheckpointStart
from olid_hf.training.recipes import ENCODER_TUNING, ENCODERS_NEW_HEADS, NEW_HEADS, Recipe
from olid_hf.training.records import Outcome
from olid_hf.training.rehearsal import RehearsingTrainer
from olid_hf.training.trainer import OlidTrainer

GENERAL_POSTS = 5000
# No row is in this fold, so its fit learns from all of them.
_FINAL = POOLED_FOLDS


def suited_to(recipe: Recipe, checkpoint: str, adds_heads: bool = False) -> Recipe:
    """The recipe `fine-tune`, with the settings for this kind of network."""
    config = read_config(locate(checkpoint))
    network = config.get("member_config", config)
    if "encoder_config" in network or not network["model_type"].startswith("olid-"):
        settings = ENCODERS_NEW_HEADS if adds_heads else ENCODER_TUNING
    else:
        settings = NEW_HEADS if adds_heads else {}
    return replace(recipe, start_from=checkpoint, **settings)


class FineTuningRun(Run):
    """The folds give the scores. One network that learns from every row is saved, so that it is
    as small and fast as the one it started from. An ensemble stays an ensemble of the folds.
    """

    start: CheckpointStart

    @cached_property
    def _general_posts(self) -> list[dict[str, list[int]]]:
        count = GENERAL_POSTS if self.job.recipe.rehearsal else 0
        return self.start.inputs(written_rows(count, self.job.seed))

    def _fits(self) -> list[Path]:
        fits = super()._fits()
        # Folds from a release that made no final fit do not have this key.
        self._provenance = read_json(fits[-1] / "provenance.json")
        if self._provenance.get("final_fit"):
            fits.append(self.folder.step("all-folds", partial(self._save_fit, _FINAL)))
        return fits

    def _train(self, index: int, scratch: Path) -> OlidTrainer:
        job, start = self.job, self.start
        rehearsing = partial(
            RehearsingTrainer,
            general=self._general_posts,
            taught=job.corpus.heads.labels,
            added=[label for head in start.added for label in head.labels],
        )
        title = "All rows" if index == _FINAL else f"Fold {index + 1} of {job.fits}"
        rows, _ = job.corpus.split(index)
        trainer = prepare_fit(job.recipe, start, rows, index, job.seed, scratch, title, rehearsing)
        trainer.train()
        return trainer

    def _outcome(self, fits: list[Path]) -> Outcome:
        outcome = gather_folds(self.job, fits[: self.job.fits])
        if not self._provenance.get("final_fit"):
            return outcome
        return Outcome(outcome.held_out, np.load(fits[-1] / "probabilities.npz")["test"])

    def _combine(self, fits: list[Path]) -> PreTrainedModel:
        return super()._combine(fits[self.job.fits :] or fits)

    def _stores_16_bits(self) -> bool:
        return bool(self._provenance.get("stored_in_16_bits"))

    def _findings(self, outcome: Outcome) -> dict[str, Any]:
        assert self.job.recipe.start_from
        before, after = self.job.recipe.start_from, str(self.folder.path)
        changes = {
            "own": before_and_after.on_own_rows(Classifier(before), self.job.corpus, outcome),
            "general": before_and_after.on_general_posts(before, after),
        }
        return {"before_and_after": changes}
