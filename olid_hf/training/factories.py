"""For each kind of recipe: the run's tokenizer, and a new model for each fit."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, normalizers
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    PreTrainedTokenizerFast,
)

from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, texts_of
from olid_hf.errors import OlidError
from olid_hf.heads import LEVELS, Head, Heads, title_of
from olid_hf.inference.backend import add_length_guard
from olid_hf.inference.checkpoint import locate, public_name
from olid_hf.inference.torch_backend import load_checkpoint
from olid_hf.models.architectures import ARCHITECTURES
from olid_hf.models.base import OlidPreTrainedModel
from olid_hf.models.ensemble import OlidEnsembleForSequenceClassification
from olid_hf.models.integrity import FORMAT_VERSION
from olid_hf.models.preprocessing import split_paper_1
from olid_hf.models.word_tokenizer import OlidWordTokenizer, tag_names
from olid_hf.saving import read_json
from olid_hf.training.examples import encode
from olid_hf.training.normalizer import multilingual_normalizer, tweet_normalizer
from olid_hf.training.recipes import Recipe
from olid_hf.training.trainer import say
from olid_hf.training.vectors import WordTable, build_word_table, load_encoder

_LEXICON_LEAST_POSTS = 5
# Imagined posts at the overall rate, so that a rare word needs stronger evidence.
_LEXICON_SMOOTHING = 5


class ModelFactory(ABC):
    """Holds what a run's fits share, such as the tokenizer, and makes each fit's first model."""

    tokenizer: PreTrainedTokenizerBase

    def __init__(self, recipe: Recipe, corpus: Corpus) -> None:
        self.recipe, self.corpus = recipe, corpus
        self.provenance: dict[str, Any] = {}
        self._encoded: dict[str, dict[str, list[int]]] = {}

    @abstractmethod
    def new_model(self, fold: int, rows: list[Row], dropout: float | None) -> PreTrainedModel:
        """A model to be trained on `rows`. It may take nothing from the held-out ones."""

    def inputs(self, rows: Sequence[Row]) -> list[dict[str, list[int]]]:
        """Each text is tokenised once for all folds, since the papers' repairs are slow."""
        texts = texts_of(rows)
        new = [text for text in dict.fromkeys(texts) if text not in self._encoded]
        self._encoded.update(zip(new, encode(self.tokenizer, new), strict=True))
        return [self._encoded[text] for text in texts]

    def build(self, dropout: float | None, **settings: Any) -> Any:
        """The recipe's architecture, whose layers only the caller knows."""
        model_class = ARCHITECTURES[self.recipe.architecture]
        if dropout is not None:
            settings["dropout"] = dropout
        settings = self.recipe.config | settings | self.corpus.heads.to_settings()
        return model_class(model_class.config_class(**settings))


