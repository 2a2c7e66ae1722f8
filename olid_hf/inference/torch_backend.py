"""Runs any checkpoint through transformers, on a GPU if there is one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from olid_hf.heads import Heads
from olid_hf.inference.backend import DETAILS, Backend, Batch, RustTokenizer, Tokens
from olid_hf.inference.checkpoint import loading, read_config
from olid_hf.inference.graph_checksums import check_weights
from olid_hf.models.integrity import load_whole

_LONGEST_TWEET = 256  # tokens


def load_checkpoint(folder: Path) -> tuple[Any, Any]:
    """The model and the tokenizer. No code from the folder is run."""
    read_config(folder)
    with loading(folder):
        check_weights(folder)
        model = load_whole(
            AutoModelForSequenceClassification.from_pretrained,
            folder,
            trust_remote_code=False,
            use_safetensors=True,
        )
        # Without these, transformers would make up an empty tokenizer.
        names = {path.name for path in folder.iterdir()}
        if "tokenizer_config.json" not in names or not names & {"tokenizer.json", "vocab.json"}:
            raise ValueError("its tokenizer's files are missing")
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if len(tokenizer) > model.get_input_embeddings().num_embeddings:
            raise ValueError("its tokenizer has more tokens than its weights")
    return model, tokenizer


class TorchBackend(Backend):
    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        model, self._tokenizer = load_checkpoint(folder)
        self._model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        rust = getattr(self._tokenizer, "backend_tokenizer", None)
        self.rust_tokenizer = (
            RustTokenizer(rust, self._tokenizer.model_input_names) if rust else None
        )
        max_tokens = self._tokenizer.model_max_length
        if not rust and "a" not in Heads.of(config).names:
            # Paper 2's network for level C reads a tweet's start by design. It gets a tweet whole,
            # not in passages, so that it answers as it does in a pipeline and in its record.
            max_tokens = max(max_tokens, _LONGEST_TWEET)
        super().__init__(max_tokens, config)

    def tokenize(self, texts: Sequence[str]) -> Tokens:
        if self.rust_tokenizer:
            return self.rust_tokenizer(texts)
        return dict(self._tokenizer(list(texts), return_attention_mask=False, verbose=False))

    def run(self, batches: Sequence[Batch]) -> list[np.ndarray]:
        outputs = map(self._output, batches)
        return [one.get("level_logits", one.logits).float().cpu().numpy() for one in outputs]

    def run_in_detail(self, batch: Batch) -> list[np.ndarray]:
        output = self._output(batch)
        return [output[name].cpu().numpy() for name in DETAILS if name in output]

    @torch.inference_mode()
    def _output(self, batch: Batch) -> Any:
        inputs = {name: torch.from_numpy(batch[name]).to(self._model.device) for name in batch}
        return self._model(**inputs, return_dict=True)
