"""The checkpoint that is about to be published, loaded and checked."""

from pathlib import Path
from typing import Any

from transformers import AutoModelForSequenceClassification, AutoTokenizer

from olid_hf.inference.checkpoint import loading, read_config
from olid_hf.models.integrity import load_whole


def load_checkpoint(folder: Path) -> tuple[Any, Any]:
    """The model and the tokenizer. No code from the folder is run."""
    read_config(folder)
    with loading(folder):
        model = load_whole(
            AutoModelForSequenceClassification.from_pretrained, folder, trust_remote_code=False
        )
        # Without these, transformers would make up an empty tokenizer.
        names = {path.name for path in folder.iterdir()}
        if "tokenizer_config.json" not in names or names.isdisjoint(
            ["tokenizer.json", "vocab.json"]
        ):
            raise ValueError("its tokenizer's files are missing")
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if len(tokenizer) > model.get_input_embeddings().num_embeddings:
            raise ValueError("its tokenizer has more tokens than its weights")
    return model, tokenizer
