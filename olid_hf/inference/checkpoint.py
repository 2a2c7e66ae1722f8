"""Finds and names a checkpoint, and checks that this version can read it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from olid_hf import DEFAULT_MODEL, FAST_MODEL
from olid_hf.errors import OlidError
from olid_hf.heads import LABELS, LEVELS, Heads
from olid_hf.models.integrity import FORMAT_VERSION
from olid_hf.saving import read_json

DEFAULT_NAME = "default"
BUILT_IN = {DEFAULT_NAME: DEFAULT_MODEL, "fast": FAST_MODEL}
WEIGHTS = "model.safetensors"
_MODEL_FILES = ["*.json", "*.safetensors", "model.onnx*", "*.txt", "*.model"]


def locate(model: str) -> Path:
    """The folder itself, a built-in model's, or the local copy of a Hub repository."""
    folder = Path(BUILT_IN.get(model, model)).expanduser()
    if folder.is_dir():
        return folder.resolve()
    if folder.exists() or model.count("/") != 1 or model.startswith((".", "/", "~")):
        raise OlidError(f"There is no folder {model}. Give a checkpoint's folder or a Hub id.")

    from huggingface_hub import snapshot_download

    try:
        # The config comes first, so that someone else's model is refused before its weights.
        read_config(Path(snapshot_download(model, allow_patterns="config.json")))
        return Path(snapshot_download(model, allow_patterns=_MODEL_FILES, ignore_patterns="*/*"))
    except OlidError:
        raise
    except Exception as error:
        raise OlidError(
            f"There is no folder {model}, and the Hub did not give a model of that name "
            f"({_first_line(error)}). Check the name, the connection and `hf auth login`."
        ) from error


def read_config(folder: Path) -> dict[str, Any]:
    if not (folder / "config.json").is_file():
        raise OlidError(f"{folder} has no config.json. Give the folder of a finished training run.")
    with loading(folder / "config.json"):
        config = read_json(folder / "config.json")
        version = config.get("olid_format_version")
        if version is None:
            raise OlidError(
                f"{folder} is not an olid-hf checkpoint. To use an encoder, fine-tune it first: "
                "olid-hf train bert --encoder NAME."
            )
        if version > FORMAT_VERSION:
            raise OlidError(
                f"{folder} is in checkpoint format {version}, and this olid-hf reads up to "
                f"{FORMAT_VERSION}. Upgrade olid-hf."
            )
        for head in Heads.of(config):
            if head.name in LEVELS and head.labels != LABELS[head.name]:
                raise ValueError(f"the labels of its level {head.name} are not OLID's")
    return config


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Report any failure as damage to `path`. Some libraries raise a bare `Exception` for it."""
    try:
        yield
    except OlidError:
        raise
    except Exception as error:
        raise OlidError(
            f"Cannot load {path}: {_first_line(error)}. "
            "If the checkpoint is incomplete or altered, copy it again, whole."
        ) from error


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def model_sha256(folder: Path) -> str:
    """A digest of the weights and the tokenizer, which ties a record to the model it measured."""
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("tokenizer.json")]):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def public_name(source: str) -> str:
    """A Hub id as it is, but a local path without its folders, since records get published."""
    for name, folder in BUILT_IN.items():
        if source in (name, folder):
            return f"olid_hf.{name.upper()}_MODEL"
    return Path(source).resolve().name if os.path.exists(source) else source


def model_name(model: str) -> str:
    """The model's name in an audit, which may be published and so omits any parent folders."""
    if locate(model) == locate(DEFAULT_NAME):
        return "the default model"
    return locate(model).name if Path(model).expanduser().is_dir() else model
