"""A student's run: a held-out student for each fold to be scored, then one that learns from all."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from transformers import AutoModelForSequenceClassification, PreTrainedModel, set_seed

from olid_hf.corpora.folds import FOLDS, Corpus, Row, texts_of
from olid_hf.corpora.labels import given_probabilities, weigh_by_reach
from olid_hf.generated.counterfactuals import counterfactual_rows
from olid_hf.heads import OLID
from olid_hf.training.cross_validation import Run, gather_folds
from olid_hf.training.distillation.passages import (
    Passages,
    passages_to_label,
    read_unlabelled,
    with_copies,
)
from olid_hf.training.distillation.subwords import piece_texts, train_tokenizer
from olid_hf.training.distillation.teachers import Teacher, encoders_of, record_vote
from olid_hf.training.examples import Examples, encode
from olid_hf.training.initial_models import Start
from olid_hf.training.progress import say
from olid_hf.training.recipes import Recipe
from olid_hf.training.records import Job, Outcome
from olid_hf.training.trainer import OlidTrainer
from olid_hf.vectors.sources import mean_piece_embeddings

# The index of the fit that holds no fold out.
FINAL = FOLDS


class StudentStart(Start):
    """A new vocabulary, whose pieces start at what they mean to a pretrained encoder."""

    def __init__(self, recipe: Recipe, corpus: Corpus, texts: list[str]) -> None:
        super().__init__(recipe, corpus)
        assert recipe.vectors
        say("Learning the vocabulary.")
        self.tokenizer = train_tokenizer(texts, recipe.config["vocab_size"], recipe.max_tokens)
        pieces = piece_texts(self.tokenizer)
        vectors = mean_piece_embeddings(recipe.vectors, pieces, recipe.config["embedding_size"])
        self.vectors = torch.from_numpy(normalize(vectors))

    def new_model(self, fold: int, rows: list[Row], dropout: float | None) -> PreTrainedModel:
        model = self.build(dropout, vocab_size=len(self.tokenizer))
        model.embeddings.weight.data.copy_(self.vectors)
        return model


class Distillation(Run):
    def __init__(self, job: Job, output: Path, teachers: list[Teacher], cache: Path) -> None:
        for teacher in teachers:
            teacher.check_shares_folds(job.corpus, job.seed)
        super().__init__(job, output, teachers=[teacher.fingerprint for teacher in teachers])
        self.teachers, self.cache = teachers, cache

    @cached_property
    def unlabelled(self) -> list[str]:
        return read_unlabelled(self.job.recipe.unlabelled, self.job.corpus)

    @cached_property
    def passages(self) -> Passages:
        return passages_to_label(self.job.corpus, self.unlabelled, self.job.seed)

    @cached_property
    def start(self) -> Start:
        recipe, corpus = self.job.recipe, self.job.corpus
        written = counterfactual_rows(recipe.counterfactuals // 10, self.job.seed)
        start = StudentStart(recipe, corpus, self.unlabelled + texts_of(corpus.rows + written))
        start.provenance = {
            "teachers": encoders_of(self.teachers),
            "unlabelled_posts": len(self.unlabelled),
        }
        return start

    def final_fit(self) -> Path:
        return self.folder.step("all-folds", partial(self._save_fit, FINAL))

    def _fits(self) -> list[Path]:
        return [*super()._fits(), self.final_fit()]

    def _train(self, index: int, scratch: Path) -> OlidTrainer:
        recipe, start, seed = self.job.recipe, self.start, 100 * self.job.seed + index
        texts, targets = with_copies(*self.lessons(index, seed), seed)
        training = Examples(encode(start.tokenizer, texts), targets)
        set_seed(seed)
        model = start.new_model(index, [], recipe.dropout)
        title = "Final student" if index == FINAL else f"Student {index + 1} of {self.job.fits}"
        trainer = OlidTrainer(model, start.tokenizer, recipe, scratch, title, seed, training)
        trainer.train()
        # Scored as it is stored, in 16 bits.
        model.half().float()
        return trainer

    def lessons(self, index: int, seed: int) -> tuple[list[str], np.ndarray]:
        """Texts and targets that owe nothing to fold `index`, directly or through a teacher."""
        texts = self.passages.texts
        votes = [
            teacher.vote(texts, self.cache, self.job.fits)
            if index == FINAL
            else teacher.label(index, texts, self.cache)
            for teacher in self.teachers
        ]
        kept = np.flatnonzero(self.passages.folds != index)
        targets = weigh_by_reach(np.mean(votes, axis=0)[kept], OLID)
        written = counterfactual_rows(self.job.recipe.counterfactuals, seed)
        return (
            [texts[row] for row in kept] + texts_of(written),
            np.vstack([targets, given_probabilities(written, OLID)]),
        )

    def _outcome(self, fits: list[Path]) -> Outcome:
        test = np.load(fits[-1] / "probabilities.npz")["test"]
        return replace(gather_folds(self.job, fits[:-1]), test=test)

    def _combine(self, fits: list[Path]) -> PreTrainedModel:
        return AutoModelForSequenceClassification.from_pretrained(fits[-1])

    def _save(self, model: Any) -> None:
        record_vote(self.teachers, self.job, self.folder.path / "teacher")
        # The config still says float32, so the weights are widened on loading.
        halved = {name: weights.half() for name, weights in model.state_dict().items()}
        model.save_pretrained(self.folder.path, state_dict=halved)
