"""Adapts a checkpoint to new labels, while it rehearses what it knew."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from transformers import (
    PreTrainedModel,
)

from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, weigh_by_reach
from olid_hf.errors import OlidError
from olid_hf.heads import LEVELS, OFFENCES, Head, Heads, title_of
from olid_hf.inference.checkpoint import (
    WEIGHTS,
    loading,
    locate,
    read_config,
)
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.torch_backend import load_checkpoint
from olid_hf.models.base import OlidPreTrainedModel
from olid_hf.models.ensemble import OlidEnsembleForSequenceClassification
from olid_hf.models.layers import probabilities, soft_loss
from olid_hf.training.before_and_after import on_general_posts, on_own_rows
from olid_hf.training.built_in.written_posts import LANGUAGES, written_rows
from olid_hf.training.examples import Example
from olid_hf.training.methods import ModelFactory, Supervised
from olid_hf.training.recipes import FineTuningRecipe
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.scoring import Outcome
from olid_hf.training.trainer import OlidTrainer

GENERAL_POSTS = 5000
_SHARE_OF_A_FURTHER_LANGUAGE = 0.15  # of that many English posts

_RATE_FACTOR_OF_LAST_LAYER = 25

# `fine-tune` with a user's own heads, which start from nothing and so have further to go.
NEW_HEADS: dict[str, Any] = {"learning_rate": 1e-2, "epochs": 12, "rehearsal": 64}
# The same two cases for a pretrained encoder, which learns in fewer steps and breaks at such rates.
ENCODER_TUNING: dict[str, Any] = {"learning_rate": 8e-5, "epochs": 2, "rehearsal": 8}
ENCODERS_NEW_HEADS = ENCODER_TUNING | {"epochs": 6}


def suited_to(
    recipe: FineTuningRecipe, checkpoint: str, adds_heads: bool = False
) -> FineTuningRecipe:
    """The recipe `fine-tune`, with the settings for this kind of network.

    The result is as small and fast as the checkpoint: one network that learned from every row, in
    as many bits. Only an ensemble stays an ensemble, of the folds.
    """
    folder = locate(checkpoint)
    config = read_config(folder)
    network = config.get("member_config", config)
    if "encoder_config" in network or not network["model_type"].startswith("olid-"):
        settings = ENCODERS_NEW_HEADS if adds_heads else ENCODER_TUNING
    else:
        settings = NEW_HEADS if adds_heads else {}
    saving = {"final_fit": network is config, "in_16_bits": _is_in_16_bits(folder)}
    return replace(recipe, start_from=checkpoint, **saving | settings)


def _is_in_16_bits(folder: Path) -> bool:
    if not (folder / WEIGHTS).is_file():
        return False
    with loading(folder), safe_open(folder / WEIGHTS, "pt") as saved:
        return any(saved.get_slice(x).get_dtype() == "F16" for x in saved.keys())  # noqa: SIM118


class CheckpointFactory(ModelFactory):
    """A trained checkpoint, with any heads that it lacks added."""

    def __init__(self, recipe: FineTuningRecipe, corpus: Corpus) -> None:
        super().__init__(recipe, corpus)
        folder = locate(recipe.start_from)
        self.model, self.tokenizer = load_checkpoint(folder)
        self.model.float()
        self.is_ensemble = isinstance(self.model, OlidEnsembleForSequenceClassification)
        self.added = self._heads_to_add(recipe.start_from)
        self.provenance["started_with_onnx"] = (folder / "model.onnx").is_file()

    def new_model(self, fold: int, rows: list[Row]) -> PreTrainedModel:
        if self.is_ensemble:
            model = self.model.member(fold % len(self.model.members))
        else:
            model = copy.deepcopy(self.model)
        if self.added:
            _add_heads(model, self.added)
        return model

    def _heads_to_add(self, checkpoint: str) -> list[Head]:
        heads, added = Heads.of(self.model.config), []
        network = self.model.members[0] if self.is_ensemble else self.model
        for head in self.corpus.heads:
            if head.exclusive:
                has_it = (head.name, head.labels) in [(x.name, x.labels) for x in heads.exclusive]
            else:
                has_it = {*head.labels} <= {*heads.independent_labels}
            if has_it:
                continue
            title = title_of(head.name).lower()
            if head.name in LEVELS or not isinstance(network, OlidPreTrainedModel):
                raise OlidError(
                    f"{checkpoint} is not an olid_hf checkpoint with {title}, and cannot gain it. "
                    "Start from another model, or choose another --subtask."
                )
            if head.name in heads.names or {*head.labels} & {*heads.labels}:
                raise OlidError(
                    f"{checkpoint} has another head with the name or a label of {title}. Rename it."
                )
            added.append(head)
        return added


def _add_heads(model: Any, added: list[Head]) -> None:
    """Widen the last layer. The new logits come after the others, which stay as they are."""
    model.config.heads = [head.to_dict() for head in (*model.config.head_list, *added)]
    old, rows = model.head, sum(len(head.labels) for head in added)
    model.head = torch.nn.Linear(old.in_features, old.out_features + rows)
    # Not zeros, through which the layers below would at first learn nothing.
    drawn = torch.randn(rows, old.in_features) * old.weight.data.std()
    model.head.weight.data = torch.cat([old.weight.data, drawn])
    model.head.bias.data = torch.nn.functional.pad(old.bias.data, (0, rows))


class FineTuning(Supervised):
    """Trains a checkpoint further, with rehearsal, and scores it before and after."""

    recipe: FineTuningRecipe
    factory: CheckpointFactory

    def set_up(self, folder: RunFolder) -> None:
        self.factory = CheckpointFactory(self.recipe, self.job.corpus)

    def findings(self, outcome: Outcome, folder: RunFolder) -> dict[str, Any]:
        before = self.recipe.start_from
        changes = {
            "own": on_own_rows(Classifier(before), self.job.corpus, outcome),
            "general": on_general_posts(before, str(folder.path)),
        }
        return {"before_and_after": changes}

    def _new_trainer(self, *arguments: Any) -> OlidTrainer:
        count = GENERAL_POSTS if self.recipe.rehearsal else 0
        languages = getattr(self.factory.model.config, "languages", None) or []
        return RehearsingTrainer(
            *arguments,
            general=self.factory.inputs(general_posts(count, self.job.seed, languages)),
            taught=self.job.corpus.heads.labels,
            added=[label for head in self.factory.added for label in head.labels],
        )


def general_posts(count: int, seed: int, languages: Sequence[str]) -> list[Row]:
    """`count` English posts to rehearse, and some in each further language that the model reads."""
    rows = written_rows(count, seed)
    for language in (code for code in LANGUAGES[1:] if code in languages):
        rows += written_rows(int(_SHARE_OF_A_FURTHER_LANGUAGE * count), seed, language=language)
    return rows


class RehearsingTrainer(OlidTrainer):
    """Wherever there is no new label, the target is what the model answered before training.

    That covers the general posts, the heads that the user does not label, and the marked words.
    But a post that the user calls NOT holds no offence, or a category's rule would still flag it.
    """

    recipe: FineTuningRecipe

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
        self.is_offence = np.isin(self.heads.labels, OFFENCES)
        unlabelled = np.full(len(self.heads.labels), np.nan, np.float32)
        self.general: list[Example] = [(inputs, unlabelled) for inputs in general]
        self.random = np.random.default_rng([self.args.seed, self.args.process_index])

    def create_optimizer(self, *_: Any) -> Any:
        """Gives an encoder's last layer a higher learning rate, which a new head needs most."""
        if not hasattr(self.model, "encoder"):
            return super().create_optimizer()
        # The embeddings are most of the weights, and a few hundred posts teach them little.
        self.model.get_input_embeddings().requires_grad_(False)
        rate = self.recipe.learning_rate
        groups = [
            {"params": self.model.encoder.parameters()},
            {"params": self.model.head.parameters(), "lr": _RATE_FACTOR_OF_LAST_LAYER * rate},
        ]
        self.optimizer = torch.optim.AdamW(groups, rate, weight_decay=0, fused=True)
        return self.optimizer

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        batch = self._with_general_posts(inputs) if self.recipe.rehearsal else dict(inputs)
        given = batch.pop("targets").cpu().numpy()
        with torch.no_grad():
            old = self.original(**batch)
        new = model(**batch)

        answers = probabilities(self.heads, _logits(old)).cpu().numpy()
        kept = np.where(self.is_added, np.nan, weigh_by_reach(answers, self.heads))
        if "OFF" in self.heads.labels:
            is_cleared = given[:, [self.heads.labels.index("OFF")]] < 0.5
            kept = np.where(is_cleared & self.is_offence, 0, kept)
        targets = np.where(self.is_taught & ~np.isnan(given), given, kept)
        loss = soft_loss(self.heads, _logits(new), _logits(new).new_tensor(targets))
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
