"""The files of a pushed model: nothing private, and nothing that describes other weights."""

import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from olid_hf.errors import OlidError
from olid_hf.inference.checkpoint import WEIGHTS, read_config
from olid_hf.inference.seal import check_graph
from olid_hf.models.integrity import changed_settings
from olid_hf.publishing.onnx import export_onnx

# True of the saved model only, so they stay behind once it has changed.
COMPANIONS = ["README.md", "*.png", "model.onnx", "model.onnx.data"]


def write_hub_copy(
    model: Any, tokenizer: Any, source: Path | None, folder: Path, **options: Any
) -> None:
    """Save both to `folder`, with what still applies of the checkpoint in `source`."""
    _forget_paths(model.config)
    model.save_pretrained(folder, **options)
    if source is None:
        return
    tokenizer.save_pretrained(folder)
    config = read_config(folder)
    if changed_settings(read_config(source), config) or not _has_saved_weights(model, source):
        return

    # The saved weights may be stored in fewer bits than the loaded ones.
    patterns = [WEIGHTS, *COMPANIONS] if (folder / WEIGHTS).exists() else COMPANIONS
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        shutil.copyfile(path, folder / path.name)
    if (folder / "model.onnx").exists():
        try:
            check_graph(folder, config)
        except OlidError:  # It is stale, damaged, or from before graphs were sealed.
            (folder / "model.onnx.data").unlink(missing_ok=True)
            export_onnx(folder, folder / "model.onnx")


def _forget_paths(config: Any) -> None:
    # transformers leaves a config's path out of the file, but not its sub-configs' paths.
    for name in config.sub_configs:
        part = getattr(config, name)
        part.name_or_path = ""
        _forget_paths(part)


def _has_saved_weights(model: Any, source: Path) -> bool:
    if not (source / WEIGHTS).is_file():
        return False
    current = model.state_dict()
    with safe_open(source / WEIGHTS, "pt") as saved:
        return all(
            key in current and torch.equal(saved.get_tensor(key).to(current[key]), current[key])
            for key in saved.keys()  # noqa: SIM118 (not a dict)
        )
