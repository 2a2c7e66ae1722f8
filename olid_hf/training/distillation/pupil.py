"""A network as it is taught: its loss, what it needs only for learning, and one round's loop."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.lr_scheduler import LambdaLR
from transformers import Trainer

from olid_hf.generated.marks import without_marks
from olid_hf.heads import Head, Heads
from olid_hf.models.any_length import among
from olid_hf.models.losses import split
from olid_hf.training.distillation.lessons import UNMARKED, WRITTEN, Lesson
from olid_hf.training.distillation.recipes import TaughtRecipe
from olid_hf.training.examples import collate
from olid_hf.training.progress import show_progress_as
from olid_hf.training.trainer import training_arguments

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
    """Raters draw the line in different places, so each corpus has its own slope and shift on each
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
            -goal * part.log_softmax(-1) if head.exclusive else _surprise(part, goal)
            for head, part, goal in zip(
                heads,
                split(heads, logits * slopes.exp() + shifts),
                split(heads, wanted),
                strict=True,
            )
        ]
        loss = (torch.cat(losses, -1) * weights).sum()
        offence = heads.labels.index("OFF")
        teaches = sources.new_tensor([x in (WRITTEN, "olid") for x in self.sources])[sources]
        loss += (_surprise(by_olid[:, 0], wanted[:, offence]) * weights[:, offence] * teaches).sum()
        by_token = _surprise(output.token_logits.float(), (marks == OFFENDS).float())
        loss += _WEIGHT_OF_A_TOKEN * (by_token * (marks != UNKNOWN)).sum()
        # Batches hold as many tokens, so every post counts the same whatever its length.
        return {"loss": loss * _TOKENS_IN_A_USUAL_POST / input_ids.numel()}

    @torch.no_grad()
    def graduate(self, olid_share: float) -> Any:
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
    recipe: TaughtRecipe,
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


def _surprise(logits: Tensor, probabilities: Tensor) -> Tensor:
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


def _parameter_groups(pupil: Pupil, recipe: TaughtRecipe) -> list[dict[str, Any]]:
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
