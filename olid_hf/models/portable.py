"""What makes a checkpoint load without this package: its code travels with it."""

import json
import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import torch
from huggingface_hub import ModelCard, snapshot_download
from safetensors import safe_open
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizer
from transformers.utils.hub import create_and_tag_model_card

from .integrity import load_whole
from .uploading import HubRepo

WEIGHTS = "model.safetensors"
# True of the saved weights only, so they stay behind once the weights have changed.
COMPANIONS = ["README.md", "*.png", "model.onnx", "model.onnx.data"]
TOKENIZER_FILES = ["tokenizer*.json", "vocab.json"]
# A loader would prefer these, if an earlier push left them, to what a later one brings.
SUPERSEDED = ["model.onnx*", "model*.safetensors*"]

_PACKAGE = __name__.rpartition(".")[0]
_IS_REMOTE_CODE = _PACKAGE.startswith("transformers_modules")


class PortableTokenizer(PreTrainedTokenizer):
    def include_code(self) -> None:
        """From now on, saving writes the tokenizer's code too."""
        self._auto_class = "AutoTokenizer"

    def save_pretrained(self, *args: Any, **kwargs: Any) -> Any:
        if "auto_map" in self.init_kwargs or kwargs.get("push_to_hub"):
            self.include_code()
        return super().save_pretrained(*args, **kwargs)

    def push_to_hub(self, *args: Any, **kwargs: Any) -> Any:
        self.include_code()
        return super().push_to_hub(*args, **kwargs)


class PortableModel(PreTrainedModel):
    # Where it was loaded from, as arguments for `from_pretrained`.
    _origin: dict[str, Any] | None = None
    _came_with_code = False

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        name = pretrained_model_name_or_path
        loaded = load_whole(super().from_pretrained, name, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        origin = {key: kwargs.get(key) for key in ("revision", "cache_dir", "subfolder")}
        came_with_code = hasattr(model.config, "auto_map")
        # An ensemble's members too, so that one fold can be saved and pushed like the whole.
        for part in model.modules():
            if isinstance(part, PortableModel):
                part._origin = None if name is None else {"name": str(name), **origin}
                part._came_with_code = came_with_code
        return loaded

    def include_code(self) -> None:
        """From now on, saving writes the model's code too."""
        package, _, module = type(self).__module__.rpartition(".")
        if package == _PACKAGE:  # A user's subclass is theirs to register.
            reference = f"{module}.{type(self).__name__}"
            self.config.auto_map = dict.fromkeys(
                ["AutoModel", "AutoModelForSequenceClassification"], reference
            )
            # The config's module holds the model as well. Set on the class, it would mark all.
            self.config._auto_class = "AutoConfig"  # type: ignore[misc]

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        if self._came_with_code or hasattr(self.config, "auto_map") or kwargs.get("push_to_hub"):
            self.include_code()
        super().save_pretrained(*args, **kwargs)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        commit_message: str | None = None,
        private: bool | None = None,
        token: bool | str | None = None,
        max_shard_size: int | str | None = "50GB",
        tags: list[str] | None = None,
        **commit_options: Any,
    ) -> Any:
        """The stock call, but the one commit also holds the code, tokenizer, card and pictures."""
        repo = HubRepo(repo_id, private=private, token=token)
        source = self._source_folder(token)
        if source is None:
            warnings.warn("This model came with no tokenizer: push yours too.", stacklevel=2)
        with TemporaryDirectory() as name:
            folder = Path(name)
            write_portable_copy(self, source, folder, max_shard_size=max_shard_size)
            readme = folder / "README.md"
            tags = [*(self.model_tags or []), *(tags or [])]
            if not readme.exists():
                # It only hands the token to the Hub's client, which takes a bool too.
                create_and_tag_model_card(repo.repo_id, tags, cast(Any, token)).save(readme)
            elif tags:
                card = ModelCard.load(readme)
                card.data.tags = list(dict.fromkeys([*(card.data.tags or []), *tags]))
                card.save(readme)
            return push_portable_copy(folder, repo, commit_message, **commit_options)

    def _source_folder(self, token: bool | str | None) -> Path | None:
        if self._origin is None:
            return None
        name, subfolder = self._origin["name"], self._origin["subfolder"] or ""
        if not Path(name).is_dir():
            patterns = ["*.json", "*.py", WEIGHTS, *COMPANIONS]
            name = snapshot_download(
                name,
                revision=self._origin["revision"],
                cache_dir=self._origin["cache_dir"],
                token=token,
                allow_patterns=[Path(subfolder, pattern).as_posix() for pattern in patterns],
            )
        folder = Path(name, subfolder)
        return folder if (folder / "tokenizer_config.json").is_file() else None


def write_portable_copy(model: Any, source: Path | None, folder: Path, **options: Any) -> None:
    """Save `model` with its code, and with what still applies of the checkpoint in `source`."""
    if isinstance(model, PortableModel):
        model.include_code()
    _forget_paths(model.config)
    model.save_pretrained(folder, **options)
    if source is None:
        return

    # Code from a checkpoint is run only if the caller is already running it.
    tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=_IS_REMOTE_CODE)
    if hasattr(tokenizer, "include_code"):
        tokenizer.include_code()
    tokenizer.save_pretrained(folder)
    if _is_unchanged(model, source):
        # The saved weights may be stored in fewer bits than the loaded ones.
        patterns = [WEIGHTS, *COMPANIONS] if (folder / WEIGHTS).exists() else COMPANIONS
        for path in (path for pattern in patterns for path in source.glob(pattern)):
            shutil.copyfile(path, folder / path.name)


def push_portable_copy(folder: Path, repo: HubRepo, message: str | None, **options: Any) -> Any:
    has_tokenizer = (folder / "tokenizer_config.json").exists()
    superseded = SUPERSEDED + TOKENIZER_FILES if has_tokenizer else SUPERSEDED
    return repo.commit(folder, message or "Upload model", superseded, **options)


def _forget_paths(config: Any) -> None:
    # transformers leaves a config's path out of the file, but not its sub-configs' paths.
    for name in config.sub_configs:
        part = getattr(config, name)
        part.name_or_path = ""
        _forget_paths(part)


def _is_unchanged(model: Any, source: Path) -> bool:
    saved_config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    offsets = getattr(model.config, "class_offsets", {})
    if not (source / WEIGHTS).is_file() or offsets != saved_config.get("class_offsets", {}):
        return False
    current = model.state_dict()
    with safe_open(source / WEIGHTS, "pt") as saved:
        return all(
            key in current and torch.equal(saved.get_tensor(key).to(current[key]), current[key])
            for key in saved.keys()  # noqa: SIM118 (not a dict)
        )
