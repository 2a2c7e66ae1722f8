"""Offensive-language identification for the Hugging Face ecosystem.

Importing this package registers the `olid_hf` dataset and the Auto classes as soon as `datasets`
and `transformers` are imported. It imports neither of them itself.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from olid_hf.errors import OlidError
from olid_hf.registration import register_on_import

if TYPE_CHECKING:
    from olid_hf.evaluation.attention import attention
    from olid_hf.evaluation.comparison import compare
    from olid_hf.evaluation.metric import MacroF1
    from olid_hf.evaluation.recorded import recorded
    from olid_hf.inference.classifier import Classifier
    from olid_hf.inference.policy import Policy
    from olid_hf.inference.prediction import Prediction
    from olid_hf.models.preprocessing import Preprocessor, preprocess
    from olid_hf.tables.output import label_file
    from olid_hf.training.own_loop import (
        ensemble,
        fit_offsets,
        folds,
        held_out_decisions,
        new_model,
    )

__version__ = "0.4.0"
__all__ = [
    "DEFAULT_MODEL",
    "FAST_MODEL",
    "Classifier",
    "MacroF1",
    "OlidError",
    "Policy",
    "Prediction",
    "Preprocessor",
    "attention",
    "compare",
    "ensemble",
    "fit_offsets",
    "folds",
    "held_out_decisions",
    "label_file",
    "new_model",
    "preprocess",
    "recorded",
]

DEFAULT_MODEL = str(Path(__file__).parent / "default_model")
FAST_MODEL = str(Path(__file__).parent / "fast_model")

_LAZY_NAMES = {
    "Classifier": "olid_hf.inference.classifier",
    "MacroF1": "olid_hf.evaluation.metric",
    "Policy": "olid_hf.inference.policy",
    "Prediction": "olid_hf.inference.prediction",
    "Preprocessor": "olid_hf.models.preprocessing",
    "attention": "olid_hf.evaluation.attention",
    "compare": "olid_hf.evaluation.comparison",
    "label_file": "olid_hf.tables.output",
    "preprocess": "olid_hf.models.preprocessing",
    "recorded": "olid_hf.evaluation.recorded",
    **dict.fromkeys(
        ("ensemble", "fit_offsets", "folds", "held_out_decisions", "new_model"),
        "olid_hf.training.own_loop",
    ),
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_NAMES:
        raise AttributeError(f"module 'olid_hf' has no attribute {name!r}")
    return getattr(import_module(_LAZY_NAMES[name]), name)


register_on_import()
