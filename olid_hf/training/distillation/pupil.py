"""A built-in network while it trains: its first weights, its loss, and one round's loop."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.lr_scheduler import LambdaLR
from transformers import PreTrainedModel, Trainer

from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, texts_of
from olid_hf.data.written_posts import without_marks
from olid_hf.heads import Head, Heads
from olid_hf.models.any_length import among
from olid_hf.models.architectures import ARCHITECTURES
from olid_hf.models.layers import split_by_head
from olid_hf.training.distillation.lessons import UNMARKED, WRITTEN, Lesson
from olid_hf.training.distillation.vocabulary import learn_vocabulary
from olid_hf.training.examples import collate
from olid_hf.training.factories import ModelFactory
from olid_hf.training.recipes import DistillationRecipe
from olid_hf.training.trainer import only_seen_rows, say, show_progress_as, training_arguments
from olid_hf.training.vectors import load_encoder, reduce_by_pca

# A second output for level A, which learns from OLID and the written posts alone.
OLID_HEAD = Head("olid", ("OFF to OLID's raters",), exclusive=False)

Inputs = dict[str, list[int]]
# A token's mark. Padding is zero, so that must be unknown.
UNKNOWN, CLEAN, OFFENDS = range(3)
_WEIGHT_OF_A_TOKEN = 0.15
_TOKENS_IN_A_USUAL_POST = 25
_ENCODED_AT_ONCE = 20_000
# Of all training. The rate then falls in a line to zero.
_SHARE_AT_FULL_RATE = 0.25
# A round starts a new optimiser, so that only weights need be saved to resume.
_FIRST_WARM_UP, _LATER_WARM_UP = 150, 25
# Factors on a pretrained encoder's learning rate.
_PACE_OF_EMBEDDINGS, _PACE_OF_HEADS = 3, 4
_RATE_OF_SCALES = 2e-3


class Pupil(nn.Module):
    """A network with its loss, and the parameters that only training needs.

    Raters draw the line in different places, so each corpus has its own slope and shift on each
    logit. Written posts have none, and so set the scale that the network keeps.
    """

    def __init__(self, network: Any, sources: Sequence[str]) -> None:
        super().__init__()
        self.network, self.sources = network, [WRITTEN, *sources]
        self.heads = Heads(network.config.head_list[:-1])
        self.scales = nn.Parameter(torch.zeros(len(self.sources), 2, len(self.heads.labels)))

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        marks: Tensor,
        targets: Tensor,
        sources: Tensor,
    ) -> dict[str, Tensor]:
        """`targets` is [batch, 2, labels]: the probabilities, then their weights."""
        heads, output = self.heads, self.network(input_ids, attention_mask)
        logits, by_olid = output.level_logits.float().split([len(heads.labels), 1], -1)
        # Only OLID has levels B and C, and no raters judged the language.
        is_shared = among(heads, {"NOT", "OFF", *heads.independent_labels} - {"english"}, logits)
        slopes, shifts = (self.scales[sources] * (sources > 0)[:, None, None] * is_shared).unbind(1)
        wanted, weights = targets.unbind(1)

        losses = [
            -goal * part.log_softmax(-1) if head.exclusive else _binary_loss(part, goal)
            for head, part, goal in zip(
                heads,
                split_by_head(heads, logits * slopes.exp() + shifts),
                split_by_head(heads, wanted),
                strict=True,
            )
        ]
        loss = (torch.cat(losses, -1) * weights).sum()
        offence = heads.labels.index("OFF")
        teaches = sources.new_tensor([x in (WRITTEN, "olid") for x in self.sources])[sources]
        loss += (
            _binary_loss(by_olid[:, 0], wanted[:, offence]) * weights[:, offence] * teaches
        ).sum()
        by_token = _binary_loss(output.token_logits.float(), (marks == OFFENDS).float())
        loss += _WEIGHT_OF_A_TOKEN * (by_token * (marks != UNKNOWN)).sum()
        # Batches hold as many tokens, so every post counts the same whatever its length.
        return {"loss": loss * _TOKENS_IN_A_USUAL_POST / input_ids.numel()}

    @torch.no_grad()
    def finished_network(self, olid_share: float) -> Any:
        """The network alone, with the second output for level A mixed into the first."""
        layer, level = self.network.head, self.heads.columns["a"]
        for name in ("weight", "bias"):
            rows = getattr(layer, name).data
            rows[level] *= 1 - olid_share
            rows[self.heads.labels.index("OFF")] += olid_share * rows[-1]
            setattr(layer, name, nn.Parameter(rows[:-1].clone()))
        layer.out_features -= 1
        self.network.config.heads = self.heads.to_settings()["heads"]
        return self.network


def encode_marked(tokenizer: Tokenizer, texts: list[str]) -> list[Inputs]:
    """Each text's `input_ids`, and `marks` for its tokens."""
    encoded = []
    for first in range(0, len(texts), _ENCODED_AT_ONCE):
        part = texts[first : first + _ENCODED_AT_ONCE]
        plain = [without_marks(text.replace(UNMARKED, "")) for text in part]
        # Offsets cost time, and only a text with spans needs them.
        exact = iter(tokenizer.encode_batch([text for text, spans in plain if spans]))
        fast = iter(tokenizer.encode_batch_fast([text for text, spans in plain if not spans]))
        for text, (_, spans) in zip(part, plain, strict=True):
            encoding = next(exact if spans else fast)
            marks = [UNKNOWN if UNMARKED in text else CLEAN] * len(encoding)
            for place, (start, end) in enumerate(encoding.offsets if spans else ()):
                if any(start < last and begin < end for begin, last in spans):
                    marks[place] = OFFENDS
            encoded.append({"input_ids": encoding.ids, "marks": marks})
    return encoded


