"""Registers the Auto classes once `transformers` is imported, whoever imports it."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from wrapt import register_post_import_hook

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


def _register_if_ready(finished: ModuleType) -> None:
    # If one of our own modules is what imports transformers, as when a model is unpickled, its
    # classes do not exist yet; its own hook will come back here.
    others = (sys.modules.get(name) for name in _WATCHED if name != finished.__name__)
    busy = any(getattr(module.__spec__, "_initializing", False) for module in others if module)
    if "transformers" in sys.modules and not busy:
        import_module("olid_hf.models.auto")
