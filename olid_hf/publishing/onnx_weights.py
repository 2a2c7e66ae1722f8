"""Keeping an ONNX graph's weights small: in 16 bits, and in the checkpoint's own file."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node
from safetensors.numpy import load_file

# A smaller tensor is not worth a node of its own.
_FEWEST_VALUES = 1024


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


def shrink_weights(graph: onnx.GraphProto, saved: SavedWeights | None) -> None:
    """Halve each large tensor that loses nothing by it, and point to any that is `saved`.

    ONNX Runtime widens and turns them once, as it loads.
    """
    for tensor in graph.initializer:
        if tensor.data_type != TensorProto.FLOAT or np.prod(tensor.dims) < _FEWEST_VALUES:
            continue
        name, values = tensor.name, numpy_helper.to_array(tensor)
        with np.errstate(over="ignore"):
            halved = values.astype(np.float16)
        if is_halved := np.array_equal(halved, values):
            values = halved
        # An export turns a linear layer's matrix.
        turned = saved and values.ndim == 2 and saved.pointer_to(values.T)
        stored = turned or (saved and saved.pointer_to(values))
        tensor.CopyFrom(stored or numpy_helper.from_array(values))
        tensor.name = name

        readers = [node for node in graph.node if name in node.input]
        if is_halved and not turned and all(node.op_type == "Gather" for node in readers):
            # A table stays as it is, and only the rows that are looked up are widened.
            for node in readers:
                wide, node.output[0] = node.output[0], f"{node.output[0]}.float16"
                graph.node.insert(list(graph.node).index(node) + 1, _widen(node.output[0], wide))
            continue
        if turned:
            tensor.name = f"{name}.turned"
            graph.node.insert(0, make_node("Transpose", [tensor.name], [name], perm=[1, 0]))
        if is_halved:
            wide, tensor.name = tensor.name, f"{name}.float16"
            graph.node.insert(0, _widen(tensor.name, wide))


def _widen(narrow: str, wide: str) -> onnx.NodeProto:
    return make_node("Cast", [narrow], [wide], to=TensorProto.FLOAT)