def teach_round(
    pupil: Pupil,
    lessons: list[Lesson],
    inputs: list[Inputs],
    recipe: DistillationRecipe,
    number: int,
    seed: int,
    scratch: Path,
    title: str,
) -> None:
    batches = _batches([len(one["input_ids"]) for one in inputs], recipe.batch_size, Random(seed))

    def tensors(one_batch: list[list[int]]) -> dict[str, Tensor]:
        chosen = [(inputs[index], lessons[index]) for index in one_batch[0]]
        batch = collate([(x, np.stack([y.targets, y.weights])) for x, y in chosen], pad_id=0)
        return batch | {"sources": torch.tensor([pupil.sources.index(y.source) for _, y in chosen])}

    optimizer = torch.optim.AdamW(
        _parameter_groups(pupil, recipe), weight_decay=recipe.weight_decay, fused=True
    )
    schedule = LambdaLR(optimizer, partial(_pace, number, recipe.rounds, len(batches)))
    arguments = training_arguments(
        replace(recipe, epochs=1, batch_size=1), scratch, seed, remove_unused_columns=False
    )
    # A list is a dataset too, though Trainer's annotation does not say so.
    dataset: Any = batches
    trainer = Trainer(pupil, arguments, tensors, dataset, optimizers=(optimizer, schedule))
    show_progress_as(trainer, title)
    trainer.train()


def _binary_loss(logits: Tensor, probabilities: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, probabilities, reduction="none")


def _batches(lengths: list[int], tokens: int, rng: Random) -> list[list[int]]:
    """Posts of like length, as many as make up `tokens`."""
    batches: list[list[int]] = [[]]
    for index in sorted(rng.sample(range(len(lengths)), len(lengths)), key=lengths.__getitem__):
        if batches[-1] and (len(batches[-1]) + 1) * lengths[index] > tokens:
            batches.append([])
        batches[-1].append(index)
    return batches


