"""Training that keeps what a model knew, by mixing general posts into every batch."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from olid_hf.corpora.labels import weigh_by_reach
from olid_hf.models import losses
from olid_hf.training.examples import Example
from olid_hf.training.trainer import OlidTrainer

_PACE_OF_LAST_LAYER = 25


class RehearsingTrainer(OlidTrainer):
    """Wherever there is no new label, the target is what the model answered before training.

    That covers the general posts, the heads that the user does not label, and the marked words.
    """

    def __init__(
        self,
        *arguments: Any,
        general: Sequence[dict[str, list[int]]],
        taught: Sequence[str],
        added: Sequence[str],
    ) -> None:
        """`taught` are the labels that the user gives, and `added` those new to the model."""
        super().__init__(*arguments)
        self.original = copy.deepcopy(self.model).eval()
        self.is_taught = np.isin(self.heads.labels, taught)
        self.is_added = np.isin(self.heads.labels, added)
        unlabelled = np.full(len(self.heads.labels), np.nan, np.float32)
        self.general: list[Example] = [(inputs, unlabelled) for inputs in general]
        self.random = np.random.default_rng([self.args.seed, self.args.process_index])

    def create_optimizer(self, *_: Any) -> Any:
        """An encoder's rate is too low for its last layer, above all for a new head's rows."""
        if not hasattr(self.model, "encoder"):
            return super().create_optimizer()
        # The table is most of the weights, and a few hundred posts have little to teach it.
        self.model.get_input_embeddings().requires_grad_(False)
        rate = self.recipe.learning_rate
        groups = [
            {"params": self.model.encoder.parameters()},
            {"params": self.model.head.parameters(), "lr": _PACE_OF_LAST_LAYER * rate},
        ]
        self.optimizer = torch.optim.AdamW(groups, rate, weight_decay=0, fused=True)
        return self.optimizer

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        batch = self._with_general_posts(inputs) if self.recipe.rehearsal else dict(inputs)
        given = batch.pop("targets").cpu().numpy()
        with torch.no_grad():
            old = self.original(**batch)
        new = model(**batch)

        answers = losses.probabilities(self.heads, _logits(old)).cpu().numpy()
        kept = np.where(self.is_added, np.nan, weigh_by_reach(answers, self.heads))
        targets = np.where(self.is_taught & ~np.isnan(given), given, kept)
        loss = losses.soft_loss(self.heads, _logits(new), _logits(new).new_tensor(targets))
        if "token_logits" in new:
            real = batch["attention_mask"].bool()
            by_token = nn.functional.binary_cross_entropy_with_logits(
                new.token_logits[real], old.token_logits[real].sigmoid(), reduction="sum"
            )
            loss = loss + by_token / len(real)
        return loss

    def _with_general_posts(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        drawn = self.random.integers(len(self.general), size=self.recipe.rehearsal)
        general = self._prepare_inputs(self.data_collator([self.general[i] for i in drawn]))
        # The attention mask hides the padding, so any id will do for it.
        return {
            name: nn.utils.rnn.pad_sequence([*inputs[name], *general[name]], batch_first=True)
            for name in inputs
        }


def _logits(output: Any) -> Tensor:
    return output.get("level_logits", output["logits"]).float()
