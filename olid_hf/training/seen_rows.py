"""Training only the rows of an embedding table that the training posts use.

Most of a multilingual encoder's weights are in that table, and most of its rows are for other
languages. Stepping them all costs a CPU as much as the rest of a small batch does.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn


class _Rows(nn.Module):
    def __init__(self, table: nn.Embedding, ids: Tensor) -> None:
        super().__init__()
        self.ids = nn.Buffer(ids.to(table.weight.device))
        self.weight = nn.Parameter(table.weight.data[ids])

    def forward(self, input_ids: Tensor) -> Tensor:
        return nn.functional.embedding(torch.searchsorted(self.ids, input_ids), self.weight)


@contextmanager
def only_seen_rows(model: Any, inputs: list[dict[str, list[int]]], pad_id: int) -> Iterator[None]:
    """Meanwhile the model can read these inputs and no others."""
    table = model.get_input_embeddings()
    seen = {pad_id}.union(*(one["input_ids"] for one in inputs))
    rows = _Rows(table, torch.tensor(sorted(seen)))
    model.set_input_embeddings(rows)
    try:
        yield
    finally:
        table.weight.data[rows.ids] = rows.weight.data
        model.set_input_embeddings(table)