def _pace(number: int, rounds: int, steps: int, step: int) -> float:
    left = 1 - (number + step / steps) / rounds
    warm_up = min(_LATER_WARM_UP if number else _FIRST_WARM_UP, steps // 4 + 1)
    return min(1, (step + 1) / warm_up) * min(1, left / (1 - _SHARE_AT_FULL_RATE))


def _parameter_groups(pupil: Pupil, recipe: DistillationRecipe) -> list[dict[str, Any]]:
    embeddings = set(pupil.network.get_input_embeddings().parameters())
    groups: dict[float, list[nn.Parameter]] = {}
    for name, weights in pupil.network.named_parameters():
        pace = 1
        if recipe.encoder and weights in embeddings:
            pace = _PACE_OF_EMBEDDINGS
        elif recipe.encoder and not name.startswith("encoder."):
            pace = _PACE_OF_HEADS
        groups.setdefault(pace * recipe.learning_rate, []).append(weights)
    scales = {"params": [pupil.scales], "lr": _RATE_OF_SCALES}
    return [scales, *({"params": own, "lr": rate} for rate, own in groups.items())]


class BuiltInFactory(ModelFactory):
    """A vocabulary for `rows`, with what its pieces mean to pretrained encoders."""

    recipe: DistillationRecipe

    def __init__(self, recipe: DistillationRecipe, corpus: Corpus, rows: list[Row]) -> None:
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
    def for_whole_fit(self, model: Any) -> Iterator[None]:
        """The small network learns its embeddings as a projection of the encoders'."""
        if self.recipe.encoder:
            yield
        else:
            with projected_embeddings(model, piece_features(self.tables)):
                yield

    @contextmanager
    def for_one_round(self, model: Any, inputs: list[Inputs]) -> Iterator[None]:
        """An encoder trains only the embeddings that these inputs use."""
        if self.recipe.encoder:
            with only_seen_rows(model, inputs, pad_id=0):
                yield
        else:
            yield


_SIZE_FROM_EACH_ENCODER = 256
# Adam takes steps of one size, so a factor on a weight is a factor on its learning rate.
_PACE_OF_PROJECTION = 0.3
_PACE_OF_OWN_PART = 0.33
# The first 64 components hold about two thirds of a vector's length.
_FIRST_SCALE = 1.5


def piece_features(tables: Sequence[Tensor]) -> Tensor:
    """Each encoder's vectors for the vocabulary's pieces, reduced and set side by side."""
    parts = [reduce_by_pca(table.numpy(), _SIZE_FROM_EACH_ENCODER) for table in tables]
    return torch.from_numpy(np.hstack([normalize(part) for part in parts]))


class _ProjectedEmbeddings(nn.Module):
    """Embeddings as one shared projection of what pretrained encoders know of each piece.

    Free embeddings memorise the posts in which a rare piece occurs. A projection instead carries
    what is learned of a word over to the words that resemble it.
    """

    def __init__(self, features: Tensor, size: int) -> None:
        super().__init__()
        self.features = nn.Buffer(features)
        first = torch.eye(features.size(1), size) * _FIRST_SCALE / _PACE_OF_PROJECTION
        self.projection = nn.Parameter(first)
        self.own = nn.Parameter(torch.zeros(len(features), size))

    def forward(self, input_ids: Tensor) -> Tensor:
        distinct, places = input_ids.unique(return_inverse=True)
        shared = self.features[distinct] @ self.projection
        own = nn.functional.embedding(distinct, self.own)
        vectors = _PACE_OF_PROJECTION * shared + _PACE_OF_OWN_PART * own
        return nn.functional.embedding(places, vectors)


@contextmanager
def projected_embeddings(model: Any, features: Tensor) -> Iterator[None]:
    """Train with `_ProjectedEmbeddings`, then write their result into the model's plain table."""
    table = model.get_input_embeddings()
    stand_in = _ProjectedEmbeddings(features, table.embedding_dim).to(table.weight.device)
    model.set_input_embeddings(stand_in)
    try:
        yield
    finally:
        every_id = torch.arange(len(features), device=stand_in.own.device)
        table.weight.data = stand_in(every_id).detach()
        model.set_input_embeddings(table)
