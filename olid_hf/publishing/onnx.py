"""Export to ONNX, checked against torch.

The graph takes the tokenizer's outputs, int64 [batch, length] padded on the right, and gives
`level_logits`. That stays its only output, since released programs unpack it. A windowed network's
`token_logits` and `passage` are inner values of those names, which `Classifier` asks for.
"""

import logging
import shutil
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import onnx
import torch
from onnx.helper import make_attribute
from torch import Tensor, nn

from olid_hf.errors import OlidError
from olid_hf.heads import Heads
from olid_hf.inference.backend import DETAILS
from olid_hf.inference.checkpoint import WEIGHTS, read_config
from olid_hf.inference.runtime import onnxruntime
from olid_hf.inference.seal import seal_graph
from olid_hf.inference.torch_backend import load_checkpoint
from olid_hf.models.any_length import ReadsInParts
from olid_hf.models.losses import probabilities
from olid_hf.publishing.onnx_weights import SavedWeights, shrink_weights
from olid_hf.saving import staged

OPSET = 17
# The most that any probability may differ from torch's.
TOLERANCE = 1e-4
INT8_TOLERANCE = 0.1
# One ONNX file holds 2 GB at most. Larger weights go into `<name>.data` beside it.
INLINE_BYTES = 1_900_000_000
# The domain of a node that is not finished yet, so that torch does not check it.
_STAND_IN = "olid_hf"

# Model-written. The first batch is traced, and the others differ from it in both dimensions.
_BATCHES = [
    ["@USER thanks, what a lovely day 😍", "you stupid idiot"],
    ["no"],
    ["", "🖕", "@USER you are a moron!!! URL", "This is so very good. " * 6, "it's #Damn late"],
    ["The meeting moved to Tuesday, and some idiot lost the notes. " * 90, "fine by me", "ha"],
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
    network = _LevelLogits(model.float(), tokenizer.model_input_names).eval()
    encoded = (
        tokenizer(texts, padding=True, padding_side="right", truncation=True, return_tensors="pt")
        for texts in _BATCHES
    )
    batches = [{name: batch[name] for name in network.input_names} for batch in encoded]

    config = read_config(checkpoint)
    # The built-in models' weights are large, and their graphs stay in the checkpoint.
    is_inside = output.parent.resolve() == checkpoint.resolve() and (checkpoint / WEIGHTS).exists()
    shares = is_inside and config.get("any_length") and config.get("dtype") != "bfloat16"
    saved = SavedWeights(checkpoint / WEIGHTS) if shares else None

    with staged(output) as draft:
        graph = _whole_graph(network, batches[0], draft.parent, int8, saved)
        weights = draft.with_name(f"{draft.name}.data")
        is_large = sum(len(x.raw_data) for x in graph.graph.initializer) > INLINE_BYTES
        onnx.save(graph, draft, save_as_external_data=is_large, location=weights.name)
        del graph
        seal_graph(draft, checkpoint, config)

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


def _whole_graph(
    network: _LevelLogits,
    batch: dict[str, Tensor],
    scratch: Path,
    int8: bool,
    saved: SavedWeights | None,
) -> onnx.ModelProto:
    """Tracing would unroll the loop in `read_in_parts`. So what the loop does is traced by
    itself, and becomes the body of a `Scan` that stands in the loop's place.
    """

    def traced(part: nn.Module, inputs: dict[str, Tensor], outputs: Sequence[str]) -> Any:
        # A folder of its own, because torch scatters a large model's weights over many files.
        path = Path(mkdtemp(dir=scratch), "traced.onnx")
        _trace(part, inputs, outputs, path)
        is_large = sum(file.stat().st_size for file in path.parent.iterdir()) > INLINE_BYTES
        has_weights = part is not network or not readers
        graph = onnx.load(_quantize(path, is_large) if int8 and has_weights else path)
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

    scans = [node for node in whole.graph.node if node.domain == _STAND_IN]
    for number, (reader, scan) in enumerate(zip(readers, scans, strict=True)):
        del reader.read_in_parts
        body = traced(_Windows(reader).eval(), windows, ["logits", "token_logits", "token_weights"])
        onnx.compose.add_prefix(body, f"windows.{number}.", inplace=True)
        # Within a body, ONNX Runtime finds no weights in a file that is a link, as the Hub's are.
        whole.graph.initializer.extend(body.graph.initializer)
        del body.graph.initializer[:]
        scan.domain = ""
        scan.attribute.extend(
            [make_attribute("body", body.graph), make_attribute("num_scan_inputs", len(windows))]
        )
    for unused in [entry for entry in whole.opset_import if entry.domain == _STAND_IN]:
        whole.opset_import.remove(unused)
    return whole


def _scan_in_parts(reader: ReadsInParts, tokens: Tensor, mask: Tensor) -> list[Tensor]:
    """A scan's parts are of one size, so the last row may be read a few times over."""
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
        outputs = graph.op(f"{_STAND_IN}::Scan", tokens, mask, outputs=len(ranks))
        for output, rank in zip(outputs, ranks, strict=True):
            output.setType(tokens.type().with_dtype(torch.float).with_sizes([None] * rank))
        return outputs


def _trace(
    network: nn.Module, batch: dict[str, Tensor], outputs: Sequence[str], path: Path
) -> None:
    # Only the tracing exporter keeps the peephole cell's loop. Its warnings are about shapes that
    # it may have frozen, which the comparison on other shapes settles.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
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
            autograd_inlining=False,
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
