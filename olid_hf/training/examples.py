"""Tokenised posts with the distribution that each head should predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

from olid_hf.data.folds import strata
from olid_hf.data.rows import Row
from olid_hf.heads import Heads

# Bounds the memory that a fast tokenizer's encodings take.
_ENCODED_AT_ONCE = 20_000

Example = tuple[dict[str, list[int]], np.ndarray]


@dataclass
class Examples(torch.utils.data.Dataset):
    """Tokenised posts and their targets, with each head's labels side by side.

    NaN is unknown. An exclusive head's sum is its weight, so hard labels, class weights and
    teachers share one formula.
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


def class_weights(targets: np.ndarray, heads: Heads) -> np.ndarray:
    """Weights that give an exclusive head's classes equal shares of its loss."""
    totals, weights = np.maximum(np.nansum(targets, 0), 1), np.ones(targets.shape[1], np.float32)
    for head in heads.exclusive:
        columns = heads.columns[head.name]
        weights[columns] = totals[columns].mean() / totals[columns]
    return weights


def oversample(rows: list[Row], heads: Heads, seed: int) -> list[Row]:
    """Repeat rows at random until every class is as common as the commonest."""
    classes = strata(rows, heads)
    counts = np.bincount(classes)
    random = np.random.default_rng(seed)
    repeats = [
        random.choice(np.flatnonzero(classes == index), counts.max() - count)
        for index, count in enumerate(counts)
    ]
    return rows + [rows[index] for index in np.concatenate(repeats)]


def undersample(rows: list[Row], heads: Heads, seed: int) -> list[Row]:
    """Drop rows of the commonest class at random, down to twice as many as the next has."""
    classes = strata(rows, heads)
    counts = np.bincount(classes)
    commonest = np.random.default_rng(seed).permutation(np.flatnonzero(classes == counts.argmax()))
    dropped = set(commonest[2 * np.sort(counts)[-2:][0] :].tolist())
    return [row for index, row in enumerate(rows) if index not in dropped]
