"""What `transformers` is told of our models once it is imported, whoever imports it."""

import pkgutil
import shutil
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook, wrap_function_wrapper

_WATCHED = [
    "transformers",
    *(
        f"olid_hf.models.{module.name}"
        for module in pkgutil.iter_modules([str(Path(__file__).parent / "models")])
    ),
]


def register_auto_classes_on_import() -> None:
    for name in _WATCHED:
        register_post_import_hook(_register_if_ready, name)


def push_code_during_training(trainer: ModuleType) -> None:
    """`Trainer` pushes a checkpoint's weights and config, but not the code that they need."""
    if hasattr(trainer.Trainer, "_push_from_checkpoint"):
        wrap_function_wrapper(trainer, "Trainer._push_from_checkpoint", _with_code)


def _with_code(
    push: Callable[..., None], trainer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    is_ours = type(trainer.model).__module__.startswith("olid_hf.")
    if is_ours and trainer.is_world_process_zero():
        for path in Path(*args, *kwargs.values()).glob("*.py"):
            shutil.copy(path, trainer.args.output_dir)
    push(*args, **kwargs)


def _register_if_ready(finished: ModuleType) -> None:
    # If one of our own modules is what imports transformers, as when a model is unpickled, its
    # classes do not exist yet; its own hook will come back here.
    others = (sys.modules.get(name) for name in _WATCHED if name != finished.__name__)
    busy = any(getattr(module.__spec__, "_initializing", False) for module in others if module)
    if "transformers" in sys.modules and not busy:
        import_module("olid_hf.models.auto")
