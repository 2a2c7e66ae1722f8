"""What the two built-in networks start from."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import PreTrainedModel

from olid_hf.corpora.entry import Row
from olid_hf.corpora.folds import Corpus, texts_of
from olid_hf.heads import Heads
from olid_hf.models.architectures import ARCHITECTURES
from olid_hf.training.distillation.grounding import grounded, piece_features
from olid_hf.training.distillation.pupil import OLID_HEAD, Inputs
from olid_hf.training.distillation.recipes import TaughtRecipe
from olid_hf.training.distillation.vocabulary import learn_vocabulary
from olid_hf.training.initial_models import Start
from olid_hf.training.progress import say
from olid_hf.training.seen_rows import only_seen_rows
from olid_hf.vectors.encoders import load_encoder


class TaughtStart(Start):
    """A vocabulary for `rows`, with what its pieces mean to pretrained encoders."""

    recipe: TaughtRecipe

    def __init__(self, recipe: TaughtRecipe, corpus: Corpus, rows: list[Row]) -> None:
        super().__init__(recipe, corpus)
        self.encoder, own = load_encoder(recipe.encoder or recipe.vectors or "")
        say("Learning the vocabulary.")
        offensive = [row for row in rows if row.get("subtask_a") == "OFF"]
        vocabulary = learn_vocabulary(own, texts_of(rows), texts_of(offensive))
        self.tokenizer = vocabulary.tokenizer
        self.tables = [vocabulary.vectors(self.encoder, own)]
        self.tables += [vocabulary.vectors(*load_encoder(name)) for name in recipe.more_vectors]

    def new_model(self, fold: int, rows: list[Row], dropout: float | None) -> PreTrainedModel:
        network: Any = ARCHITECTURES[self.recipe.architecture]
        settings = self.recipe.config | Heads([*self.corpus.heads, OLID_HEAD]).to_settings()
        if not self.recipe.encoder:
            return network(network.config_class(**settings, vocab_size=len(self.tokenizer)))

        config = copy.deepcopy(self.encoder.config)
        # Dropout would double a CPU's work, and few posts are seen twice.
        config.update({name: 0.0 for name in config.to_dict() if name.endswith("dropout_prob")})
        config.update({"vocab_size": len(self.tokenizer), "name_or_path": ""})
        model: Any = network(network.config_class(**settings, encoder_config=config))
        table, weights = (
            self.encoder.get_input_embeddings().weight,
            self.encoder.state_dict(keep_vars=True),
        )
        model.encoder.load_state_dict(
            {name: self.tables[0] if x is table else x for name, x in weights.items()}, strict=False
        )
        for layer in (model.attention.query, model.head, model.token_head):
            torch.nn.init.normal_(layer.weight, std=0.01)
        torch.nn.init.constant_(model.token_head.bias, -3)  # Few tokens offend.
        return model

    @contextmanager
    def learning(self, model: Any) -> Iterator[None]:
        """Holds for a whole fit."""
        if self.recipe.encoder:
            yield
        else:
            with grounded(model, piece_features(self.tables)):
                yield

    @contextmanager
    def reading(self, model: Any, inputs: list[Inputs]) -> Iterator[None]:
        """Holds for one round."""
        if self.recipe.encoder:
            with only_seen_rows(model, inputs, pad_id=0):
                yield
        else:
            yield