class WordVectorFactory(ModelFactory):
    """The papers' networks, on a frozen table of word vectors."""

    def __init__(self, recipe: Recipe, corpus: Corpus, first_fit: Path | None = None) -> None:
        super().__init__(recipe, corpus)
        self.listed = read_lexicon(Path(recipe.lexicon_file)) if recipe.lexicon_file else []
        if first_fit and first_fit.exists():
            tokenizer = AutoTokenizer.from_pretrained(first_fit)
            if not tokenizer.by_dictionary:
                self._resume_earlier_release(first_fit, tokenizer)
                return
        assert recipe.preprocessing
        assert recipe.vectors
        assert recipe.dimension
        tags = tag_names() if recipe.architecture == "olid-bilstm-pos" else None
        self.table = build_word_table(
            texts_of(corpus.rows + corpus.other_rows),
            recipe.preprocessing,
            recipe.vectors,
            recipe.dimension,
            recipe.emoji_vectors,
            required=self.listed,
        )
        say(f"{len(self.table.words):,} words; vectors cover {self.table.coverage:.1%} of tokens.")
        self.tokenizer = OlidWordTokenizer(
            words=self.table.words,
            style=recipe.preprocessing,
            pos_tags=tags,
            model_max_length=recipe.max_tokens,
        )
        self.provenance["vectors"] = {
            "words": public_name(recipe.vectors),
            "emoji": "emoji2vec" if recipe.emoji_vectors else None,
            "coverage": round(self.table.coverage, 4),
        }

    def _resume_earlier_release(self, fit: Path, tokenizer: Any) -> None:
        """Take the table from a fit of an earlier release, which chose other words for it."""
        model = AutoModelForSequenceClassification.from_pretrained(fit)
        self.tokenizer = tokenizer
        self.provenance["vectors"] = vectors = read_json(fit / "provenance.json")["vectors"]
        self.table = WordTable(
            tokenizer.convert_ids_to_tokens(list(range(len(tokenizer)))),
            model.embeddings.weight.data.numpy(),
            range(*(getattr(model.config, name, 0) for name in ("emoji_start", "emoji_end"))),
            vectors["coverage"],
        )

    def new_model(self, fold: int, rows: list[Row], dropout: float | None) -> PreTrainedModel:
        recipe, table = self.recipe, self.table
        settings = {"vocab_size": len(table.words), "embedding_size": table.vectors.shape[1]}
        if recipe.hidden_sizes:
            settings["hidden_size"] = recipe.hidden_sizes.get(
                self.corpus.heads.names[0], max(recipe.hidden_sizes.values())
            )
        if recipe.emoji_vectors:
            settings |= {"emoji_start": table.emoji_ids.start, "emoji_end": table.emoji_ids.stop}
        if self.tokenizer.pos_tags:
            settings["num_tags"] = len(self.tokenizer.pos_tags) + 1
        model = self.build(dropout, **settings)
        model.embeddings.weight.data.copy_(torch.from_numpy(table.vectors))
        if recipe.config.get("lexicon"):
            model.in_lexicon.copy_(torch.from_numpy(self._lexicon(rows)))
        return model

    def _lexicon(self, rows: list[Row]) -> np.ndarray:
        if self.listed:
            return np.isin(self.table.words, self.listed)
        # Levels B and C train on offensive posts alone, so the harmless ones are brought back.
        rows = rows + self.corpus.other_rows
        offensive = np.array([row.get("subtask_a") != "NOT" for row in rows])
        token_ids = [inputs["input_ids"] for inputs in self.inputs(rows)]
        return learn_lexicon(token_ids, offensive, len(self.table.words))


