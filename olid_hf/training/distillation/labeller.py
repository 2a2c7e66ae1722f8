"""A network's logits for many texts, computed once and as fast as this machine allows."""

import hashlib
import logging
import re
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from tqdm.auto import tqdm
from transformers import AutoModelForSequenceClassification

from olid_hf.inference.runtime import onnxruntime
from olid_hf.saving import staged
from olid_hf.training.examples import collate, encode
from olid_hf.vectors.encoders import load_encoder

# Outputs are saved this often, which is every few minutes on a CPU.
LABELLED_AT_ONCE = 4000
_TOKENS_PER_BATCH = 1024
_INPUTS = ["input_ids", "attention_mask"]
# What enters these layers has outliers that 8 bits cannot hold.
_KEPT_EXACT = re.compile(r"layer\.\d+/output/dense")


def cached(
    texts: Sequence[str], cache: Path, compute: Callable[[Sequence[str]], np.ndarray], name: str
) -> np.ndarray:
    """`cache` belongs to one model. It is keyed by text, so any later list profits by it."""
    known: dict[bytes, np.ndarray] = {}
    for path in sorted(cache.glob("*.npz")):
        with np.load(path) as part:
            known.update(zip(map(bytes, part["keys"]), part["logits"], strict=True))
    keys = list(map(_key, texts))
    missing = [pair for pair in dict(zip(keys, texts, strict=True)).items() if pair[0] not in known]
    starts = range(0, len(missing), LABELLED_AT_ONCE)
    for start in tqdm(starts, f"Asking {name}", disable=not missing):
        new_keys, new_texts = zip(*missing[start : start + LABELLED_AT_ONCE], strict=True)
        logits = compute(new_texts)
        known.update(zip(new_keys, logits, strict=True))
        with staged(cache / f"{new_keys[0].hex()}.npz") as draft:
            np.savez(draft, keys=np.array([list(k) for k in new_keys], np.uint8), logits=logits)
    return np.array([known[key] for key in keys], np.float32)


class Labeller:
    """On a CPU it runs most of the network in 8 bits, which moves a logit by about 0.1."""

    def __init__(self, model: str, cache: Path) -> None:
        self._name, self._cache = model, cache

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        return cached(texts, self._cache, self._compute, Path(self._name).name)

    def _compute(self, texts: Sequence[str]) -> np.ndarray:
        tokenizer, run = self._loaded
        inputs = encode(tokenizer, texts)
        order = sorted(range(len(texts)), key=lambda index: -len(inputs[index]["input_ids"]))
        parts, start = [], 0
        while start < len(order):
            size = max(_TOKENS_PER_BATCH // len(inputs[order[start]]["input_ids"]), 1)
            chosen = [(inputs[index], np.empty(0)) for index in order[start : start + size]]
            batch = collate(chosen, tokenizer.pad_token_id)
            parts.append(run([batch[name] for name in _INPUTS]))
            start += size
        return np.vstack(parts)[np.argsort(order)]

    @cached_property
    def _loaded(self) -> tuple[Any, Callable[[list[torch.Tensor]], np.ndarray]]:
        model, tokenizer = load_encoder(self._name, AutoModelForSequenceClassification)
        network = _Logits(model).eval().requires_grad_(False)
        if torch.cuda.is_available():
            network.cuda()
            return tokenizer, lambda batch: network(*(x.cuda() for x in batch)).cpu().numpy()
        if getattr(model.config, "any_length", False):  # A plain trace would fix its windows.
            return tokenizer, lambda batch: network(*batch).numpy()
        session = _as_onnx(network)
        return tokenizer, lambda batch: session.run(
            None, {name: values.numpy() for name, values in zip(_INPUTS, batch, strict=True)}
        )[0]


class _Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        output = self.model(input_ids=input_ids, attention_mask=attention_mask)
        return output.get("level_logits", output.logits)


def _as_onnx(network: _Logits) -> Any:
    from onnxruntime.quantization import quantize_dynamic

    padded = torch.tensor([[1, 1, 1], [1, 1, 0]])
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "model.onnx")
        axes = {name: {0: "batch", 1: "length"} for name in _INPUTS}
        torch.onnx.export(
            network, (padded, padded), path, input_names=_INPUTS, dynamic_axes=axes, dynamo=False
        )
        kept = [n.name for n in onnx.load(path).graph.node if _KEPT_EXACT.search(n.name)]
        logging.disable(logging.WARNING)  # It gives advice on the root logger at every call.
        try:
            quantize_dynamic(
                path,
                path,
                ["MatMul"],
                per_channel=True,
                reduce_range=True,
                nodes_to_exclude=kept,
            )
        finally:
            logging.disable(logging.NOTSET)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=12).digest()
