"""Checks that an ONNX graph is whole, and was exported from the weights and config beside it.

The checksums are a last metadata entry in the graph's own file, so they go wherever it goes. They
guard against accidents and not against forgery, so CRC-32, which is fast, will do.
"""

import json
import mmap
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from olid_hf.errors import OlidError
from olid_hf.heads import Heads
from olid_hf.models.integrity import changed_settings, network_settings

# A graph's file ends with this mark, a JSON object, and the checksum of all that came before.
_MARK = b"olid-hf seal 1 "
_DIGITS = 8


class StaleGraphError(OlidError):
    """The graph is whole, but it does not fit the config, or has no checksums that say so."""


def add_checksums(graph: Path, checkpoint: Path, config: dict[str, Any]) -> None:
    import onnx  # The slim install, which only checks graphs, lacks it.

    content = {
        "weights": _checksum(_weight_files(checkpoint)),
        "external_data": [_checksum([path]) for path in _external_data(graph)],
        "settings": network_settings(config),
    }
    value = _MARK.decode() + json.dumps(content) + "0" * _DIGITS
    # Protobuf merges messages that are joined, so a large graph need not be loaded to gain a field.
    field = onnx.StringStringEntryProto(key="olid_hf", value=value)
    entry = onnx.ModelProto(metadata_props=[field]).SerializeToString()
    with graph.open("ab") as file:
        file.write(entry[:-_DIGITS])
        file.flush()
        file.write(_checksum([graph]).encode())


def check_graph(folder: Path, config: dict[str, Any]) -> None:
    """Raise unless the folder's `model.onnx` is whole, and matches its weights and config."""
    graph, weights = folder / "model.onnx", _weight_files(folder)
    if saved := _saved_checksums(graph):
        _compare_weights(folder, saved)
        is_current = not changed_settings(saved["settings"], config)
    else:
        # A graph with no weights beside it cannot be out of date.
        with _mapped(graph) as content:
            is_current = not weights or _is_of_format_1(content, weights, config)
    if not is_current:
        raise StaleGraphError(
            f"{graph} was not exported from the weights and config.json that are beside it now. "
            f"Run `olid-hf export {folder}` where torch is installed."
        )


def check_weights(folder: Path) -> None:
    """Raise if a graph in the folder shows that the weights have changed since its export."""
    try:
        saved = _saved_checksums(folder / "model.onnx")
    except (OSError, ValueError):  # A graph that is absent or damaged says nothing about them.
        return
    if saved:
        _compare_weights(folder, saved)


def _saved_checksums(graph: Path) -> dict[str, Any] | None:
    """What `add_checksums` wrote, or None if it wrote nothing. Raises if the graph is damaged."""
    with _mapped(graph) as content:
        start = content.rfind(_MARK)
        if start < 0:
            return None
        with memoryview(content) as view:
            if f"{zlib.crc32(view[:-_DIGITS]):08x}".encode() != content[-_DIGITS:]:
                raise damaged_graph(graph)
        saved = json.loads(content[start + len(_MARK) : -_DIGITS])
    if saved["external_data"] not in ([], [_checksum(_external_data(graph))]):
        raise damaged_graph(graph)
    return saved


def _compare_weights(folder: Path, saved: dict[str, Any]) -> None:
    # A checksum cannot tell damage from training, so only the user can accept other weights.
    if (weights := _weight_files(folder)) and saved["weights"] != _checksum(weights):
        raise OlidError(
            f"The weights in {folder} are damaged, or have changed since model.onnx was exported. "
            "Copy or install the checkpoint again, whole. If you changed them on purpose, delete "
            f"model.onnx and run `olid-hf export {folder}`."
        )


def damaged_graph(graph: Path) -> OlidError:
    return OlidError(
        f"{graph} is damaged or altered. Copy the checkpoint again, whole, or run "
        f"`olid-hf export {graph.parent}`."
    )


def _is_of_format_1(graph: mmap.mmap, weights: list[Path], config: dict[str, Any]) -> bool:
    """Whether this is a format 1 graph of these weights. That format had no checksums.

    Any training changes the last layer's bias, so the graph is searched for that bias's bytes.
    """
    labels, offsets = Heads.of(config).labels, config.get("class_offsets")
    expected: list[Any] = [[offsets.get(label, 0) for label in labels]] if offsets else []
    for path in weights:
        with safe_open(path, "numpy") as saved:
            for name in saved.keys():  # noqa: SIM118 (not a dict)
                tensor = saved.get_slice(name)
                is_last_bias = name.endswith("bias") and tensor.get_shape() == [len(labels)]
                if is_last_bias and tensor.get_dtype() != "BF16":  # which NumPy lacks
                    expected.append(saved.get_tensor(name))
    return config["olid_format_version"] == 1 and all(
        graph.find(np.array(values, "<f4").tobytes()) >= 0 for values in expected
    )


def _weight_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("model*.safetensors"))


def _external_data(graph: Path) -> list[Path]:
    path = graph.with_name(f"{graph.name}.data")
    return [path] if path.exists() else []


def _checksum(paths: Iterable[Path]) -> str:
    total = 0
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 18):
                total = zlib.crc32(block, total)
    return f"{total:08x}"


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content
