"""Storing a decision rule in a model."""

from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from .base import OlidPreTrainedModel


def add_class_offsets(model: PreTrainedModel, offsets: dict[str, float]) -> None:
    """Shift the labels' logits. A stock model has no setting for it, so its last bias moves."""
    config = model.config
    if isinstance(model, OlidPreTrainedModel):
        config.class_offsets = {
            label: config.class_offsets.get(label, 0.0) + offsets.get(label, 0.0)
            for label in config.all_labels
        }
        return
    bias = [module for module in model.modules() if isinstance(module, nn.Linear)][-1].bias
    labels: Any = config.id2label
    with torch.no_grad():
        bias.add_(bias.new_tensor([offsets.get(labels[index], 0.0) for index in range(len(bias))]))
