"""The folds' models and their soft vote, as one model."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForSequenceClassification, PreTrainedModel

from .architectures import ARCHITECTURES
from .base import Classification, OlidConfig, OlidPreTrainedModel, add_class_offsets, run_stock
from .head import Heads
from .integrity import FORMAT_VERSION, changed_settings
from .layers import mean_vote, offence_margin, take_steps


class OlidEnsembleConfig(OlidConfig):
    """
    Args:
        member_config: The config that the members share: one of ours, or a stock one.
        num_members: The number of models that vote.
    """

    model_type = "olid-ensemble"
    sub_configs = {"member_config": AutoConfig}

    member_config: Any = None
    num_members: int = 5
    tie_word_embeddings: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        if isinstance(self.member_config, dict):
            # The Auto classes do not know our types if this code was loaded from a checkpoint.
            ours = ARCHITECTURES.get(self.member_config["model_type"])
            build = ours.config_class if ours else AutoConfig.for_model
            self.member_config = build(**self.member_config)
        super().__post_init__(**kwargs)


class OlidEnsembleForSequenceClassification(OlidPreTrainedModel):
    """Its logits are the log of the members' mean probability, plus the class offsets."""

    config_class = OlidEnsembleConfig
    _supports_sdpa = True
    members: Any  # a ModuleList, whose type cannot say that its items are models

    def __init__(self, config: OlidEnsembleConfig, subtask: str | None = None) -> None:
        super().__init__(config, subtask)
        shared = config.member_config
        shared.update(config.head_list.to_settings() | {"olid_format_version": FORMAT_VERSION})
        shared.update({"id2label": config.id2label, "label2id": config.label2id})
        build = ARCHITECTURES.get(shared.model_type, AutoModelForSequenceClassification.from_config)
        self.members = nn.ModuleList(build(shared) for _ in range(config.num_members))
        if config.tie_word_embeddings:
            self._tied_weights_keys = {
                f"members.{index}.embeddings.weight": "members.0.embeddings.weight"
                for index in range(1, config.num_members)
            }
        self.post_init()

    @classmethod
    def from_members(cls, members: Sequence[PreTrainedModel]) -> Self:
        """Join classifiers that differ only in their weights: ours, or stock ones."""
        _check_alike(members)
        member_config = copy.deepcopy(members[0].config)
        tables: list[Any] = [member.get_input_embeddings().weight for member in members]
        config = OlidEnsembleConfig(
            member_config=member_config,
            num_members=len(members),
            **Heads.of(member_config).to_settings(),
            any_length=getattr(member_config, "any_length", False),
            span_threshold=getattr(member_config, "span_threshold", None),
            # A frozen word table is most of a member's size, so equal tables are stored once.
            tie_word_embeddings=getattr(member_config, "freeze_embeddings", False)
            and all(torch.equal(table, tables[0]) for table in tables),
        )
        with torch.device("meta"):
            ensemble = cls(config)
        ensemble.members = nn.ModuleList(members)
        for member in members:
            member.config = member_config
        ensemble.tie_weights()
        return ensemble.eval()

    def member(self, index: int) -> PreTrainedModel:
        """A copy of one fold's model, with the ensemble's class offsets."""
        member = copy.deepcopy(self.members[index])
        if isinstance(member, OlidPreTrainedModel):
            member.config.show_level(self.config.subtask)
        add_class_offsets(member, self.config.class_offsets)
        return member

    def classify(
        self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor | None, **extras: Any
    ) -> Classification:
        if "inputs_embeds" in extras and not self.config.tie_word_embeddings:
            raise ValueError(
                "Each member has vectors of its own, so give `inputs_embeds` to one at a time: "
                "`ensemble.member(0)`."
            )
        is_stock = not isinstance(self.members[0], OlidPreTrainedModel)
        if extras.pop("output_attentions", False) and is_stock:
            extras["output_attentions"] = True
            for member in self.members:
                member.set_attn_implementation("eager")  # Only this one returns its weights.
        outputs = [
            run_stock(member, input_ids, mask, **extras)
            if is_stock
            else member(
                input_ids, mask, token_type_ids, output_attentions=True, return_dict=True, **extras
            )
            for member in self.members
        ]

        def collect(name: str) -> list[Any]:
            return [output[name] for output in outputs if name in output]

        heads = self.config.head_list
        votes = torch.stack(collect("level_logits") or collect("logits"))
        token_logits, passages, passage = collect("token_logits"), collect("passage"), None
        if passages:  # The member that finds the post most offensive names the passage.
            strictest = offence_margin(heads, votes).argmax(0).unsqueeze(1)
            passage = take_steps(torch.stack(passages, 1), strictest).squeeze(1)
        return Classification(
            mean_vote(heads, votes),
            tuple(
                torch.cat(kind, 1) if is_stock else torch.stack(kind).mean(0)
                for kind in zip(*collect("attentions"), strict=True)
            ),
            torch.stack(token_logits).mean(0) if token_logits else None,
            passage,
            tuple(torch.cat(depth, -1) for depth in zip(*collect("hidden_states"), strict=True)),
        )

    def get_input_embeddings(self) -> nn.Embedding:
        return self.members[0].get_input_embeddings()

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> nn.Embedding:
        for member in self.members:
            member.resize_token_embeddings(*args, **kwargs)
        self.tie_weights()
        return self.get_input_embeddings()


def _check_alike(members: Sequence[PreTrainedModel]) -> None:
    if not members:
        raise ValueError("An ensemble needs at least one member.")
    first, *others = (
        member.config.to_dict() | Heads.of(member.config).to_settings() for member in members
    )
    for index, other in enumerate(others, 1):
        if differences := {*changed_settings(first, other), *changed_settings(other, first)}:
            raise ValueError(
                f"An ensemble's members share one config, but member {index} differs from member 0 "
                f"in {', '.join(sorted(differences))}."
            )
