"""Trains pretrained encoders, with their stock head or with ours."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, normalizers
from torch import Tensor, nn
from transformers import (
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    DataCollatorForLanguageModeling,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    PreTrainedTokenizerFast,
    Trainer,
    set_seed,
)

from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, texts_of
from olid_hf.errors import OlidError
from olid_hf.inference.backend import add_length_guard
from olid_hf.models.integrity import FORMAT_VERSION
from olid_hf.saving import save_model
from olid_hf.training.built_in.normalizer import multilingual_normalizer, tweet_normalizer
from olid_hf.training.built_in.written_posts import counterfactual_rows
from olid_hf.training.examples import encode
from olid_hf.training.job import Job, read_unlabelled
from olid_hf.training.methods import ModelFactory, Supervised
from olid_hf.training.recipes import EncoderRecipe, HierarchicalRecipe
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.trainer import (
    OlidTrainer,
    processes,
    say,
    show_progress_as,
    training_arguments,
)
from olid_hf.training.vectors import load_encoder

PRETRAINING_EPOCHS, PRETRAINING_BATCH_SIZE, PRETRAINING_RATE = 1, 256, 5e-5
# A batch's logits over the whole vocabulary take 10 GB or more, so it is read in parts.
PARTS_ON_GPU, PARTS_ON_CPU = 2, 16


class StockTraining(Supervised):
    """Trains an `EncoderRecipe`."""

    recipe: EncoderRecipe

    def set_up(self, folder: RunFolder) -> None:
        self.factory = StockFactory(self.recipe, self.job.corpus)


class HierarchicalTraining(Supervised):
    """Trains a `HierarchicalRecipe`, after further pretraining if it has unlabelled posts."""

    recipe: HierarchicalRecipe

    def set_up(self, folder: RunFolder) -> None:
        recipe = self.recipe
        if recipe.unlabelled:
            recipe = replace(recipe, encoder=pretrain(recipe, self.job, folder))
        self.factory = HierarchicalFactory(recipe, self.job.corpus)

    def _added_rows(self, seed: int) -> list[Row]:
        has_level_a = "a" in self.job.corpus.heads.names
        return counterfactual_rows(self.recipe.counterfactuals, seed) if has_level_a else []

    def _new_trainer(self, *arguments: Any) -> OlidTrainer:
        return (_SeenRowsTrainer if self.recipe.many_languages else OlidTrainer)(*arguments)


class StockFactory(ModelFactory):
    """A pretrained encoder with its own classification head."""

    def __init__(self, recipe: EncoderRecipe, corpus: Corpus) -> None:
        if len(corpus.heads) > 1 or not corpus.heads[0].exclusive:
            raise OlidError(
                f"{recipe.name} is a stock classifier, which has one head. Choose subtask a, b or "
                "c, or the recipe `hierarchical`."
            )
        super().__init__(recipe, corpus)
        model, own = load_encoder(recipe.encoder)
        self.tokenizer = (
            tweet_tokenizer(own, recipe)
            if recipe.normalised
            else _as_plain_file(own, recipe.max_tokens)
        )
        add_length_guard(self.tokenizer.backend_tokenizer, _positions(model, own))

    def new_model(self, fold: int, rows: list[Row]) -> PreTrainedModel:
        labels = self.corpus.heads[0].labels
        model, _ = load_encoder(
            self.recipe.encoder,
            AutoModelForSequenceClassification,
            id2label=dict(enumerate(labels)),
            label2id={label: index for index, label in enumerate(labels)},
            ignore_mismatched_sizes=True,
        )
        model.config.update(self.corpus.heads.to_settings())
        model.config.update({"olid_format_version": FORMAT_VERSION})
        return model


class HierarchicalFactory(ModelFactory):
    """A pretrained encoder with our heads."""

    def __init__(self, recipe: HierarchicalRecipe, corpus: Corpus) -> None:
        super().__init__(recipe, corpus)
        self.encoder, own = load_encoder(recipe.encoder)
        if recipe.encoder_layers and recipe.encoder_layers < self.encoder.config.num_hidden_layers:
            self.encoder, _ = load_encoder(recipe.encoder, num_hidden_layers=recipe.encoder_layers)
        self.positions = _positions(self.encoder, own)
        self.tokenizer = tweet_tokenizer(own, recipe)

    def new_model(self, fold: int, rows: list[Row]) -> PreTrainedModel:
        config = copy.deepcopy(self.encoder.config)
        config.name_or_path = ""
        with torch.device("meta"):
            model = self.build(encoder_config=config, max_tokens=self.positions)
        # Only the heads start at random; filling the encoder too would take seconds.
        for layer in (model.attention.projection, model.head):
            layer.to_empty(device="cpu")
            torch.nn.init.normal_(layer.weight, std=0.02)
            torch.nn.init.zeros_(layer.bias)
        model.encoder = copy.deepcopy(self.encoder)
        model.encoder.pooler = None
        return model


def tweet_tokenizer(own: PreTrainedTokenizerBase, recipe: EncoderRecipe) -> PreTrainedTokenizerFast:
    """An encoder's tokenizer, behind our normalisation."""
    tokenizer = _as_plain_file(own, recipe.max_tokens)
    backend = tokenizer.backend_tokenizer
    many_languages = isinstance(recipe, HierarchicalRecipe) and recipe.many_languages
    ours = multilingual_normalizer() if many_languages else tweet_normalizer(lowercase=False)
    steps = [ours, backend.normalizer]
    backend.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    return tokenizer


