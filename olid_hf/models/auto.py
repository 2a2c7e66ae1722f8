"""Registers the architectures with the Auto classes when it is imported."""

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from .architectures import ARCHITECTURES
from .base import OlidPreTrainedModel, WordModel
from .ensemble import OlidEnsembleForSequenceClassification
from .word_tokenizer import OlidWordTokenizer

_MODELS: list[type[OlidPreTrainedModel]] = [
    *ARCHITECTURES.values(),
    OlidEnsembleForSequenceClassification,
]

for _model in _MODELS:
    AutoConfig.register(_model.config_class.model_type, _model.config_class)
    AutoModel.register(_model.config_class, _model)
    AutoModelForSequenceClassification.register(_model.config_class, _model)
    if issubclass(_model, WordModel):
        AutoTokenizer.register(_model.config_class, OlidWordTokenizer)
