"""Runs `model.onnx` and `tokenizer.json`, with neither torch nor transformers."""

import os
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from olid_hf.inference.backend import DETAILS, Backend, Batch, RustTokenizer, Tokens
from olid_hf.inference.checkpoint import WEIGHTS, loading
from olid_hf.inference.graph_checksums import check_graph, damaged_graph
from olid_hf.saving import read_json

# Otherwise ONNX Runtime stores a device id and reports to Microsoft. It reads this as it loads,
# before `disable_telemetry_events` can be called, so other modules import it from here.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

_RUN_OPTIONS: ContextVar[Any] = ContextVar("run_options", default=None)
_FATAL_ONLY = 4
# ONNX Runtime 1.23, the last for Intel Macs, can only be told the weights' folder.
_TAKES_WEIGHTS_AS_BYTES = not onnxruntime.__version__.startswith("1.23.")
_FOLDER_OF_WEIGHTS = "session.model_external_initializers_file_folder_path"


class CancellationToken:
    """Lets one thread stop the network in another, whose run then raises an error.

    Torch has no such switch, so a model that it runs stops only between posts.
    """

    def __init__(self) -> None:
        self._options = onnxruntime.RunOptions()
        self._options.log_severity_level = _FATAL_ONLY  # Being cancelled is no error.

    def cancel(self) -> None:
        self._options.terminate = True

    def attach_to_thread(self) -> None:
        """Make the calling thread's runs obey this token, until another token is attached."""
        _RUN_OPTIONS.set(self._options)


class OnnxBackend(Backend):
    rust_tokenizer: RustTokenizer

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        options = onnxruntime.SessionOptions()
        # Giving each of our own threads a whole batch is faster than splitting each small matrix
        # product, and leaves no thread pool behind for a forked worker to inherit.
        options.intra_op_num_threads = 1
        # Planning memory pays only when a shape repeats, and posts come in every length.
        options.enable_mem_pattern = False
        self._path = path = folder / "model.onnx"
        shares_weights = config.get("any_length") and (folder / WEIGHTS).is_file()
        if shares_weights:  # Check first, since weights that have changed might not even load.
            with loading(folder):
                check_graph(folder, config)
        with loading(path):
            # A graph that is given as bytes has no folder in which to find its weights. Newer
            # runtimes must get their bytes, since they follow no links, as in the Hub's cache.
            if shares_weights and _TAKES_WEIGHTS_AS_BYTES:
                weights = np.memmap(folder / WEIGHTS, mode="r")
                options.add_external_initializers_from_files_in_memory(
                    [WEIGHTS], [weights], [len(weights)]
                )
            elif shares_weights:
                options.add_session_config_entry(_FOLDER_OF_WEIGHTS, str(folder))
            graph = _with_details(path.read_bytes()) if config.get("any_length") else path
            self._session = onnxruntime.InferenceSession(
                graph, options, providers=["CPUExecutionProvider"]
            )
        if not shares_weights:
            with loading(folder):
                check_graph(folder, config)
        self._inputs = [node.name for node in self._session.get_inputs()]
        with loading(folder / "tokenizer_config.json"):
            settings = read_json(folder / "tokenizer_config.json")
            super().__init__(settings["model_max_length"], config)
        with loading(folder / "tokenizer.json"):
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.encode_special_tokens = settings.get("split_special_tokens", False)
        self.rust_tokenizer = RustTokenizer(tokenizer, self._inputs)
        self._threads = _thread_count()

        # A network, vocabulary and config from different models fail here, not in mid-file.
        with loading(folder):
            last_token = tokenizer.get_vocab_size() - 1
            values = {"input_ids": last_token, "attention_mask": 1, "token_type_ids": 0}
            probe = {name: np.full((1, 1), value, np.int64) for name, value in values.items()}
            if self._run_one(probe).shape != (1, self.classes):
                raise ValueError("model.onnx does not give the labels that config.json lists")

    def tokenize(self, texts: Sequence[str]) -> Tokens:
        return self.rust_tokenizer(texts)

    def run(self, batches: Sequence[Batch]) -> list[np.ndarray]:
        if min(self._threads, len(batches)) == 1:
            return [self._run_one(batch) for batch in batches]
        from concurrent.futures import ThreadPoolExecutor

        # The pool's threads obey the calling thread's cancellation token.
        with ThreadPoolExecutor(self._threads, "", _RUN_OPTIONS.set, (_RUN_OPTIONS.get(),)) as pool:
            return list(pool.map(self._run_one, batches))

    def run_in_detail(self, batch: Batch) -> list[np.ndarray]:
        return self._outputs([node.name for node in self._session.get_outputs()], batch)

    def _run_one(self, batch: Batch) -> np.ndarray:
        return self._outputs(DETAILS[:1], batch)[0]

    def _outputs(self, names: Sequence[str], batch: Batch) -> list[np.ndarray]:
        inputs = {name: batch[name] for name in self._inputs}
        outputs = self._session.run(names, inputs, _RUN_OPTIONS.get())
        if not np.isfinite(outputs[0]).all():  # An older graph has no checksum.
            raise damaged_graph(self._path)
        return outputs


def _with_details(graph: bytes) -> bytes:
    """The graph, with those of its inner values that `DETAILS` names as further outputs.

    Protobuf merges messages that are joined, so each is added as `graph { output { name: ... } }`.
    """

    def field(number: int, content: bytes) -> bytes:
        return bytes([number << 3 | 2, len(content)]) + content

    # A node's outputs are its field 2.
    names = [name.encode() for name in DETAILS[1:] if field(2, name.encode()) in graph]
    return graph + b"".join(field(7, field(12, field(1, name))) for name in names)


def _thread_count() -> int:
    """`OMP_NUM_THREADS`, which torch obeys and Ray sets, or else the cores we may use."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    if setting.isdecimal() and int(setting):
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
