"""How a run makes a fit. Fine-tuning and distillation are methods too, in their own modules."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from transformers import (
    TrainerCallback,
    set_seed,
)

from olid_hf.data.folds import POOLED_FOLDS, set_aside
from olid_hf.data.rows import Row, class_ids, given_probabilities, texts_of
from olid_hf.data.written_posts import counterfactual_rows
from olid_hf.errors import OlidError
from olid_hf.evaluation.scores import macro_f1
from olid_hf.heads import NO_LABEL, Heads
from olid_hf.saving import read_json, write_json
from olid_hf.training.calibration import decide, tune_offsets
from olid_hf.training.examples import Examples, class_weights, oversample, undersample
from olid_hf.training.factories import ModelFactory, factory_for
from olid_hf.training.job import Job
from olid_hf.training.pretraining import pretrain
from olid_hf.training.recipes import Recipe
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.scoring import Outcome, cpu_name
from olid_hf.training.trainer import (
    OlidTrainer,
    processes,
    say,
)

BATCH_SIZES = (16, 32, 64)
DROPOUTS = (0.1, 0.2, 0.3)
MOST_SEARCHED_EPOCHS = 8

STOPPING_SHARE = 10  # one row in this many
# No row is in this fold, so the fit that holds it out learns from all of them.
ALL_FOLDS = POOLED_FOLDS


class Fit(NamedTuple):
    """One trained model."""

    probabilities: Callable[[list[Row]], np.ndarray]  # with the job's heads side by side
    provenance: dict[str, Any]  # what its records should say of where it came from
    model: Any = None  # None if it leaves no checkpoint
    tokenizer: Any = None

    @classmethod
    def of(cls, trainer: OlidTrainer, factory: ModelFactory) -> "Fit":
        # A checkpoint may answer more heads than the run trains and scores.
        columns = [trainer.heads.labels.index(label) for label in factory.corpus.heads.labels]

        def probabilities(rows: list[Row]) -> np.ndarray:
            return trainer.probabilities(factory.inputs(rows))[:, columns]

        return cls(probabilities, factory.provenance, trainer.model, factory.tokenizer)


class Method:
    """How a `Run` makes each of its fits. `index` is the fold that the fit holds out."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.identity = job.identity  # A folder is resumed only by a run with the same.

    def prepare(self, index: int, folder: RunFolder) -> None:
        """Do what has saved steps of its own, or should fail before anything is written."""

    def fit(self, index: int, scratch: Path) -> Fit:
        raise NotImplementedError

    def findings(self, outcome: Outcome, folder: RunFolder) -> dict[str, Any]:
        """What else the records should say, once the model is saved."""
        return {}

    def title(self, index: int) -> str:
        return "All folds" if index == ALL_FOLDS else f"Fold {index + 1} of {self.job.fits}"


