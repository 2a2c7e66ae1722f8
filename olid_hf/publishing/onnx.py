"""Export to ONNX, checked against torch.

The graph takes the tokenizer's outputs, int64 [batch, length] padded on the right, and gives
`level_logits`. That stays its only output, since released programs unpack it. A windowed network's
`token_logits` and `passage` are inner values of those names, which `Classifier` asks for.
"""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from olid_hf.errors import OlidError
from olid_hf.heads import Heads
from olid_hf.inference.backend import DETAILS
from olid_hf.inference.checkpoint import read_config
from olid_hf.inference.runtime import onnxruntime
from olid_hf.inference.seal import seal_graph
from olid_hf.inference.torch_backend import load_checkpoint
from olid_hf.models.losses import probabilities
from olid_hf.saving import staged

OPSET = 17
# The most that any probability may differ from torch's.
TOLERANCE = 1e-4
INT8_TOLERANCE = 0.1
# One ONNX file holds 2 GB at most. Larger weights go into `<name>.data` beside it.
INLINE_BYTES = 1_900_000_000

# Model-written. The first batch is traced, and the others differ from it in both dimensions.
_BATCHES = [
    ["@USER thanks, what a lovely day 😍", "you stupid idiot"],
    ["no"],
    ["", "🖕", "@USER you are a moron!!! URL", "This is so very good. " * 6, "it's #Damn late"],
    ["The meeting moved to Tuesday, and some idiot lost the notes. " * 30, "fine by me", "ha"],
]


class _LevelLogits(nn.Module):
    def __init__(self, model: nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        output = self.model(**dict(zip(self.input_names, inputs, strict=True)))
        details = (output[name] for name in DETAILS[1:] if name in output)
        return output.get("level_logits", output.logits), *details


def export_onnx(checkpoint: Path, output: Path, int8: bool = False) -> float:
    """Write `output`, and return the largest difference in probability from torch."""
    if output.suffix != ".onnx" or output.is_dir():
        raise OlidError(f"The output must be a file whose name ends in .onnx, not {output}.")
    model, tokenizer = load_checkpoint(checkpoint)
    network = _LevelLogits(model.float(), tokenizer.model_input_names).eval()
    encoded = (
        tokenizer(texts, padding=True, padding_side="right", truncation=True, return_tensors="pt")
        for texts in _BATCHES
    )
    batches = [{name: batch[name] for name in network.input_names} for batch in encoded]

    with staged(output) as draft:
        # A folder of its own, because torch scatters a large model's weights over many files.
        traced = draft.parent / "traced" / draft.name
        traced.parent.mkdir()
        _trace(network, batches[0], traced)
        weights = draft.with_name(f"{draft.name}.data")
        is_large = sum(file.stat().st_size for file in traced.parent.iterdir()) > INLINE_BYTES
        graph = onnx.load(_quantize(traced, is_large) if int8 else traced)
        del graph.graph.output[1:]
        _store_as_float16(graph.graph)
        onnx.save(graph, draft, save_as_external_data=is_large, location=weights.name)
        del graph
        seal_graph(draft, checkpoint, read_config(checkpoint))

        difference = _largest_difference(draft, network, batches)
        tolerance = INT8_TOLERANCE if int8 else TOLERANCE
        if not difference <= tolerance:
            fix = "Export it without --int8." if int8 else "This network does not export."
            raise OlidError(
                f"The ONNX model's probabilities differ from torch's by {difference:.2g}, over the "
                f"limit of {tolerance:g}, so nothing was written. {fix}"
            )
        if is_large:
            weights.replace(output.with_name(weights.name))
    return difference


def _trace(network: _LevelLogits, batch: dict[str, Tensor], path: Path) -> None:
    # Only the tracing exporter keeps the peephole cell's loop. Its warnings are about shapes that
    # it may have frozen, which the comparison on other shapes settles.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        outputs = DETAILS[: len(network(*batch.values()))]
        torch.onnx.export(
            network,
            tuple(batch.values()),
            str(path),
            input_names=list(batch),
            output_names=list(outputs),
            dynamic_axes={name: {0: "batch", 1: "length"} for name in batch}
            | {name: {0: "batch"} | ({1: "length"} if "token" in name else {}) for name in outputs},
            opset_version=OPSET,
            dynamo=False,
        )


def _quantize(path: Path, is_large: bool) -> Path:
    from onnxruntime.quantization import quantize_dynamic

    quantized = path.with_stem(f"{path.stem}-int8")
    logging.disable(logging.WARNING)  # It gives advice on the root logger at every call.
    try:
        # Full-range weights overflow the 16-bit sums of x86 processors that lack VNNI.
        quantize_dynamic(
            path,
            quantized,
            op_types_to_quantize=["MatMul", "Gather", "LSTM"],
            per_channel=True,
            reduce_range=True,
            use_external_data_format=is_large,
        )
    finally:
        logging.disable(logging.NOTSET)
    return quantized


def _store_as_float16(graph: onnx.GraphProto) -> None:
    """Halve each large tensor that loses nothing by it. ONNX Runtime widens it once, at load."""
    for tensor in graph.initializer:
        if tensor.data_type != onnx.TensorProto.FLOAT or np.prod(tensor.dims) < 1024:
            continue
        values = numpy_helper.to_array(tensor)
        with np.errstate(over="ignore"):
            halved = values.astype(np.float16)
        if np.array_equal(halved, values):
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(halved, f"{name}.float16"))
            widen = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, widen)


@torch.no_grad()
def _largest_difference(path: Path, network: Any, batches: list[dict[str, Tensor]]) -> float:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    heads, differences = Heads.of(network.model.config), []
    for batch in batches:
        feed = {port.name: batch[port.name].numpy() for port in session.get_inputs()}
        exported = probabilities(heads, torch.from_numpy(session.run(None, feed)[0]))
        reference = probabilities(heads, network(*batch.values())[0])
        differences.append((exported - reference).abs().max())
    return torch.stack(differences).max().item()
