"""Each network's class by its model type, for the Auto classes, ensembles and recipes."""

from .base import OlidPreTrainedModel
from .bilstm import OlidBiLSTMForSequenceClassification
from .bilstm_pos import OlidBiLSTMPosForSequenceClassification
from .cnn_bilstm import OlidCnnBiLSTMForSequenceClassification
from .hierarchical import OlidHierarchicalForSequenceClassification
from .reader import OlidReaderForSequenceClassification
from .windowed import OlidStudentForSequenceClassification, OlidWindowedForSequenceClassification

ARCHITECTURES: dict[str, type[OlidPreTrainedModel]] = {
    model.config_class.model_type: model
    for model in (
        OlidBiLSTMForSequenceClassification,
        OlidBiLSTMPosForSequenceClassification,
        OlidCnnBiLSTMForSequenceClassification,
        OlidHierarchicalForSequenceClassification,
        OlidReaderForSequenceClassification,
        OlidStudentForSequenceClassification,
        OlidWindowedForSequenceClassification,
    )
}
