"""Make the name "olid_hf" known to `datasets`.

`datasets` has no registry of builders and refuses loading scripts, so this wraps its private
`dataset_module_factory`. Every other name passes through untouched.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from wrapt import wrap_function_wrapper

from olid_hf.errors import OlidError

DATASET_NAME = "olid_hf"
_FACTORY = "dataset_module_factory"


def register_dataset(datasets: ModuleType) -> None:
    """Called with the `datasets` module, once it is imported."""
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

    from olid_hf.corpora.catalogue import CORPORA

    checksums = Hasher.hash([entry.splits for entry in CORPORA.values()])
    # A new one each time, because the caller empties its keyword arguments.
    return DatasetModule("olid_hf.corpora.builder", checksums, {"dataset_name": path})