class Supervised(Method):
    """Trains a network on the rows' own labels."""

    factory: ModelFactory

    def __init__(self, job: Job) -> None:
        heads = job.corpus.heads
        if job.recipe.architecture == "stock" and (len(heads) > 1 or not heads[0].exclusive):
            raise OlidError(
                "A stock classifier has one head. Choose --subtask a, b or c, or the recipe "
                "`hierarchical`."
            )
        super().__init__(job)
        self.recipe = job.recipe  # with the settings that any search chose

    def prepare(self, index: int, folder: RunFolder) -> None:
        if hasattr(self, "factory"):
            return
        job = self.job
        adapted = pretrain(job, folder) if job.recipe.unlabelled else None
        self.factory = factory_for(job.recipe, job.corpus, adapted, folder.step_path(fit_name(0)))
        if job.recipe.search:
            best = self._search(folder)[0]
            settings = {name: best[name] for name in ("batch_size", "dropout", "epochs")}
            self.recipe = replace(job.recipe, patience=0, **settings)

    def fit(self, index: int, scratch: Path) -> Fit:
        recipe, title = self.recipe, self.title(index)
        trainer = self.trainer(recipe, index, scratch, title)
        trainer.train()
        if recipe.refit and recipe.patience:
            recipe = replace(recipe, patience=0, epochs=trainer.best_epoch)
            trainer = self.trainer(recipe, index, scratch, f"{title}, refit")
            trainer.train()
        fit = Fit.of(trainer, self.factory)
        return fit._replace(provenance=fit.provenance | trainer.facts)

    def findings(self, outcome: Outcome, folder: RunFolder) -> dict[str, Any]:
        return {"search": self._search(folder)} if self.job.recipe.search else {}

    def trainer(self, recipe: Recipe, index: int, scratch: Path, title: str) -> OlidTrainer:
        """A trainer with a new model and its examples, ready to run."""
        factory, asked = self.factory, self.job.corpus.heads
        seed, (rows, _) = 100 * self.job.seed + index, self.job.corpus.split(index)
        stopping_rows: list[Row] = []
        if recipe.patience:
            rows, stopping_rows = set_aside(rows, asked, STOPPING_SHARE, seed)
        set_seed(seed)
        model = factory.new_model(index, rows, recipe.dropout)
        heads = Heads.of(model.config)

        weights = class_weights(given_probabilities(rows, heads), heads)
        if recipe.balance == "oversample":
            rows = oversample(rows, asked, seed)
        if recipe.balance == "undersample":
            rows = undersample(rows, asked, seed)
        if recipe.counterfactuals and "a" in asked.names:
            rows = rows + counterfactual_rows(recipe.counterfactuals, seed)
        training, stopping = (
            Examples(factory.inputs(part), given_probabilities(part, heads))
            for part in (rows, stopping_rows)
        )
        if recipe.balance == "weights":
            training.targets *= weights
        if recipe.balance != "none":
            stopping.targets *= weights
        return self._new_trainer(
            model, factory.tokenizer, recipe, scratch, title, seed, training, stopping or None
        )

    def held_out_by_epoch(
        self, recipe: Recipe, index: int, scratch: Path, title: str
    ) -> list[np.ndarray]:
        """One fit stands for every number of epochs, since the rate does not depend on it."""
        trainer, found = self.trainer(recipe, index, scratch, title), []
        inputs = self.factory.inputs(self.job.corpus.split(index)[1])

        class ScoreEachEpoch(TrainerCallback):
            def on_epoch_end(self, *args: Any, **kwargs: Any) -> None:
                found.append(trainer.probabilities(inputs))

        trainer.add_callback(ScoreEachEpoch())
        trainer.train()
        return found

    def _new_trainer(self, *arguments: Any) -> OlidTrainer:
        return OlidTrainer(*arguments)

    def _search(self, folder: RunFolder) -> list[dict[str, Any]]:
        """Paper 2's grid search: every setting with its macro-F1 on the first fold, best first."""
        base = self.job.recipe
        base = replace(base, epochs=min(base.epochs, MOST_SEARCHED_EPOCHS), patience=0)
        results = []
        for batch_size, dropout in product(BATCH_SIZES, DROPOUTS):
            recipe = replace(base, batch_size=batch_size, dropout=dropout)
            done = folder.step(f"search-{batch_size}-{dropout}", partial(self._try, recipe))
            results += read_json(done / "scores.json")
        return sorted(results, key=lambda result: -result["macro_f1"])

    def _try(self, recipe: Recipe, draft: Path) -> None:
        corpus, title = self.job.corpus, f"Batch size {recipe.batch_size}, dropout {recipe.dropout}"
        setting = {"batch_size": recipe.batch_size, "dropout": recipe.dropout}
        _, held_out = corpus.split(0)
        results = [
            setting | {"epochs": epochs, "macro_f1": _mean_macro_f1(scores, held_out, corpus.heads)}
            for epochs, scores in enumerate(self.held_out_by_epoch(recipe, 0, draft, title), 1)
        ]
        if processes().is_main_process:
            write_json(draft / "scores.json", results)


class Tfidf(Method):
    """TF-IDF with logistic regression, on the same folds and decision rule as the networks."""

    def fit(self, index: int, scratch: Path) -> Fit:
        say(self.title(index))
        corpus, config = self.job.corpus, self.job.recipe.config
        (head,), (rows, _) = corpus.heads, corpus.split(index)
        features = make_union(
            *(
                TfidfVectorizer(analyzer=unit, ngram_range=config[key], min_df=2, sublinear_tf=True)
                for key, unit in (("word_ngrams", "word"), ("character_ngrams", "char_wb"))
                if key in config
            )
        )
        model = make_pipeline(features, LogisticRegression(C=config["C"], max_iter=1000))
        model.fit(texts_of(rows), class_ids(rows, head))

        def probabilities(rows: list[Row]) -> np.ndarray:
            return model.predict_proba(texts_of(rows)) if rows else np.empty((0, len(head.labels)))

        return Fit(probabilities, {"settings": config, "hardware": cpu_name()})


def fit_name(index: int) -> str:
    return "all-folds" if index == ALL_FOLDS else f"fold-{index}"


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
