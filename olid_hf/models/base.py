"""What every architecture shares: levels, class offsets, the loss and the output."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, initialization
from transformers.utils import ModelOutput

from .integrity import FORMAT_VERSION, check_format
from .layers import PeepholeLSTM
from .portable import PortableModel

Attentions = tuple[Tensor, ...]


class OlidConfig(PreTrainedConfig):
    """
    Args:
        olid_format_version: The checkpoint format.
        level_labels: The labels of each level that the model answers.
        subtask: The level that `logits` and a pipeline show; the first by default.
        class_offsets: Added to the logit of each label, so that the largest is the decision.
        max_tokens: Tokens past this many are not read.
        dropout: Applied before each recurrent layer and before the head.
    """

    olid_format_version: int = FORMAT_VERSION
    level_labels: dict[str, list[str]] = field(default_factory=lambda: {"a": ["NOT", "OFF"]})
    subtask: str | None = None
    class_offsets: dict[str, float] = field(default_factory=dict)
    max_tokens: int | None = None
    dropout: float = 0.3

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self.show_level(self.subtask)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        # First, because a newer format's other fields may mean nothing here.
        check_format(config_dict.get("olid_format_version", FORMAT_VERSION))
        return super().from_dict(config_dict, **kwargs)

    def show_level(self, subtask: str | None) -> None:
        subtask = subtask or min(self.level_labels)
        if subtask not in self.level_labels:
            raise ValueError(
                f"This model has no level {subtask!r}. Choose from: {', '.join(self.level_labels)}."
            )
        self.subtask = subtask
        self.id2label = dict(enumerate(self.level_labels[subtask]))
        self.label2id = {label: index for index, label in self.id2label.items()}

    @property
    def all_labels(self) -> list[str]:
        return [label for level in sorted(self.level_labels) for label in self.level_labels[level]]

    def split_levels(self, level_logits: Tensor) -> dict[str, Tensor]:
        levels = sorted(self.level_labels)
        sizes = [len(self.level_labels[level]) for level in levels]
        return dict(zip(levels, level_logits.split(sizes, -1), strict=True))


@dataclass
class OlidOutput(ModelOutput):
    """
    Args:
        loss: Cross-entropy, if labels were given.
        logits: [batch, labels] for the level that the model shows.
        level_logits: [batch, labels of all levels], side by side.
        attentions: One [batch, length] tensor for each attention in the architecture.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    level_logits: Tensor | None = None
    attentions: Attentions | None = None


class OlidPreTrainedModel(PortableModel):
    """An architecture builds its layers and implements `classify`; `forward` does the rest."""

    config_class: type[OlidConfig] = OlidConfig
    _input_embed_layer = "embeddings"

    def __init__(self, config: Any, subtask: str | None = None) -> None:
        config.show_level(subtask or config.subtask)
        # So that a plain Trainer hands `compute_metrics` the logits alone.
        config.keys_to_ignore_at_inference = ["level_logits", "attentions"]
        super().__init__(config)

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None
    ) -> tuple[Tensor, Attentions]:
        """The logits of all levels, and the attention weights, for right-padded posts."""
        raise NotImplementedError

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
    ) -> OlidOutput | tuple[Any, ...]:
        """`labels` is [batch] for the shown level, or [batch, levels] with -100 for "none"."""
        config = self.config
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        left_padding = None if torch.onnx.is_in_onnx_export() else mask.long().argmax(1, True)

        def aligned(tokens: Tensor) -> Tensor:
            if left_padding is not None:
                tokens = _roll(tokens, -left_padding)
            return tokens[:, : config.max_tokens] if config.max_tokens else tokens

        tags = None if token_type_ids is None else aligned(token_type_ids)
        level_logits, attentions = self.classify(aligned(input_ids), aligned(mask).bool(), tags)
        if config.class_offsets:
            offsets = [config.class_offsets.get(label, 0.0) for label in config.all_labels]
            level_logits = level_logits + level_logits.new_tensor(offsets)

        by_level = config.split_levels(level_logits)
        shown = None
        if output_attentions or (output_attentions is None and config.output_attentions):
            padded = (nn.functional.pad(a, (0, mask.size(1) - a.size(1))) for a in attentions)
            shown = tuple(a if left_padding is None else _roll(a, left_padding) for a in padded)
        output = OlidOutput(
            loss=None if labels is None else self._loss(by_level, labels),
            logits=by_level[config.subtask],
            level_logits=level_logits,
            attentions=shown,
        )
        as_dict = config.return_dict if return_dict is None else return_dict
        return output if as_dict else output.to_tuple()

    def _loss(self, by_level: dict[str, Tensor], labels: Tensor) -> Tensor:
        if labels.ndim == 1:
            by_level, labels = {"shown": by_level[self.config.subtask]}, labels.unsqueeze(1)
        losses = [
            nn.functional.cross_entropy(logits, column, reduction="none").mean()
            for logits, column in zip(by_level.values(), labels.unbind(1), strict=True)
        ]
        return torch.stack(losses).sum()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear | nn.Conv1d):
            initialization.xavier_uniform_(module.weight)
            if module.bias is not None:
                initialization.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            initialization.normal_(module.weight, std=module.embedding_dim**-0.5)
        elif isinstance(module, PeepholeLSTM):
            initialization.zeros_(module.peepholes)
        else:
            super()._init_weights(module)


def _roll(rows: Tensor, steps: Tensor) -> Tensor:
    """Roll each row by its own number of steps."""
    length = rows.size(1)
    return rows.gather(1, (torch.arange(length, device=rows.device) - steps) % length)
