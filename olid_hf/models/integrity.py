"""A checkpoint loads exactly as it was saved, or not at all.

On its own, transformers fills in absent weights at random and only logs a warning.
"""

from collections.abc import Callable, Mapping
from typing import Any

from safetensors import SafetensorError

from .head import Heads

# The checkpoint format. Version 2 added `heads`, which `Heads.of` works out for version 1.
# Version 3 added the reader, and ONNX graphs that take their weights from `model.safetensors`.
# Version 4 added reading by sentences.
FORMAT_VERSION = 4
# Settings that do not affect the logits. Saving, loading, training or `subtask` may change them.
_INCIDENTAL = {
    "_name_or_path",
    "architectures",
    "auto_map",
    "dtype",
    "id2label",
    "keys_to_ignore_at_inference",
    "label2id",
    "level_labels",
    "olid_format_version",
    "problem_type",
    "span_threshold",
    "subtask",
    "transformers_version",
    "use_cache",
}


def network_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a network's logits may depend on, with its sub-configs' among them."""
    settings: dict[str, Any] = {}
    if "level_labels" in config:  # In format 1 it stands for `heads`.
        config = {**config, **Heads.of(config).to_settings()}
    for key, value in config.items():
        if key.endswith("_config") and isinstance(value, Mapping):
            settings |= {f"{key}.{name}": inner for name, inner in network_settings(value).items()}
        elif key.rpartition(".")[2] not in _INCIDENTAL:
            settings[key] = value
    return settings


def changed_settings(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """The network settings that differ, apart from any that only `after` has."""
    now = network_settings(after)
    return [key for key, value in network_settings(before).items() if now.get(key) != value]


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This checkpoint has format {version}, and this olid_hf reads formats up to "
            f"{FORMAT_VERSION}. Upgrade olid_hf to load it."
        )


def load_whole(from_pretrained: Callable[..., Any], name: Any, *args: Any, **kwargs: Any) -> Any:
    """Call `from_pretrained`, and refuse weights that are cut or do not fit the config."""
    wants_report = kwargs.pop("output_loading_info", False)
    # This flag means that the caller is replacing the head on purpose.
    may_resize = kwargs.pop("ignore_mismatched_sizes", False)
    try:
        model, report = from_pretrained(
            name, *args, output_loading_info=True, ignore_mismatched_sizes=True, **kwargs
        )
    except SafetensorError as error:
        raise OSError(
            f"The weights in {name} are cut or damaged ({error}). Copy the checkpoint again, whole."
        ) from error
    check_format(getattr(model.config, "olid_format_version", FORMAT_VERSION))

    faults = {
        "missing": report["missing_keys"],
        "left over": report["unexpected_keys"],
        "of the wrong shape": [] if may_resize else [key for key, *_ in report["mismatched_keys"]],
    }
    found = [f"{len(keys)} {fault}, such as {min(keys)}" for fault, keys in faults.items() if keys]
    if found:
        raise OSError(
            f"The weights in {name} do not match its config.json: {'; '.join(found)}. "
            "Copy the checkpoint again, whole."
        )
    return (model, report) if wants_report else model
