"""Pretrained encoders, from the Hub or a folder."""

from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from olid_hf.errors import OlidError


def load_encoder(
    name: str, auto_class: Any = AutoModel, **settings: Any
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    try:
        model = auto_class.from_pretrained(name, dtype=torch.float32, **settings)
        return model, AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise OlidError(
            f"Could not load the model {name!r}. Check the Hub id or folder, and the "
            f"connection. ({str(error).splitlines()[0]})"
        ) from None
