"""Export to ONNX, checked against torch.

The graph takes the tokenizer's outputs, int64 [batch, length] padded on the right, and gives
`level_logits`, its only output. A windowed network's `token_logits`, `passage` and `local_logits`
are inner values of those names, which `Classifier` asks for.
"""

import json
import logging
import re
import shutil
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, numpy_helper
from onnx.helper import make_attribute, make_node
from safetensors.numpy import load_file
from torch import Tensor, nn

from olid_hf.errors import OlidError
from olid_hf.heads import Heads
from olid_hf.inference.backend import DETAILS
from olid_hf.inference.checkpoint import WEIGHTS, read_config
from olid_hf.inference.graph_checksums import add_checksums
from olid_hf.inference.onnx_backend import onnxruntime
from olid_hf.inference.torch_backend import load_checkpoint
from olid_hf.models.any_length import ReadsInParts
from olid_hf.models.layers import probabilities
from olid_hf.saving import staged

OPSET = 17
# The most that any probability may differ from torch's.
TOLERANCE = 1e-4
INT8_TOLERANCE = 0.1
# One ONNX file holds 2 GB at most. Larger weights go into `<name>.data` beside it.
INLINE_BYTES = 1_900_000_000
# A smaller tensor is not worth the extra nodes that shrinking it takes.
_FEWEST_VALUES = 1024
# A `Scan` node is in this domain until it has its body, so that torch does not check it.
_PLACEHOLDER_DOMAIN = "olid_hf"
# The inputs of these layers of an encoder have outliers that 8 bits cannot hold.
_HAS_OUTLIERS = re.compile(r"layer\.\d+/output/dense")

# Model-written posts. The first batch is traced, and the others test the graph on other shapes.
_BATCHES = [
    ["@USER thanks, what a lovely day 😍", "you stupid idiot"],
    ["no"],
    ["", "🖕", "@USER you are a moron!!! URL", "This is so very good. " * 6, "it's #Damn late"],
    ["The meeting moved to Tuesday, and some idiot lost the notes. " * 90, "fine by me", "ha"],
]


class SavedWeights:
    """Finds tensors in a safetensors file by their values, since an export renames them."""

    def __init__(self, path: Path) -> None:
        self._name, self._tensors = path.name, load_file(path)
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            self._header, self._start = json.loads(file.read(size)), 8 + size

    def pointer_to(self, values: np.ndarray) -> TensorProto | None:
        for name, saved in self._tensors.items():
            if saved.dtype == values.dtype and np.array_equal(saved, values):
                begin, end = self._header[name]["data_offsets"]
                tensor = numpy_helper.from_array(saved)
                onnx.external_data_helper.set_external_data(
                    tensor, self._name, self._start + begin, end - begin
                )
                tensor.ClearField("raw_data")
                return tensor
        return None


