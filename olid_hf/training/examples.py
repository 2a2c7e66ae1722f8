"""Tokenised posts with the distribution that each level should predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

from olid_hf.corpora.folds import Row, class_ids
from olid_hf.heads import LABELS, PARENT_LABEL, label_columns

# Bounds the memory that a fast tokenizer's encodings take.
_ENCODED_AT_ONCE = 20_000

Example = tuple[dict[str, list[int]], np.ndarray]


@dataclass
class Examples(torch.utils.data.Dataset):
    """`targets` holds each level's classes side by side. A level's sum is its weight in the loss:
    zero where it does not apply, so hard labels, class weights and teachers share one formula.
    """

    inputs: list[dict[str, list[int]]]
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: int) -> Example:
        return self.inputs[index], self.targets[index]

    @property
    def lengths(self) -> list[int]:
        return [len(inputs["input_ids"]) for inputs in self.inputs]


def encode(tokenizer: PreTrainedTokenizerBase, texts: Sequence[str]) -> list[dict[str, list[int]]]:
    encoded: list[dict[str, list[int]]] = []
    for start in range(0, len(texts), _ENCODED_AT_ONCE):
        chunk = list(texts[start : start + _ENCODED_AT_ONCE])
        columns = tokenizer(chunk, truncation=True, return_attention_mask=False).data
        encoded += [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    return encoded


def collate(examples: Sequence[Example], pad_id: int) -> dict[str, Any]:
    """Pad on the right. `tokenizer.pad` would take longer than a small model's training step."""
    inputs = [inputs for inputs, _ in examples]
    lengths = np.array([len(row["input_ids"]) for row in inputs])
    mask = np.arange(lengths.max()) < lengths[:, None]
    batch = {"attention_mask": mask.astype(np.int64)}
    for name in inputs[0]:
        batch[name] = np.full(mask.shape, pad_id if name == "input_ids" else 0)
        batch[name][mask] = np.fromiter(chain.from_iterable(row[name] for row in inputs), np.int64)
    batch["targets"] = np.array([targets for _, targets in examples], dtype=np.float32)
    return {name: torch.from_numpy(values) for name, values in batch.items()}


def one_hot_targets(rows: Sequence[Row], levels: Sequence[str]) -> np.ndarray:
    ids = class_ids(rows, levels)
    blocks = [ids[:, [i]] == np.arange(len(LABELS[level])) for i, level in enumerate(levels)]
    return np.hstack(blocks).astype(np.float32)


def class_weights(targets: np.ndarray, levels: Sequence[str]) -> np.ndarray:
    """Weights that give a level's classes equal shares of the loss, and keep the level's total."""
    totals = np.maximum(targets.sum(0), 1)
    return np.concatenate([totals[c].mean() / totals[c] for c in label_columns(levels).values()])


def oversample(rows: list[Row], levels: Sequence[str], seed: int) -> list[Row]:
    """Repeat rows at random until every class is as common as the commonest."""
    _, classes, counts = np.unique(
        class_ids(rows, levels), axis=0, return_inverse=True, return_counts=True
    )
    random = np.random.default_rng(seed)
    repeats = [
        random.choice(np.flatnonzero(classes.ravel() == index), counts.max() - count)
        for index, count in enumerate(counts)
    ]
    return rows + [rows[index] for index in np.concatenate(repeats)]


def weigh_by_reach(probabilities: np.ndarray, levels: Sequence[str]) -> np.ndarray:
    """A model's probabilities as targets: each level is weighted by the chance of reaching it."""
    targets, reach = probabilities.astype(np.float32), np.ones((len(probabilities), 1))
    for level, columns in label_columns(levels).items():
        targets[:, columns] *= reach
        onward = [label in PARENT_LABEL.values() for label in LABELS[level]]
        reach = targets[:, columns][:, onward].sum(1, keepdims=True)
    return targets
