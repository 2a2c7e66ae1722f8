"""A student's run: a held-out student for each fold to be scored, then one that learns from all."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoModelForSequenceClassification, PreTrainedModel, set_seed

from olid_hf.corpora.entry import Row
from olid_hf.corpora.folds import Corpus, texts_of
from olid_hf.corpora.labels import given_probabilities
from olid_hf.generated.foreign_posts import foreign_rows
from olid_hf.generated.written_posts import HELD_OUT_SHARE, written_rows
from olid_hf.heads import CATEGORIES, LANGUAGE, Heads
from olid_hf.training.cross_validation import gather_folds
from olid_hf.training.distillation import calibration, passages
from olid_hf.training.distillation.copies import CALM, marked_text, with_copies
from olid_hf.training.distillation.grounding import grounded, piece_features
from olid_hf.training.distillation.recipes import TaughtRecipe
from olid_hf.training.distillation.span_training import SpanTrainer, encode_marked
from olid_hf.training.distillation.subwords import piece_texts, train_tokenizer
from olid_hf.training.distillation.taught_run import FINAL, TaughtRun
from olid_hf.training.distillation.teachers import OutsideTeacher, Teacher, record_vote
from olid_hf.training.examples import Examples
from olid_hf.training.initial_models import Start
from olid_hf.training.progress import say
from olid_hf.training.records import Job, Outcome
from olid_hf.training.trainer import OlidTrainer

# Random words of another language are seldom rude, but nobody has looked.
WEIGHT_OF_FOREIGN_CALM = 0.2


class StudentStart(Start):
    """A new vocabulary, with what its pieces mean to pretrained encoders."""

    def __init__(self, recipe: TaughtRecipe, corpus: Corpus, texts: list[str]) -> None:
        super().__init__(recipe, corpus)
        assert recipe.vectors
        say("Learning the vocabulary.")
        self.tokenizer = train_tokenizer(texts, recipe.config["vocab_size"])
        encoders = [recipe.vectors, *recipe.more_vectors]
        self.features = piece_features(encoders, piece_texts(self.tokenizer))

    def new_model(self, fold: int, rows: list[Row], dropout: float | None) -> PreTrainedModel:
        return self.build(dropout, vocab_size=len(self.tokenizer))


class StudentRun(TaughtRun):
    def __init__(
        self, job: Job, output: Path, teachers: list[Teacher | OutsideTeacher], cache: Path
    ) -> None:
        super().__init__(job, output, teachers, cache)
        self.job = replace(job, corpus=self._with_generated_held_out(job.corpus))

    @cached_property
    def passages(self) -> list[Row]:
        recipe = self.recipe
        from_files = [row for row in self.posts if row["fold"] == passages.NO_FOLD]
        posts = [row for row in self.posts if row["fold"] != passages.NO_FOLD]
        posts += passages.first_of_each(from_files, {}, recipe.most_unlabelled)
        varied = passages.variations(posts, recipe.variations, self.job.seed)
        return posts + varied + passages.dictionary_rows(recipe.dictionary_words)

    def examples(self, index: int, seed: int) -> Examples:
        heads = self.job.corpus.heads
        rows, targets = self.lessons(self.passages, index, seed)
        offence = targets[:, heads.labels.index("OFF")].tolist()
        texts = list(map(marked_text, rows, offence))
        words = [
            row["text"]
            for row, score in zip(rows, offence, strict=True)
            if score < CALM and row["text"].isalpha()
        ]
        if LANGUAGE in heads:
            targets[:, heads.columns[LANGUAGE.name]] = 1
        texts, targets = with_copies(texts, targets, heads, words, seed)
        if foreign := self._foreign(self.recipe.foreign_posts, seed):
            given = given_probabilities(foreign, heads)
            given[:, heads.columns["a"]] = WEIGHT_OF_FOREIGN_CALM, 0
            texts, targets = texts + texts_of(foreign), np.vstack([targets, given])
        inputs = encode_marked(
            self.start.tokenizer.backend_tokenizer, texts, self.recipe.max_tokens
        )
        return Examples(inputs, targets)

    def _foreign(self, count: int, seed: int) -> list[Row]:
        return foreign_rows(count, seed) if self.recipe.foreign_posts else []

    def _with_generated_held_out(self, corpus: Corpus) -> Corpus:
        """The corpora have too few threats to calibrate on, and no other languages.

        These rows count for the independent labels alone, so no level's score rests on them.
        """
        recipe, seed = self.recipe, self.job.seed + 1000
        heads = Heads([*corpus.heads, LANGUAGE]) if recipe.foreign_posts else corpus.heads
        count = recipe.written_posts // HELD_OUT_SHARE // 4 if heads.independent_labels else 0
        extra = [
            {key: row[key] for key in ("id", "text")}
            | {"probabilities": row["probabilities"] | {"english": 1.0}}
            for row in written_rows(count, seed, held_out=True)
        ]
        extra += self._foreign(count // 4, seed)
        folds = np.append(corpus.folds, np.zeros(len(extra), int))
        return replace(corpus, heads=heads, rows=corpus.rows + extra, folds=folds)

    def _new_start(self) -> Start:
        recipe, seed = self.recipe, self.job.seed
        rows = [row for row in self.passages if "corpus" in row]
        rows += written_rows(recipe.written_posts // 3, seed)
        rows += self._foreign(recipe.foreign_posts // 3, seed)
        start = StudentStart(recipe, self.job.corpus, texts_of(rows))
        if CATEGORIES in self.job.corpus.heads:
            start.provenance["calibration"] = self._calibration_posts()
        return start

    def _calibration_posts(self) -> dict[str, float]:
        corpus = self.job.corpus
        given = given_probabilities(corpus.rows, corpus.heads)
        categories = given[:, corpus.heads.columns[CATEGORIES.name]]
        used = (corpus.folds < self.job.fits) & ~np.isnan(categories).all(1)
        offensive = (given[:, corpus.heads.labels.index("OFF")] > 0.5) | (categories > 0.5).any(1)
        return {
            "posts": int(used.sum()),
            "offensive_share": float(offensive[used].mean()),
            "model_written_share": float(used[len(self.corpus.rows) :].sum() / used.sum()),
        }

    def _fits(self) -> list[Path]:
        fits = super()._fits()
        if self.recipe.final_fit:
            fits.append(self.folder.step("all-folds", partial(self._save_fit, FINAL)))
        return fits

    def _train(self, index: int, scratch: Path) -> OlidTrainer:
        recipe, start, seed = self.recipe, self.start, 100 * self.job.seed + index
        training = self.examples(index, seed)
        set_seed(seed)
        model = start.new_model(index, [], recipe.dropout)
        title = "Final student" if index == FINAL else f"Student {index + 1} of {self.job.fits}"
        trainer = SpanTrainer(model, start.tokenizer, recipe, scratch, title, seed, training)
        assert isinstance(start, StudentStart)
        with grounded(model, start.features):
            trainer.train()
        # Scored as it is stored, in 16 bits.
        model.half().float()
        return trainer

    def _saved(self, fits: list[Path]) -> Path:
        return fits[-1 if self.recipe.final_fit else 0]

    def _outcome(self, fits: list[Path]) -> Outcome:
        corpus, held_out = self.job.corpus, gather_folds(self.job, fits[: self.job.fits]).held_out
        true = given_probabilities(corpus.rows, corpus.heads)
        self._scaling = calibration.fit_scaling(true, held_out, corpus.heads)
        test = np.load(self._saved(fits) / "probabilities.npz")["test"]
        return Outcome(calibration.scaled(held_out, self._scaling), test)

    def _combine(self, fits: list[Path]) -> PreTrainedModel:
        model = AutoModelForSequenceClassification.from_pretrained(self._saved(fits))
        calibration.scale_last_layer(model.head, self._scaling)
        return model

    def _save(self, model: Any) -> None:
        if self.own:
            record_vote(
                self.own, replace(self.job, corpus=self.corpus), self.folder.path / "teacher"
            )
        # The config still says float32, so the weights are widened on loading.
        halved = {name: weights.half() for name, weights in model.state_dict().items()}
        model.save_pretrained(self.folder.path, state_dict=halved)
