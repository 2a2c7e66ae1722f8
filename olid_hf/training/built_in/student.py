"""A built-in network while it trains: its first weights, its loss, and one round's loop."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.lr_scheduler import LambdaLR
from transformers import PreTrainedModel

from olid_hf.data.disguises import without_marks
from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, texts_of
from olid_hf.models.any_length import among
from olid_hf.models.architectures import ARCHITECTURES
from olid_hf.models.layers import split_by_head
from olid_hf.training.built_in.examples import PROSE, UNMARKED, WRITTEN, Example
from olid_hf.training.built_in.recipes import DistillationRecipe
from olid_hf.training.built_in.vocabulary import learn_vocabulary
from olid_hf.training.examples import collate
from olid_hf.training.methods import ModelFactory
from olid_hf.training.trainer import (
    cpu_has_bfloat16,
    gpu_has_bfloat16,
    processes,
    progress_bar,
    say,
)
from olid_hf.training.vectors import load_encoder, reduce_by_pca

Inputs = dict[str, list[int]]
# What is known of a token. Padding is zero, so zero must mean unknown.
UNKNOWN, CLEAN, OFFENDS = range(3)
_WEIGHT_OF_A_TOKEN = 0.15
_TOKENS_IN_A_USUAL_POST = 25
_ENCODED_AT_ONCE, _TOKENS_SCORED_AT_ONCE = 20_000, 16_000
# The learning rate is at its highest for this share of training, and then falls linearly to zero.
_SHARE_AT_FULL_RATE = 0.25
# A round starts a new optimiser, so that only weights need be saved to resume.
_FIRST_WARM_UP, _LATER_WARM_UP = 150, 15
_AVERAGINGS_IN_A_ROUND = 16
# Factors on a pretrained encoder's learning rate.
_RATE_FACTOR_OF_EMBEDDINGS, _RATE_FACTOR_OF_HEADS = 3, 4
_RATE_OF_SCALES, _DECAY_OF_SCALES = 2e-3, 0.3
_ANCHORS = ("olid", WRITTEN, PROSE)
# Toxic Spans holds only offensive posts, so with a shift of its own it would teach nothing.
_SAME_RATERS = {"toxic-spans": "civil-comments"}


class Student(nn.Module):
    """A network with its loss, and the parameters that only training needs.

    Raters draw the line in different places, so each corpus has its own slope and shift on each
    logit. OLID, the written posts and the calm prose have none, so they set the network's scale.
    """

    def __init__(self, network: Any, sources: Sequence[str]) -> None:
        super().__init__()
        self.network, self.sources = network, [WRITTEN, PROSE, *_SAME_RATERS.values(), *sources]
        self.heads = network.config.head_list
        self.scales = nn.Parameter(torch.zeros(len(self.sources), 2, len(self.heads.labels)))
        is_free = torch.tensor([source not in _ANCHORS for source in self.sources])
        self.is_free = nn.Buffer(is_free[:, None, None], persistent=False)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        marks: Tensor,
        targets: Tensor,
        sources: Tensor,
    ) -> dict[str, Tensor]:
        """`targets` is [batch, 2, labels]: the probabilities, then their weights."""
        heads = self.heads
        with in_bfloat16(self.network):
            output = self.network(input_ids, attention_mask)
        logits = output.level_logits.float()
        # Only OLID labels levels B and C, so they have no slope or shift.
        is_shared = among(heads, {"NOT", "OFF", *heads.independent_labels}, logits)
        slopes, shifts = ((self.scales * self.is_free)[sources] * is_shared).unbind(1)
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
        by_token = _binary_loss(output.token_logits.float(), (marks == OFFENDS).float())
        loss += _WEIGHT_OF_A_TOKEN * (by_token * (marks != UNKNOWN)).sum()
        # Every batch has about as many tokens, so each post counts the same whatever its length.
        return {"loss": loss * _TOKENS_IN_A_USUAL_POST / input_ids.numel()}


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


@torch.no_grad()
def worst_passages(student: Student, inputs: list[Inputs], longest: int) -> list[Inputs]:
    """The inputs, with each of over `longest` tokens cut to the passage that scores worst now.

    That passage is what a long post's label will be judged by. In calm text it is the likeliest
    false alarm, which teaches more than a passage taken at random.
    """
    network, cut = student.network.eval(), list(inputs)
    long = [place for place, one in enumerate(inputs) if len(one["input_ids"]) > longest]
    lengths = [len(inputs[place]["input_ids"]) for place in long]
    for batch in _batches(lengths, _TOKENS_SCORED_AT_ONCE, Random(0)) if long else ():
        places = [long[index] for index in batch]
        given = collate([(inputs[place], np.empty(0)) for place in places], pad_id=0)
        ids, mask = (given[name].to(network.device) for name in ("input_ids", "attention_mask"))
        with in_bfloat16(network):
            passages = network(ids, mask).passage.tolist()
        for place, (start, end) in zip(places, passages, strict=True):
            cut[place] = {
                name: [values[0], *values[1:-1][max(start - 1, 0) : end - 1], values[-1]]
                for name, values in inputs[place].items()
            }
    return cut


def uses_bfloat16(network: Any) -> bool:
    """Whether the device has bfloat16 and the network is an encoder, which it makes much faster."""
    has_it = cpu_has_bfloat16() if network.device.type == "cpu" else gpu_has_bfloat16()
    return has_it and hasattr(network, "encoder")


def in_bfloat16(network: Any) -> AbstractContextManager[Any]:
    return torch.autocast(network.device.type, torch.bfloat16, enabled=uses_bfloat16(network))


def train_round(
    student: Student,
    examples: list[Example],
    inputs: list[Inputs],
    recipe: DistillationRecipe,
    number: int,
    seed: int,
    title: str,
) -> None:
    """One pass over this process's examples.

    Several processes average their weights every few steps, which is called local SGD. On a CPU,
    sharing gradients at every step would cost much of what a second process gains.
    """
    rng, count = Random(seed), processes().num_processes
    batches = _batches([len(one["input_ids"]) for one in inputs], recipe.batch_size, rng)
    rng.shuffle(batches)
    # Averaging lessens the noise as a larger batch would, which allows a higher rate.
    groups = _parameter_groups(
        student, replace(recipe, learning_rate=recipe.learning_rate * count**0.5)
    )
    optimizer = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    schedule = LambdaLR(optimizer, partial(_rate_factor, number, recipe.rounds, len(batches)))
    progress = progress_bar(title, len(batches))
    student.train()
    for turn in range(_AVERAGINGS_IN_A_ROUND):
        for batch in batches[turn::_AVERAGINGS_IN_A_ROUND]:
            chosen = [(inputs[index], examples[index]) for index in batch]
            student(**_tensors(student, chosen))["loss"].backward()
            nn.utils.clip_grad_norm_(student.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            progress.update()
        for weights in student.parameters() if count > 1 else ():
            torch.distributed.all_reduce(weights.data)
            weights.data /= count
    progress.close()


def _tensors(student: Student, chosen: list[tuple[Inputs, Example]]) -> dict[str, Tensor]:
    batch = collate([(x, np.stack([y.targets, y.weights])) for x, y in chosen], pad_id=0)
    sources = [student.sources.index(_SAME_RATERS.get(y.source, y.source)) for _, y in chosen]
    batch["sources"] = torch.tensor(sources)
    return {name: values.to(student.scales.device) for name, values in batch.items()}


def _binary_loss(logits: Tensor, probabilities: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, probabilities, reduction="none")


def _batches(lengths: list[int], tokens: int, rng: Random) -> list[list[int]]:
    """The places of posts of similar length, in batches of at most `tokens` after padding."""
    batches: list[list[int]] = [[]]
    for index in sorted(rng.sample(range(len(lengths)), len(lengths)), key=lengths.__getitem__):
        if batches[-1] and (len(batches[-1]) + 1) * lengths[index] > tokens:
            batches.append([])
        batches[-1].append(index)
    return batches


def _rate_factor(number: int, rounds: int, steps: int, step: int) -> float:
    left = 1 - (number + step / steps) / rounds
    warm_up = min(_LATER_WARM_UP if number else _FIRST_WARM_UP, steps // 4 + 1)
    return min(1, (step + 1) / warm_up) * min(1, left / (1 - _SHARE_AT_FULL_RATE))


def _parameter_groups(student: Student, recipe: DistillationRecipe) -> list[dict[str, Any]]:
    embeddings = set(student.network.get_input_embeddings().parameters())
    groups: dict[float, list[nn.Parameter]] = {}
    for name, weights in student.network.named_parameters():
        factor = 1
        if recipe.encoder and weights in embeddings:
            factor = _RATE_FACTOR_OF_EMBEDDINGS
        elif recipe.encoder and not name.startswith("encoder."):
            factor = _RATE_FACTOR_OF_HEADS
        groups.setdefault(factor * recipe.learning_rate, []).append(weights)
    scales = {"params": [student.scales], "lr": _RATE_OF_SCALES, "weight_decay": _DECAY_OF_SCALES}
    return [scales, *({"params": own, "lr": rate} for rate, own in groups.items())]


class BuiltInFactory(ModelFactory):
    """Learns a vocabulary from `rows`, and takes its first vectors from pretrained encoders."""

    recipe: DistillationRecipe

    def __init__(self, recipe: DistillationRecipe, corpus: Corpus, rows: list[Row]) -> None:
        super().__init__(recipe, corpus)
        self.encoder, own = load_encoder(recipe.encoder or recipe.vectors or "")
        say("Learning the vocabulary.")
        offensive = [row for row in rows if row.get("subtask_a") == "OFF"]
        vocabulary = learn_vocabulary(own, texts_of(rows), texts_of(offensive))
        self.tokenizer, self.sentence_ends = vocabulary.tokenizer, vocabulary.sentence_ends
        self.tables = [vocabulary.vectors(self.encoder, own)]
        self.tables += [vocabulary.vectors(*load_encoder(name)) for name in recipe.more_vectors]

    def new_model(self, fold: int, rows: list[Row]) -> PreTrainedModel:
        network: Any = ARCHITECTURES[self.recipe.architecture]
        settings = self.recipe.config | self.corpus.heads.to_settings()
        if not self.recipe.encoder:
            return network(network.config_class(**settings, vocab_size=len(self.tokenizer)))

        config = copy.deepcopy(self.encoder.config)
        # Dropout would double a CPU's work, and few posts are seen twice.
        config.update({name: 0.0 for name in config.to_dict() if name.endswith("dropout_prob")})
        config.update({"vocab_size": len(self.tokenizer), "name_or_path": "", "pad_token_id": 0})
        settings |= {"encoder_config": config, "sentence_ends": self.sentence_ends}
        model: Any = network(network.config_class(**settings))
        table, weights = (
            self.encoder.get_input_embeddings().weight,
            self.encoder.state_dict(keep_vars=True),
        )
        weights = {name: self.tables[0] if x is table else x for name, x in weights.items()}
        # RoBERTa's positions count from its padding id, and ours is 0.
        if padding_id := getattr(self.encoder.embeddings, "padding_idx", 0):
            name = "embeddings.position_embeddings.weight"
            weights[name] = weights[name].roll(-padding_id, 0)
        model.encoder.load_state_dict(weights, strict=False)
        for layer in (model.attention.query, model.head, model.token_head):
            torch.nn.init.normal_(layer.weight, std=0.01)
        torch.nn.init.constant_(model.token_head.bias, -3)  # Few tokens offend.
        return model

    @contextmanager
    def for_whole_fit(self, model: Any) -> Iterator[None]:
        """The small network learns its embeddings as a projection of the encoders'."""
        if self.recipe.encoder:
            # On a CPU, the fused attention's backward pass would take a quarter of each step.
            usual = model.encoder.config._attn_implementation
            model.encoder.set_attn_implementation("eager")
            yield
            model.encoder.set_attn_implementation(usual)
        else:
            with projected_embeddings(model, piece_features(self.tables)):
                yield


_SIZE_FROM_EACH_ENCODER = 256
# Adam takes steps of one size, so a factor on a weight is a factor on its learning rate.
_RATE_FACTOR_OF_PROJECTION = 0.3
_RATE_FACTOR_OF_OWN_PART = 0.33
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
        first = torch.eye(features.size(1), size) * _FIRST_SCALE / _RATE_FACTOR_OF_PROJECTION
        self.projection = nn.Parameter(first)
        self.own = nn.Parameter(torch.zeros(len(features), size))

    def forward(self, input_ids: Tensor) -> Tensor:
        distinct, places = input_ids.unique(return_inverse=True)
        shared = self.features[distinct] @ self.projection
        own = nn.functional.embedding(distinct, self.own)
        vectors = _RATE_FACTOR_OF_PROJECTION * shared + _RATE_FACTOR_OF_OWN_PART * own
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
