"""How a run trains each fit. A family of recipes subclasses these in a module of its own."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from transformers import PreTrainedModel, PreTrainedTokenizerBase, set_seed

from olid_hf.data.folds import POOLED_FOLDS, Corpus, set_aside
from olid_hf.data.rows import Row, class_ids, given_probabilities, texts_of
from olid_hf.heads import Heads
from olid_hf.models.architectures import ARCHITECTURES
from olid_hf.training.examples import Examples, class_weights, encode, oversample, undersample
from olid_hf.training.job import Job
from olid_hf.training.recipes import TrainerRecipe
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.scoring import Outcome, cpu_name
from olid_hf.training.trainer import OlidTrainer, say

STOPPING_SHARE = 10  # one row in this many
# No row is in this fold, so the fit that holds it out learns from all of them.
ALL_FOLDS = POOLED_FOLDS


class ModelFactory(ABC):
    """Holds what a run's fits share, such as the tokenizer, and makes each fit's first model."""

    tokenizer: PreTrainedTokenizerBase

    def __init__(self, recipe: Any, corpus: Corpus) -> None:
        self.recipe, self.corpus = recipe, corpus
        self.provenance: dict[str, Any] = {}
        self._encoded: dict[str, dict[str, list[int]]] = {}

    @abstractmethod
    def new_model(self, fold: int, rows: list[Row]) -> PreTrainedModel:
        """A model to be trained on `rows`. It may take nothing from the held-out ones."""

    def for_recipe(self, recipe: TrainerRecipe) -> Self:
        """This factory with another dropout, say, and the same tokenizer and tokenised posts."""
        factory = copy.copy(self)
        factory.recipe = recipe
        return factory

    def inputs(self, rows: Sequence[Row]) -> list[dict[str, list[int]]]:
        """Each text is tokenised once for all folds, since the papers' repairs are slow."""
        texts = texts_of(rows)
        new = [text for text in dict.fromkeys(texts) if text not in self._encoded]
        self._encoded.update(zip(new, encode(self.tokenizer, new), strict=True))
        return [self._encoded[text] for text in texts]

    def build(self, **settings: Any) -> Any:
        """A network of the recipe's architecture, with these settings in its config."""
        model_class = ARCHITECTURES[self.recipe.architecture]
        if self.recipe.dropout is not None:
            settings["dropout"] = self.recipe.dropout
        settings = self.recipe.config | settings | self.corpus.heads.to_settings()
        return model_class(model_class.config_class(**settings))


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
        self.identity = job.identity

    def prepare(self, index: int, folder: RunFolder) -> None:
        """Work before a fit that saves steps of its own, or should fail before any is written."""

    def fit(self, index: int, scratch: Path) -> Fit:
        raise NotImplementedError

    def languages(self, outcome: Outcome) -> list[str]:
        """The languages that the saved model will list as those that it reads."""
        return self.job.corpus.languages

    def findings(self, outcome: Outcome, folder: RunFolder) -> dict[str, Any]:
        """What else the records should say, once the model is saved."""
        return {}

    def title(self, index: int) -> str:
        return "All folds" if index == ALL_FOLDS else f"Fold {index + 1} of {self.job.fits}"


class Supervised(Method):
    """Trains a network on the rows' own labels. Each family of recipes has a subclass."""

    factory: ModelFactory

    def __init__(self, job: Job) -> None:
        assert isinstance(job.recipe, TrainerRecipe)
        super().__init__(job)
        self.recipe = job.recipe

    def prepare(self, index: int, folder: RunFolder) -> None:
        if not hasattr(self, "factory"):
            self.set_up(folder)

    def set_up(self, folder: RunFolder) -> None:
        """Make `factory`. This is called once, before the first fit that is not yet saved."""
        raise NotImplementedError

    def fit(self, index: int, scratch: Path) -> Fit:
        trainer = self.trained(index, scratch)
        fit = Fit.of(trainer, self.factory)
        return fit._replace(provenance=fit.provenance | trainer.facts)

    def trained(self, index: int, scratch: Path) -> OlidTrainer:
        trainer = self.trainer(self.recipe, index, scratch, self.title(index))
        trainer.train()
        return trainer

    def trainer(self, recipe: TrainerRecipe, index: int, scratch: Path, title: str) -> OlidTrainer:
        """A trainer with a new model and its examples, ready to run."""
        factory, asked = self.factory.for_recipe(recipe), self.job.corpus.heads
        seed, (rows, _) = 100 * self.job.seed + index, self.job.corpus.split(index)
        stopping_rows: list[Row] = []
        if recipe.patience:
            rows, stopping_rows = set_aside(rows, asked, STOPPING_SHARE, seed)
        set_seed(seed)
        model = factory.new_model(index, rows)
        heads = Heads.of(model.config)

        weights = class_weights(given_probabilities(rows, heads), heads)
        if recipe.balance == "oversample":
            rows = oversample(rows, asked, seed)
        if recipe.balance == "undersample":
            rows = undersample(rows, asked, seed)
        rows = rows + self._added_rows(seed)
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

    def _added_rows(self, seed: int) -> list[Row]:
        """Posts to train on that are not the corpus's."""
        return []

    def _new_trainer(self, *arguments: Any) -> OlidTrainer:
        return OlidTrainer(*arguments)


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