class LevelLogits(nn.Module):
    """A classifier whose inputs and outputs are plain tensors, as an export needs."""

    def __init__(self, model: nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        output = self.model(**dict(zip(self.input_names, inputs, strict=True)))
        details = (output[name] for name in DETAILS[1:] if name in output)
        return output.get("level_logits", output.logits), *details


class _Windows(nn.Module):
    def __init__(self, reader: ReadsInParts) -> None:
        super().__init__()
        self.reader = reader

    def forward(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        return self.reader.read(tokens, mask)


def export_onnx(checkpoint: Path, output: Path, int8: bool = False) -> float:
    """Write `output`, and return the largest difference in probability from torch."""
    if output.suffix != ".onnx" or output.is_dir():
        raise OlidError(f"The output must be a file whose name ends in .onnx, not {output}.")
    model, tokenizer = load_checkpoint(checkpoint)
    network = LevelLogits(model.float(), tokenizer.model_input_names).eval()
    encoded = (
        tokenizer(texts, padding=True, padding_side="right", truncation=True, return_tensors="pt")
        for texts in _BATCHES
    )
    batches = [{name: batch[name] for name in network.input_names} for batch in encoded]

    config = read_config(checkpoint)
    # A built-in model is large, so a graph in its folder points to its weights, not to a copy.
    is_inside = output.parent.resolve() == checkpoint.resolve() and (checkpoint / WEIGHTS).exists()
    can_share = is_inside and config.get("any_length") and config.get("dtype") != "bfloat16"
    saved = SavedWeights(checkpoint / WEIGHTS) if can_share else None

    with staged(output) as draft:
        graph = _whole_graph(network, batches[0], draft.parent, int8, saved)
        weights = draft.with_name(f"{draft.name}.data")
        is_large = sum(len(x.raw_data) for x in graph.graph.initializer) > INLINE_BYTES
        onnx.save(graph, draft, save_as_external_data=is_large, location=weights.name)
        del graph
        add_checksums(draft, checkpoint, config)

        if saved:
            shutil.copyfile(checkpoint / WEIGHTS, draft.with_name(WEIGHTS))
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


def int8_session(network: LevelLogits) -> Any:
    """An ONNX Runtime session that runs an encoder quickly on a CPU, mostly in 8 bits."""
    batch = dict.fromkeys(network.input_names, torch.tensor([[1, 1, 1], [1, 1, 0]]))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        _trace(network, batch, DETAILS[:1], path)
        exact = [
            node.name for node in onnx.load(path).graph.node if _HAS_OUTLIERS.search(node.name)
        ]
        path = _quantize(path, ["MatMul"], nodes_to_exclude=exact)
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _whole_graph(
    network: LevelLogits,
    batch: dict[str, Tensor],
    scratch: Path,
    int8: bool,
    saved: SavedWeights | None,
) -> onnx.ModelProto:
    """The network's ONNX graph.

    Tracing would unroll the loop in `read_in_parts`. So the loop's body is traced by itself, and
    goes into a `Scan` node that takes the loop's place.
    """

    def traced(part: nn.Module, inputs: dict[str, Tensor], outputs: Sequence[str]) -> Any:
        # A folder of its own, because torch scatters a large model's weights over many files.
        path = Path(mkdtemp(dir=scratch), "traced.onnx")
        _trace(part, inputs, outputs, path)
        is_large = sum(file.stat().st_size for file in path.parent.iterdir()) > INLINE_BYTES
        has_weights = part is not network or not readers
        if int8 and has_weights:
            path = _quantize(path, ["MatMul", "Gather", "LSTM"], use_external_data_format=is_large)
        graph = onnx.load(path)
        shrink_weights(graph.graph, saved)
        return graph

    readers = [x for x in network.modules() if isinstance(x, ReadsInParts)]
    with torch.no_grad():
        outputs = DETAILS[: len(network(*batch.values()))]
    windows = {"tokens": batch["input_ids"], "mask": batch["attention_mask"].bool()}
    for reader in readers:
        vars(reader)["read_in_parts"] = partial(_scan_in_parts, reader)
    whole = traced(network, batch, outputs)
    del whole.graph.output[1:]

    scans = [node for node in whole.graph.node if node.domain == _PLACEHOLDER_DOMAIN]
    for number, (reader, scan) in enumerate(zip(readers, scans, strict=True)):
        del reader.read_in_parts
        body = traced(_Windows(reader).eval(), windows, ["logits", "token_logits", "token_weights"])
        onnx.compose.add_prefix(body, f"windows.{number}.", inplace=True)
        # ONNX Runtime cannot load a body's weights through a symbolic link, as in the Hub's cache.
        whole.graph.initializer.extend(body.graph.initializer)
        del body.graph.initializer[:]
        scan.domain = ""
        scan.attribute.extend(
            [make_attribute("body", body.graph), make_attribute("num_scan_inputs", len(windows))]
        )
    for unused in [entry for entry in whole.opset_import if entry.domain == _PLACEHOLDER_DOMAIN]:
        whole.opset_import.remove(unused)
    return whole


def _scan_in_parts(reader: ReadsInParts, tokens: Tensor, mask: Tensor) -> list[Tensor]:
    """`read_in_parts` as an ONNX scan. Its parts are of one size, so the last row may repeat."""
    count, width = torch.as_tensor(tokens.size(0)), tokens.size(1)
    most = (reader.config.tokens_in_flight // torch.as_tensor(width)).clamp(min=1)
    parts = (count + most - 1) // most
    size = (count + parts - 1) // parts
    rows = torch.arange(parts * size).clamp(max=count - 1).view(parts, size)
    ranks: list[int] = []
    outputs = _Scan.apply(tokens[rows], mask[rows], reader, ranks)
    return [output.flatten(0, 1)[:count] for output in outputs]


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, tokens: Tensor, mask: Tensor, reader: Any, ranks: list[int]) -> Any:
        read = map(reader.read, tokens, mask)
        outputs = tuple(torch.stack(parts) for parts in zip(*read, strict=True))
        ranks += [output.ndim for output in outputs]
        return outputs

    @staticmethod
    def symbolic(graph: Any, tokens: Any, mask: Any, reader: Any, ranks: list[int]) -> Any:
        outputs = graph.op(f"{_PLACEHOLDER_DOMAIN}::Scan", tokens, mask, outputs=len(ranks))
        for output, rank in zip(outputs, ranks, strict=True):
            output.setType(tokens.type().with_dtype(torch.float).with_sizes([None] * rank))
        return outputs


def _trace(
    network: nn.Module, batch: dict[str, Tensor], outputs: Sequence[str], path: Path
) -> None:
    by_token = [name for name in outputs if name.startswith(("token", "local"))]
    # Only the tracing exporter keeps the peephole cell's loop. It warns that it may have frozen
    # shapes, which `_largest_difference` checks.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network,
            tuple(batch.values()),
            str(path),
            input_names=list(batch),
            output_names=list(outputs),
            dynamic_axes={name: {0: "batch"} for name in outputs}
            | {name: {0: "batch", 1: "length"} for name in (*batch, *by_token)},
            opset_version=OPSET,
            dynamo=False,
            autograd_inlining=False,
        )


def _quantize(path: Path, operators: list[str], **options: Any) -> Path:
    from onnxruntime.quantization import quantize_dynamic

    quantized = path.with_stem(f"{path.stem}-int8")
    logging.disable(logging.WARNING)  # It gives advice on the root logger at every call.
    try:
        # Full-range weights overflow the 16-bit sums of x86 processors that lack VNNI.
        quantize_dynamic(path, quantized, operators, per_channel=True, reduce_range=True, **options)
    finally:
        logging.disable(logging.NOTSET)
    return quantized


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


def shrink_weights(graph: onnx.GraphProto, saved: SavedWeights | None) -> None:
    """Store large tensors in 16 bits where that is exact, and point to those in `saved`.

    ONNX Runtime casts and transposes them back once, as it loads the graph.
    """
    for tensor in graph.initializer:
        if tensor.data_type != TensorProto.FLOAT or np.prod(tensor.dims) < _FEWEST_VALUES:
            continue
        name, values = tensor.name, numpy_helper.to_array(tensor)
        with np.errstate(over="ignore"):
            halved = values.astype(np.float16)
        if is_halved := np.array_equal(halved, values):
            values = halved
        # The exporter transposes a linear layer's matrix.
        transposed = saved and values.ndim == 2 and saved.pointer_to(values.T)
        stored = transposed or (saved and saved.pointer_to(values))
        tensor.CopyFrom(stored or numpy_helper.from_array(values))
        tensor.name = name

        consumers = [node for node in graph.node if name in node.input]
        if is_halved and not transposed and all(node.op_type == "Gather" for node in consumers):
            # An embedding table stays in 16 bits, and only the rows that are looked up are cast.
            for node in consumers:
                wide, node.output[0] = node.output[0], f"{node.output[0]}.float16"
                graph.node.insert(
                    list(graph.node).index(node) + 1, _cast_to_float32(node.output[0], wide)
                )
            continue
        if transposed:
            tensor.name = f"{name}.turned"
            graph.node.insert(0, make_node("Transpose", [tensor.name], [name], perm=[1, 0]))
        if is_halved:
            wide, tensor.name = tensor.name, f"{name}.float16"
            graph.node.insert(0, _cast_to_float32(tensor.name, wide))


def _cast_to_float32(narrow: str, wide: str) -> onnx.NodeProto:
    return make_node("Cast", [narrow], [wide], to=TensorProto.FLOAT)
