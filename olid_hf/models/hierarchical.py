"""A pretrained encoder with a head for each level."""

from typing import Any

from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from .base import Classification, OlidConfig, OlidPreTrainedModel, run_stock
from .layers import AttentionPooling


class OlidHierarchicalConfig(OlidConfig):
    """
    Args:
        encoder_config: The config of any text encoder that `AutoModel` builds.
    """

    model_type = "olid-hierarchical"
    sub_configs = {"encoder_config": AutoConfig}

    encoder_config: Any = None
    max_tokens: int | None = 512
    dropout: float = 0.1

    def __post_init__(self, **kwargs: Any) -> None:
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        super().__post_init__(**kwargs)

    def get_text_config(self, *args: Any, **kwargs: Any) -> Any:
        return self.encoder_config or self


class OlidHierarchicalForSequenceClassification(OlidPreTrainedModel):
    config_class = OlidHierarchicalConfig
    _supports_sdpa = True

    def __init__(self, config: OlidHierarchicalConfig, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        self.encoder = AutoModel.from_config(config.encoder_config)
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        size = config.encoder_config.hidden_size
        self.attention = AttentionPooling(size, query_size=None)
        self.dropout = nn.Dropout(config.dropout)
        self.head = nn.Linear(size, len(config.all_labels))
        self.post_init()

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None, **extras: Any
    ) -> Classification:
        encoded = run_stock(self.encoder, input_ids, mask, **extras)
        summary, weights = self.attention(encoded[0], mask)
        logits = self.head(self.dropout(summary))
        return Classification(logits, (weights,), hidden_states=encoded.get("hidden_states", ()))

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.encoder.set_input_embeddings(value)
