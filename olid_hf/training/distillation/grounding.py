"""Learning a student's embeddings as a function of what pretrained encoders know of each piece.

Free embeddings memorise the posts in which a rare piece happens to occur. One shared projection
instead carries what is learned of a word over to the words that resemble it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor, nn

from olid_hf.vectors.sources import reduced

_SIZE_FROM_EACH_ENCODER = 256
# Adam takes steps of one size, so a factor on a weight is a factor on its learning rate.
_PACE_OF_PROJECTION = 0.3
_PACE_OF_OWN_PART = 0.33
# The first 64 components hold about two thirds of a vector's length.
_FIRST_SCALE = 1.5


def piece_features(tables: Sequence[Tensor]) -> Tensor:
    """From each encoder's vectors for the pieces."""
    parts = [reduced(table.numpy(), _SIZE_FROM_EACH_ENCODER) for table in tables]
    return torch.from_numpy(np.hstack([normalize(part) for part in parts]))


class _Grounded(nn.Module):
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
def grounded(model: Any, features: Tensor) -> Iterator[None]:
    """What the model learns meanwhile ends up in its plain table, so it grows no larger."""
    table = model.get_input_embeddings()
    stand_in = _Grounded(features, table.embedding_dim).to(table.weight.device)
    model.set_input_embeddings(stand_in)
    try:
        yield
    finally:
        every_id = torch.arange(len(features), device=stand_in.own.device)
        table.weight.data = stand_in(every_id).detach()
        model.set_input_embeddings(table)
