"""What every architecture shares: heads, class offsets, the loss and the output."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel, initialization
from transformers.utils import ModelOutput

from .head import Head, Heads
from .integrity import FORMAT_VERSION, check_format
from .layers import PeepholeLSTM, soft_loss
from .portable import PortableModel


class OlidConfig(PreTrainedConfig):
    """
    Args:
        olid_format_version: The checkpoint format.
        heads: The model's questions, each as a dict of a `Head`'s fields. By default, level A.
        subtask: The head that `logits` and a pipeline show; the first by default. `id2label` and
            `num_labels` describe this head, and setting either changes it.
        class_offsets: Added to the logit of each label, so that the largest is the decision.
        max_tokens: Tokens past this many are not read.
        dropout: Applied before each recurrent layer and before the head.
        any_length: The network reads a post of any length, and says which passage decided.
        span_threshold: The least probability of an offending token. None if tokens get no scores.
        languages: ISO 639-1 codes of the languages that it learned. None if they are not known.
    """

    olid_format_version: int = FORMAT_VERSION
    heads: list[dict[str, Any]] | None = None
    subtask: str | None = None
    class_offsets: dict[str, float] = field(default_factory=dict)
    max_tokens: int | None = None
    dropout: float = 0.3
    any_length: bool = False
    span_threshold: float | None = None
    languages: list[str] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        id2label, num_labels = self.id2label, kwargs.pop("num_labels", None)
        format_1 = kwargs.pop("level_labels", None) or {"a": ["NOT", "OFF"]}
        if not self.heads:
            vars(self).update(Heads.of({"level_labels": format_1}).to_settings())
        self.show_level(self.subtask)
        super().__post_init__(**kwargs)
        self.olid_format_version = max(self.olid_format_version, FORMAT_VERSION)
        self.id2label = id2label or self.id2label
        if num_labels:
            self.num_labels = num_labels

    def __setattr__(self, name: str, value: Any) -> None:
        # Setting `heads` updates `id2label`, and the reverse. `from_pretrained` may set either.
        if name == "heads":
            if value and value != vars(self).get(name):
                self._set_heads(Heads.from_list(value))
        elif name == "id2label" and value and "heads" in vars(self):
            self._relabel(value)
        else:
            super().__setattr__(name, value)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        # The format is checked first, because a newer one may have fields that we cannot read.
        check_format(config_dict.get("olid_format_version", FORMAT_VERSION))
        return super().from_dict(config_dict, **kwargs)

    def show_level(self, subtask: str | None) -> None:
        """Choose the head that `logits`, `id2label` and a pipeline show."""
        heads = self.head_list
        subtask = subtask or heads.names[0]
        if subtask not in heads.names:
            raise ValueError(
                f"This model has no level {subtask!r}. Choose from: {', '.join(heads.names)}."
            )
        self.subtask = subtask
        labels = heads.named(subtask).labels
        super().__setattr__("id2label", dict(enumerate(labels)))
        self.label2id = {label: index for index, label in enumerate(labels)}
        # It tells a pipeline to take a sigmoid in place of a softmax.
        self.problem_type = None if heads.named(subtask).exclusive else "multi_label_classification"

    def _set_heads(self, heads: Heads) -> None:
        vars(self).update(heads.to_settings())
        if "subtask" in vars(self):  # It is still unset while `__init__` fills the fields.
            self.show_level(self.subtask if self.subtask in heads.names else None)

    def _relabel(self, id2label: dict[Any, str]) -> None:
        """Give the shown head these labels, and rename them in the offsets and other heads."""
        heads = self.head_list
        old = heads.named(self.subtask or heads.names[0])
        new = Head.from_id2label(id2label, old.exclusive)
        if any(head.labels == new.labels for head in heads):
            return  # A head has these labels already, and only `subtask` chooses it.
        # If their number is unchanged, the labels are taken to be new names for the same classes.
        same_classes = len(old.labels) == len(new.labels)
        names: dict[Any, str] = (
            dict(zip(old.labels, new.labels, strict=True)) if same_classes else {}
        )
        self.class_offsets = {names.get(x, x): value for x, value in self.class_offsets.items()}
        kept = [replace(head, parent=names.get(head.parent, head.parent)) for head in heads]
        kept[heads.index(old)] = replace(new, parent=old.parent) if len(heads) > 1 else new
        self.subtask = new.name
        self._set_heads(Heads(kept))

    @property
    def head_list(self) -> Heads:
        return Heads.of(self)

    @property
    def all_labels(self) -> list[str]:
        return self.head_list.labels


class Classification(NamedTuple):
    """What `classify` returns. `OlidOutput` describes the fields."""

    level_logits: Tensor
    attentions: tuple[Tensor, ...]
    token_logits: Tensor | None = None
    passage: Tensor | None = None
    hidden_states: tuple[Tensor, ...] = ()
    local_logits: Tensor | None = None


@dataclass
class OlidOutput(ModelOutput):
    """
    Args:
        loss: Cross-entropy, if labels were given.
        logits: [batch, labels] for the head that the model shows.
        level_logits: [batch, labels of all heads], side by side.
        attentions: One [batch, length] tensor for each attention in the architecture. An ensemble
            of stock encoders has one for each layer, with its members' heads side by side.
        token_logits: [batch, length], whether each token offends, if the model has that head.
        passage: [batch, 2], the start and end in tokens of the passage that decided, if the
            model reads in windows.
        hidden_states: [batch, length, size] tensors, from the tokens' vectors to their last
            states. An ensemble's members stand side by side in the last dimension.
        labelled_logits: `level_logits` again, if the labels were class ids for several heads. A
            plain Trainer passes these on to `compute_metrics`.
        local_logits: [batch, length, labels of all heads]. For each token, the logits of the worst
            passage that holds it, if the model reads by sentences.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    level_logits: Tensor | None = None
    attentions: tuple[Tensor, ...] | None = None
    token_logits: Tensor | None = None
    passage: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    labelled_logits: Tensor | None = None
    local_logits: Tensor | None = None


