"""Registers our dataset with `datasets`, and our models with `transformers`, on their import."""

import pkgutil
import shutil
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook, wrap_function_wrapper

from olid_hf.errors import OlidError

_WATCHED = [
    "transformers",
    *(
        f"olid_hf.models.{module.name}"
        for module in pkgutil.iter_modules([str(Path(__file__).parent / "models")])
    ),
]

DATASET_NAME = "olid_hf"
_FACTORY = "dataset_module_factory"


def register_on_import() -> None:
    for name in _WATCHED:
        register_post_import_hook(_register_if_ready, name)
    register_post_import_hook(_push_code_during_training, "transformers.trainer")
    register_post_import_hook(register_dataset, "datasets")


def _push_code_during_training(trainer: ModuleType) -> None:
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
    """Register the Auto classes, unless one of the watched modules is still being imported.

    That happens when our own module imports transformers, as in unpickling a model. Its classes do
    not exist yet, and its own hook calls this again when they do.
    """
    others = (sys.modules.get(name) for name in _WATCHED if name != finished.__name__)
    busy = any(getattr(module.__spec__, "_initializing", False) for module in others if module)
    if "transformers" in sys.modules and not busy:
        import_module("olid_hf.models.auto")


def register_dataset(datasets: ModuleType) -> None:
    """Wrap the private `dataset_module_factory`, so that it finds our builder by our name.

    `datasets` has no registry of builders, and it refuses loading scripts.
    """
    if not hasattr(datasets.load, _FACTORY):
        wrap_function_wrapper(datasets.load, "load_dataset_builder", _refuse)
    for module in (datasets.load, datasets.inspect):
        if hasattr(module, _FACTORY):
            wrap_function_wrapper(module, _FACTORY, _find_module)


def _refuse(
    load_builder: Callable[..., Any], _: None, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    if (args[0] if args else kwargs.get("path")) == DATASET_NAME:
        raise OlidError(
            f"This release of datasets cannot be taught the name {DATASET_NAME!r}. Upgrade "
            "olid-hf, or run: pip install 'datasets<=5.2.0'"
        )
    return load_builder(*args, **kwargs)


def _find_module(
    factory: Callable[..., Any], _: None, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    path = args[0] if args else kwargs.get("path")
    if path != DATASET_NAME:
        return factory(*args, **kwargs)

    # Imported late: this module is itself loaded while `datasets` is being imported.
    from datasets.fingerprint import Hasher
    from datasets.load import DatasetModule

    from olid_hf.data.catalogue import CORPORA

    checksums = Hasher.hash([entry.splits for entry in CORPORA.values()])
    # This is made anew for each call, because the caller empties its keyword arguments.
    return DatasetModule("olid_hf.data.builder", checksums, {"dataset_name": path})