def _as_plain_file(own: PreTrainedTokenizerBase, max_tokens: int) -> PreTrainedTokenizerFast:
    # An encoder's own tokenizer class rebuilds its normaliser on loading, and would drop ours.
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(own.backend_tokenizer.to_str()),
        model_max_length=max_tokens,
        model_input_names=["input_ids", "attention_mask"],
        split_special_tokens=True,
        **own.special_tokens_map,
    )


def _positions(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> int:
    # RoBERTa reserves two of its positions.
    return min(
        getattr(model.config, "max_position_embeddings", 514) - 2, tokenizer.model_max_length
    )


def pretrain(recipe: HierarchicalRecipe, job: Job, folder: RunFolder) -> str:
    """Pretrain the encoder further on masked words, and give the folder that holds it.

    It sees no labelled post, so all folds can share it.
    """
    parts = PARTS_ON_GPU if torch.cuda.is_available() else PARTS_ON_CPU
    recipe = replace(
        recipe,
        batch_size=PRETRAINING_BATCH_SIZE // parts,
        learning_rate=PRETRAINING_RATE,
        epochs=PRETRAINING_EPOCHS,
    )

    def train(draft: Path) -> None:
        arguments = training_arguments(
            recipe,
            draft,
            job.seed,
            train_sampling_strategy="group_by_length",
            gradient_accumulation_steps=parts,
        )
        tokenizer = tweet_tokenizer(own_tokenizer, recipe)
        collator = DataCollatorForLanguageModeling(tokenizer)
        trainer = Trainer(model, arguments, collator, train_dataset=encode(tokenizer, texts))
        show_progress_as(trainer, "Pretraining")
        trainer.train()
        if processes().is_main_process:
            save_model(model, draft)
            own_tokenizer.save_pretrained(draft)

    if not folder.has("pretraining"):
        set_seed(job.seed)
        model, own_tokenizer = load_masked_word_model(recipe.encoder)
        texts = texts_of(read_unlabelled(recipe.unlabelled, job.corpus))
    return str(folder.step("pretraining", train))


def load_masked_word_model(encoder: str) -> tuple[Any, Any]:
    loaded: Any = load_encoder(encoder, AutoModelForMaskedLM, output_loading_info=True)
    (model, report), tokenizer = loaded
    if report["missing_keys"]:
        say(
            f"Warning: {encoder} comes without a masked-word head, so pretraining starts one at "
            "random, which can harm the encoder. Compare with a run without --unlabelled, or "
            "choose an --encoder that has its head."
        )
    return model, tokenizer


class _SeenRowsTrainer(OlidTrainer):
    def train(self, *args: Any, **kwargs: Any) -> Any:
        with only_seen_rows(self.model, self.train_dataset.inputs, self.pad_id):
            return super().train(*args, **kwargs)


class _SeenRows(nn.Module):
    def __init__(self, table: nn.Embedding, ids: Tensor) -> None:
        super().__init__()
        self.ids = nn.Buffer(ids.to(table.weight.device))
        self.weight = nn.Parameter(table.weight.data[ids])

    def forward(self, input_ids: Tensor) -> Tensor:
        return nn.functional.embedding(torch.searchsorted(self.ids, input_ids), self.weight)


@contextmanager
def only_seen_rows(model: Any, inputs: list[dict[str, list[int]]], pad_id: int) -> Iterator[None]:
    """Train only the embeddings that these inputs use. Meanwhile the model can read no others.

    Most of a multilingual encoder's weights are embeddings for other languages, and stepping them
    all costs a CPU as much as the rest of a small batch does.
    """
    table = model.get_input_embeddings()
    seen = {pad_id}.union(*(one["input_ids"] for one in inputs))
    rows = _SeenRows(table, torch.tensor(sorted(seen)))
    model.set_input_embeddings(rows)
    try:
        yield
    finally:
        table.weight.data[rows.ids] = rows.weight.data
        model.set_input_embeddings(table)