class StockFactory(ModelFactory):
    """A pretrained encoder with its own classification head."""

    def __init__(self, recipe: Recipe, corpus: Corpus, encoder: str) -> None:
        super().__init__(recipe, corpus)
        self.encoder = encoder
        model, own = load_encoder(encoder)
        self.tokenizer = (
            tweet_tokenizer(own, recipe)
            if recipe.normalised
            else _as_plain_file(own, recipe.max_tokens)
        )
        add_length_guard(self.tokenizer.backend_tokenizer, _positions(model, own))

    def new_model(self, fold: int, rows: list[Row], dropout: float | None) -> PreTrainedModel:
        labels = self.corpus.heads[0].labels
        model, _ = load_encoder(
            self.encoder,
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

    def __init__(self, recipe: Recipe, corpus: Corpus, encoder: str) -> None:
        super().__init__(recipe, corpus)
        self.encoder, own = load_encoder(encoder)
        if recipe.encoder_layers and recipe.encoder_layers < self.encoder.config.num_hidden_layers:
            self.encoder, _ = load_encoder(encoder, num_hidden_layers=recipe.encoder_layers)
        self.positions = _positions(self.encoder, own)
        self.tokenizer = tweet_tokenizer(own, recipe)

    def new_model(self, fold: int, rows: list[Row], dropout: float | None) -> PreTrainedModel:
        config = copy.deepcopy(self.encoder.config)
        config.name_or_path = ""
        with torch.device("meta"):
            model = self.build(dropout, encoder_config=config, max_tokens=self.positions)
        # Only the heads start at random; filling the encoder too would take seconds.
        for layer in (model.attention.projection, model.head):
            layer.to_empty(device="cpu")
            torch.nn.init.normal_(layer.weight, std=0.02)
            torch.nn.init.zeros_(layer.bias)
        model.encoder = copy.deepcopy(self.encoder)
        model.encoder.pooler = None
        return model


class CheckpointFactory(ModelFactory):
    """A trained checkpoint, with any heads that it lacks added."""

    def __init__(self, recipe: Recipe, corpus: Corpus, checkpoint: str) -> None:
        super().__init__(recipe, corpus)
        folder = locate(checkpoint)
        self.model, self.tokenizer = load_checkpoint(folder)
        self.model.float()
        self.is_ensemble = isinstance(self.model, OlidEnsembleForSequenceClassification)
        self.added = self._heads_to_add(checkpoint)
        self.provenance["started_with_onnx"] = (folder / "model.onnx").is_file()

    def new_model(self, fold: int, rows: list[Row], dropout: float | None) -> PreTrainedModel:
        if self.is_ensemble:
            model = self.model.member(fold % len(self.model.members))
        else:
            model = copy.deepcopy(self.model)
        if self.added:
            _add_heads(model, self.added)
        return model

    def _heads_to_add(self, checkpoint: str) -> list[Head]:
        heads, added = Heads.of(self.model.config), []
        network = self.model.members[0] if self.is_ensemble else self.model
        for head in self.corpus.heads:
            if head.exclusive:
                has_it = (head.name, head.labels) in [(x.name, x.labels) for x in heads.exclusive]
            else:
                has_it = {*head.labels} <= {*heads.independent_labels}
            if has_it:
                continue
            title = title_of(head.name).lower()
            if head.name in LEVELS or not isinstance(network, OlidPreTrainedModel):
                raise OlidError(
                    f"{checkpoint} is not an olid_hf checkpoint with {title}, and cannot gain it. "
                    "Start from another model, or choose another --subtask."
                )
            if head.name in heads.names or {*head.labels} & {*heads.labels}:
                raise OlidError(
                    f"{checkpoint} has another head with the name or a label of {title}. Rename it."
                )
            added.append(head)
        return added


def _add_heads(model: Any, added: list[Head]) -> None:
    """Widen the last layer. The new logits come after the others, which stay as they are."""
    model.config.heads = [head.to_dict() for head in (*model.config.head_list, *added)]
    old, rows = model.head, sum(len(head.labels) for head in added)
    model.head = torch.nn.Linear(old.in_features, old.out_features + rows)
    # Not zeros, through which the layers below would at first learn nothing.
    drawn = torch.randn(rows, old.in_features) * old.weight.data.std()
    model.head.weight.data = torch.cat([old.weight.data, drawn])
    model.head.bias.data = torch.nn.functional.pad(old.bias.data, (0, rows))


def factory_for(
    recipe: Recipe,
    corpus: Corpus,
    adapted_encoder: str | None = None,
    first_fit: Path | None = None,
) -> ModelFactory:
    if recipe.start_from:
        return CheckpointFactory(recipe, corpus, recipe.start_from)
    if not recipe.encoder:
        return WordVectorFactory(recipe, corpus, first_fit)
    if recipe.architecture == "stock":
        return StockFactory(recipe, corpus, recipe.encoder)
    return HierarchicalFactory(recipe, corpus, adapted_encoder or recipe.encoder)


def tweet_tokenizer(own: PreTrainedTokenizerBase, recipe: Recipe) -> PreTrainedTokenizerFast:
    """An encoder's tokenizer, behind our normalisation."""
    tokenizer = _as_plain_file(own, recipe.max_tokens)
    backend = tokenizer.backend_tokenizer
    ours = multilingual_normalizer() if recipe.many_languages else tweet_normalizer(lowercase=False)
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


def learn_lexicon(
    token_ids: Sequence[Sequence[int]], offensive: np.ndarray, size: int
) -> np.ndarray:
    """Mark the words whose posts have at least three times the overall odds of being offensive."""
    if offensive.all() or not offensive.any():
        raise OlidError(
            "Learning a dictionary takes both NOT and OFF posts. Add them, or give --lexicon."
        )
    posts, offensive_posts = np.zeros(size), np.zeros(size)
    for ids, is_offensive in zip(token_ids, offensive, strict=True):
        present = np.unique(ids)
        posts[present] += 1
        offensive_posts[present] += is_offensive
    overall = offensive.mean()
    rate = (offensive_posts + _LEXICON_SMOOTHING * overall) / (posts + _LEXICON_SMOOTHING)
    return (posts >= _LEXICON_LEAST_POSTS) & (rate / (1 - rate) >= 3 * overall / (1 - overall))


def read_lexicon(path: Path) -> list[str]:
    """One word on each line, in any case."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise OlidError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    words = set()
    for number, line in enumerate(lines, 1):
        tokens = split_paper_1(line.lower())
        if len(tokens) > 1:
            raise OlidError(
                f"Line {number} of {path}, {line.strip()!r}, is not a single word. "
                "Put one word on each line."
            )
        words.update(tokens)
    if not words:
        raise OlidError(f"{path} is empty. Put one word on each line.")
    return sorted(words)
