"""What makes a checkpoint load without this package: its code travels with it."""

import shutil
from importlib import import_module
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel

from .integrity import load_whole

_PACKAGE = __name__.rpartition(".")[0]
_OPTIONS_OF_A_PUSH = ("commit_message", "create_pr", "private", "revision", "token")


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
        # An ensemble's members too, so that one fold can be pushed like the whole.
        for part in model.modules():
            if isinstance(part, PortableModel):
                part.origin = None if name is None else {"name": str(name), **origin}
        return loaded

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """The stock call, which also writes the code, and deletes the older weights' ONNX graph."""
        pushes = kwargs.pop("push_to_hub", False)
        repo_id = kwargs.pop("repo_id", None) or Path(save_directory).name
        of_push = {name: kwargs.pop(name) for name in _OPTIONS_OF_A_PUSH if name in kwargs}
        package, _, module = type(self).__module__.rpartition(".")
        if package == _PACKAGE:  # A user's subclass is theirs to register.
            self.config.auto_map = dict.fromkeys(
                ["AutoModel", "AutoModelForSequenceClassification"],
                f"{module}.{type(self).__name__}",
            )
            # The config's module holds the model as well. Set on the class, it would mark all.
            self.config._auto_class = "AutoConfig"  # type: ignore[misc]
        super().save_pretrained(save_directory, *args, **kwargs)
        # safetensors lets only the owner read them, which would shut out a service's account.
        for weights in Path(save_directory).glob("model*.safetensors"):
            shutil.copymode(weights.with_name("config.json"), weights)
        for name in ("model.onnx", "model.onnx.data"):
            Path(save_directory, name).unlink(missing_ok=True)
        if pushes and kwargs.get("is_main_process", True):
            self.push_to_hub(repo_id, **of_push)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """With olid_hf installed, the one commit also holds the tokenizer, card and pictures."""
        try:
            # By name, since transformers would demand a package that an `import` line names.
            push_model = import_module("olid_hf.publishing.hub").push_model
        except (ModuleNotFoundError, AttributeError):
            return super().push_to_hub(repo_id, **options)
        return push_model(self, repo_id, **options)
