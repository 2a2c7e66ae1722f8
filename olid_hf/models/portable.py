"""Saves a model's code with its weights, so that the checkpoint loads without this package."""

import shutil
from importlib import import_module
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel

from .integrity import load_whole

_PACKAGE = __name__.rpartition(".")[0]
_PUSH_OPTIONS = ("commit_message", "create_pr", "private", "revision", "token")


class PortableModel(PreTrainedModel):
    """A model that loads whole or not at all, and saves its own code beside its weights."""

    # Where it was loaded from, as arguments for `from_pretrained`.
    origin: dict[str, Any] | None = None

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        name = pretrained_model_name_or_path
        loaded = load_whole(super().from_pretrained, name, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        origin = {key: kwargs.get(key) for key in ("revision", "cache_dir", "subfolder")}
        # An ensemble's members get the origin too, so that one of them can be pushed alone.
        for part in model.modules():
            if isinstance(part, PortableModel):
                part.origin = None if name is None else {"name": str(name), **origin}
        return loaded

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """Save the weights and their code, and delete any ONNX graph of earlier weights."""
        pushes = kwargs.pop("push_to_hub", False)
        repo_id = kwargs.pop("repo_id", None) or Path(save_directory).name
        push_options = {name: kwargs.pop(name) for name in _PUSH_OPTIONS if name in kwargs}
        package, _, module = type(self).__module__.rpartition(".")
        if package == _PACKAGE:  # Users register their own subclasses.
            self.config.auto_map = dict.fromkeys(
                ["AutoModel", "AutoModelForSequenceClassification"],
                f"{module}.{type(self).__name__}",
            )
            # This copies the config's module, which also holds the model. It is set on the
            # instance so that no other config is affected.
            self.config._auto_class = "AutoConfig"  # type: ignore[misc]
        super().save_pretrained(save_directory, *args, **kwargs)
        # safetensors makes files that only their owner can read, which shuts out a service.
        for weights in Path(save_directory).glob("model*.safetensors"):
            shutil.copymode(weights.with_name("config.json"), weights)
        for name in ("model.onnx", "model.onnx.data"):
            Path(save_directory, name).unlink(missing_ok=True)
        if pushes and kwargs.get("is_main_process", True):
            self.push_to_hub(repo_id, **push_options)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """With olid_hf installed, the one commit also holds the tokenizer, card and pictures."""
        try:
            # With an `import` line, transformers would require olid_hf to load the checkpoint.
            push_model = import_module("olid_hf.publishing.hub").push_model
        except (ModuleNotFoundError, AttributeError):
            return super().push_to_hub(repo_id, **options)
        return push_model(self, repo_id, **options)
