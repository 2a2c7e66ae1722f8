"""A run whose labels are completed by teachers. By itself it trains an encoder on a sample."""

from functools import cached_property
from pathlib import Path

import numpy as np
from transformers import set_seed

from olid_hf.corpora.entry import Row
from olid_hf.corpora.folds import FOLDS, texts_of
from olid_hf.corpora.labels import given_probabilities
from olid_hf.generated.counterfactuals import counterfactual_rows
from olid_hf.generated.written_posts import written_rows
from olid_hf.training.cross_validation import Run
from olid_hf.training.distillation.credits import other_sources
from olid_hf.training.distillation.passages import read_unlabelled, real_posts, short_sample
from olid_hf.training.distillation.recipes import TaughtRecipe
from olid_hf.training.distillation.targets import fill, mean_of_known
from olid_hf.training.distillation.teachers import OutsideTeacher, Teacher, without_placeholders
from olid_hf.training.examples import Examples, encode
from olid_hf.training.initial_models import HierarchicalStart, Start
from olid_hf.training.records import Job
from olid_hf.training.trainer import OlidTrainer

# The index of the fit that holds no fold out.
FINAL = FOLDS
# Patterns are surer of a post's target than OLID's raters were, and should not outvote them.
WEIGHT_OF_WRITTEN_TARGETS = 0.25


class TaughtRun(Run):
    def __init__(
        self, job: Job, output: Path, teachers: list[Teacher | OutsideTeacher], cache: Path
    ) -> None:
        assert isinstance(job.recipe, TaughtRecipe)
        self.recipe, self.cache, self.corpus = job.recipe, cache, job.corpus
        self.teachers = teachers
        self.own = [teacher for teacher in teachers if isinstance(teacher, Teacher)]
        self.outside = [teacher for teacher in teachers if isinstance(teacher, OutsideTeacher)]
        for teacher in self.own:
            teacher.check_shares_folds(job.corpus, job.seed)
        super().__init__(job, output, teachers=[teacher.fingerprint for teacher in teachers])

    @cached_property
    def posts(self) -> list[Row]:
        unlabelled = read_unlabelled(self.recipe.unlabelled, self.corpus)
        return real_posts(self.corpus, unlabelled, self.job.seed)

    @cached_property
    def sample(self) -> list[Row]:
        return short_sample(self.posts, self.recipe)

    @cached_property
    def start(self) -> Start:
        start = self._new_start()
        names = [name for teacher in self.own for name in teacher.record["encoders"]]
        names += [teacher.fingerprint for teacher in self.outside]
        start.provenance |= {"teachers": names, "other_sources": other_sources(self.recipe, names)}
        return start

    def lessons(self, rows: list[Row], index: int, seed: int) -> tuple[list[Row], np.ndarray]:
        """The rows that owe nothing to fold `index`, then written ones, with their targets."""
        heads, recipe = self.job.corpus.heads, self.recipe
        rows = [row for row in rows if index == FINAL or row["fold"] != index]
        rows += [row for row in rows if row.get("subtask_b")] * (recipe.olid_repeats - 1)
        gold = given_probabilities(rows, heads)
        targets = fill(gold, self._vote(rows, index), heads, recipe.gold_share)

        written = written_rows(recipe.written_posts, seed)
        written += counterfactual_rows(recipe.counterfactuals, seed)
        given = given_probabilities(written, heads)
        for head in heads.exclusive[1:]:
            given[:, heads.columns[head.name]] *= WEIGHT_OF_WRITTEN_TARGETS
        return rows + written, np.vstack([targets, given])

    def _vote(self, rows: list[Row], index: int) -> np.ndarray:
        """A post that its raters cleared of every category leaves nothing to ask."""
        labels, votes = self.job.corpus.heads.labels, []
        doubtful = [i for i, row in enumerate(rows) if row.get("probabilities", {}).get("OFF") != 0]
        sampled = {row["text"] for row in self.sample if row.get("subtask_a") != "NOT"}
        for teacher in self.teachers:
            votes.append(np.full((len(rows), len(labels)), np.nan, np.float32))
            is_own = isinstance(teacher, Teacher)
            asked = [i for i in doubtful if is_own or rows[i]["text"] in sampled]
            texts = [rows[i]["text"] for i in asked]
            if isinstance(teacher, Teacher):
                answers = teacher.label(None if index == FINAL else index, texts, self.cache)
            else:
                answers = teacher.label(list(map(without_placeholders, texts)), self.cache)
            for label in answers.keys() & labels:
                votes[-1][asked, labels.index(label)] = answers[label]
        return mean_of_known(votes)

    def _new_start(self) -> Start:
        assert self.recipe.encoder
        return HierarchicalStart(self.recipe, self.job.corpus, self.recipe.encoder)

    def _train(self, index: int, scratch: Path) -> OlidTrainer:
        start, seed = self.start, 100 * self.job.seed + index
        rows, targets = self.lessons(self.sample, index, seed)
        training = Examples(encode(start.tokenizer, texts_of(rows)), targets)
        set_seed(seed)
        model = start.new_model(index, [], self.recipe.dropout)
        title = f"Fold {index + 1} of {self.job.fits}"
        trainer = OlidTrainer(model, start.tokenizer, self.recipe, scratch, title, seed, training)
        trainer.train()
        return trainer