class OlidPreTrainedModel(PortableModel):
    """An architecture builds its layers and implements `classify`; `forward` does the rest."""

    config_class: type[OlidConfig] = OlidConfig
    _input_embed_layer = "embeddings"

    def __init__(self, config: Any, subtask: str | None = None) -> None:
        config.show_level(subtask or config.subtask)
        # So that a plain Trainer hands `compute_metrics` the logits alone.
        config.keys_to_ignore_at_inference = [
            "level_logits",
            "attentions",
            "token_logits",
            "passage",
            "hidden_states",
            "local_logits",
        ]
        super().__init__(config)

    def embed(self, input_ids: Tensor, inputs_embeds: Tensor | None = None) -> Tensor:
        return self.get_input_embeddings()(input_ids) if inputs_embeds is None else inputs_embeds

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None, **extras: Any
    ) -> Classification:
        """The logits of all heads, and the attention weights, for right-padded posts.

        `extras` holds `inputs_embeds` and `output_hidden_states`, if the caller gave them, and for
        an ensemble `output_attentions`.
        """
        raise NotImplementedError

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
    ) -> OlidOutput | tuple[Any, ...]:
        """
        Args:
            labels: Class ids, with -100 for unknown: [batch] for the shown head, or [batch,
                exclusive heads]. Or probabilities, with NaN for unknown: [batch, labels] of the
                shown head or of all heads.
            inputs_embeds: Read in place of the rows that `input_ids` would look up.
        """
        config = self.config
        given = input_ids if inputs_embeds is None else inputs_embeds[..., 0]
        if given is None:
            raise ValueError("Pass `input_ids` or `inputs_embeds`.")
        mask = torch.ones_like(given) if attention_mask is None else attention_mask
        left_padding = None if torch.onnx.is_in_onnx_export() else mask.long().argmax(1, True)

        def prepare(tokens: Tensor | None) -> Any:
            """Move any padding to the right, and truncate."""
            if tokens is None:
                return None
            if left_padding is not None:
                tokens = _roll(tokens, -left_padding)
            return tokens[:, : config.max_tokens] if config.max_tokens else tokens

        def restore(by_token: Tensor) -> Tensor:
            """Undo `prepare`, so that an output lines up with the caller's tokens."""
            widths = (0, 0) * (by_token.ndim - 2) + (0, mask.size(1) - by_token.size(1))
            padded = nn.functional.pad(by_token, widths)
            return padded if left_padding is None else _roll(padded, left_padding)

        def restore_attention(weights: Tensor) -> Tensor:
            if weights.ndim == 2:
                return restore(weights)
            for axis in (2, 3):  # of [batch, heads, length, length]
                weights = restore(weights.transpose(1, axis)).transpose(1, axis)
            return weights

        if output_attentions is None:
            output_attentions = config.output_attentions
        if output_hidden_states is None:
            output_hidden_states = config.output_hidden_states
        extras = {} if inputs_embeds is None else {"inputs_embeds": prepare(inputs_embeds)}
        if output_hidden_states:
            extras["output_hidden_states"] = True
        if output_attentions and config.model_type == "olid-ensemble":
            extras["output_attentions"] = True
        level_logits, attentions, token_logits, passage, states, local = self.classify(
            prepare(input_ids), prepare(mask).bool(), prepare(token_type_ids), **extras
        )
        if config.class_offsets:
            offsets = [config.class_offsets.get(label, 0.0) for label in config.all_labels]
            level_logits = level_logits + level_logits.new_tensor(offsets)
            local = None if local is None else local + local.new_tensor(offsets)

        heads = config.head_list
        has_ids = labels is not None and not labels.is_floating_point() and labels[0].numel() > 1
        output = OlidOutput(
            loss=None if labels is None else self._loss(level_logits, labels),
            logits=level_logits[:, heads.columns[config.subtask]],
            level_logits=level_logits,
            attentions=tuple(map(restore_attention, attentions)) if output_attentions else None,
            token_logits=None if token_logits is None else restore(token_logits),
            passage=passage if passage is None or left_padding is None else passage + left_padding,
            hidden_states=tuple(map(restore, states)) if output_hidden_states and states else None,
            labelled_logits=level_logits if has_ids and len(heads.exclusive) > 1 else None,
            local_logits=None if local is None else restore(local),
        )
        as_dict = config.return_dict if return_dict is None else return_dict
        return output if as_dict else output.to_tuple()

    def _loss(self, level_logits: Tensor, labels: Tensor) -> Tensor:
        heads = self.config.head_list
        shown = heads.named(self.config.subtask)
        if labels.is_floating_point() or not shown.exclusive:
            if labels.shape == level_logits.shape:
                return soft_loss(heads, level_logits, labels.to(level_logits))
            logits = level_logits[:, heads.columns[shown.name]]
            return soft_loss(Heads([shown]), logits, labels.to(logits).view_as(logits))
        if labels.ndim == 1 and (labels >= len(shown.labels)).any():
            raise ValueError(
                f"One id for each post is read as a class of {', '.join(shown.labels)}, and "
                f"{int(labels.max())} is not one. To train several heads, give each post a list "
                f"with an id for each of {', '.join(head.name for head in heads.exclusive)}, and "
                "-100 where a head does not apply. Put it in a column `labels`, and remove any "
                "column `label`, which a collator would take instead."
            )
        labelled = [shown] if labels.ndim == 1 else heads.exclusive
        by_head = [level_logits[:, heads.columns[head.name]] for head in labelled]
        # The stock mean would be NaN for a head on which no post of the batch has a label.
        losses = [
            nn.functional.cross_entropy(part, ids, reduction="none").mean()
            for part, ids in zip(by_head, labels.reshape(len(labels), -1).unbind(1), strict=True)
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


def run_stock(model: nn.Module, input_ids: Tensor, mask: Tensor, **extras: Any) -> Any:
    """Call a model of transformers' own, which takes ids or vectors but not both."""
    tokens = {} if "inputs_embeds" in extras else {"input_ids": input_ids}
    return model(**tokens, attention_mask=mask.long(), return_dict=True, **extras)


def _roll(rows: Tensor, steps: Tensor) -> Tensor:
    """Roll each row by its own number of steps."""
    length = rows.size(1)
    places = (torch.arange(length, device=rows.device) - steps) % length
    return rows[torch.arange(len(rows), device=rows.device).unsqueeze(1), places]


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


class WordModelConfig(OlidConfig):
    """
    Args:
        vocab_size: Rows of the word table.
        embedding_size: Length of a word vector.
        embedding_scale: Multiplies the vectors, since an LSTM learns slowly from unit vectors.
        freeze_embeddings: Whether training leaves the word table alone.
        hidden_size: Units in each direction of each LSTM.
        num_layers: BiLSTM layers over the words.
    """

    vocab_size: int = 2
    embedding_size: int = 200
    embedding_scale: float = 6.0
    freeze_embeddings: bool = True
    hidden_size: int = 100
    num_layers: int = 2


class WordModel(OlidPreTrainedModel):
    """The base of the papers' networks, which read pretrained word vectors."""

    def __init__(self, config: Any, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        self.embeddings = nn.Embedding(config.vocab_size, config.embedding_size)
        self.embeddings.requires_grad_(not config.freeze_embeddings)
        self.dropout = nn.Dropout(config.dropout)

    def embed(self, input_ids: Tensor, inputs_embeds: Tensor | None = None) -> Tensor:
        return super().embed(input_ids, inputs_embeds) * self.config.embedding_scale

    def train(self, mode: bool = True) -> Self:
        # Loading makes every parameter trainable again, and then calls this.
        self.embeddings.requires_grad_(not self.config.freeze_embeddings)
        return super().train(mode)
