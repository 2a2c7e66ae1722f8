"""Adapts a checkpoint to new labels, keeps what it knew, and measures what it gained and lost."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn

from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, class_ids, given_probabilities, take, texts_of, weigh_by_reach
from olid_hf.data.written_posts import written_rows
from olid_hf.evaluation.answers import predict_with_progress, probability
from olid_hf.evaluation.report import span_report
from olid_hf.evaluation.scores import macro_f1, score_label
from olid_hf.heads import NO_LABEL, OFFENCES, Heads, title_of
from olid_hf.inference.checkpoint import WEIGHTS, loading, locate, marks_words, read_config
from olid_hf.inference.classifier import Classifier
from olid_hf.models.layers import probabilities, soft_loss
from olid_hf.training.calibration import cross_fitted_decisions
from olid_hf.training.examples import Example
from olid_hf.training.factories import CheckpointFactory
from olid_hf.training.methods import Supervised
from olid_hf.training.recipes import ENCODER_TUNING, ENCODERS_NEW_HEADS, NEW_HEADS, Recipe
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.scoring import Outcome
from olid_hf.training.trainer import OlidTrainer

GENERAL_POSTS = 5000

_PACE_OF_LAST_LAYER = 25


CHECKED_POSTS = 1000
# A smaller fall can be chance.
TOLERATED_FALL = 0.02

Measures = dict[str, float | None]


def suited_to(recipe: Recipe, checkpoint: str, adds_heads: bool = False) -> Recipe:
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


class FineTuning(Supervised):
    """Trains a checkpoint further, with rehearsal, and scores it before and after."""

    factory: CheckpointFactory

    def findings(self, outcome: Outcome, folder: RunFolder) -> dict[str, Any]:
        before = self.job.recipe.start_from
        assert before
        changes = {
            "own": on_own_rows(Classifier(before), self.job.corpus, outcome),
            "general": on_general_posts(before, str(folder.path)),
        }
        return {"before_and_after": changes}

    def _new_trainer(self, *arguments: Any) -> OlidTrainer:
        count = GENERAL_POSTS if self.job.recipe.rehearsal else 0
        return RehearsingTrainer(
            *arguments,
            general=self.factory.inputs(written_rows(count, self.job.seed)),
            taught=self.job.corpus.heads.labels,
            added=[label for head in self.factory.added for label in head.labels],
        )


class RehearsingTrainer(OlidTrainer):
    """Wherever there is no new label, the target is what the model answered before training.

    That covers the general posts, the heads that the user does not label, and the marked words.
    But a post that the user calls NOT holds no offence, or a category's rule would still flag it.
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
        self.is_offence = np.isin(self.heads.labels, OFFENCES)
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


def on_own_rows(before: Classifier, corpus: Corpus, outcome: Outcome) -> dict[str, Any]:
    """Each row is scored by the fold that held it out, as in the run's records."""
    scored = ~np.isnan(outcome.held_out[:, 0])
    rows, heads = take(corpus.rows, scored), corpus.heads
    old = _measures(rows, heads, _answers(before, rows, heads))
    new = _measures(rows, heads, outcome.held_out[scored], corpus.folds[scored])
    return _changes(len(rows), old, new)


def on_general_posts(before: str, after: str) -> dict[str, Any]:
    """Model-written posts, from patterns that neither the default model nor rehearsal has seen."""
    rows = written_rows(CHECKED_POSTS, seed=0, held_out=True)

    def measure(model: str) -> Measures:
        classifier = Classifier(model)
        found = _measures(rows, classifier.heads, _answers(classifier, rows, classifier.heads))
        if marks_words(model):
            marked = span_report([row for row in rows if row["spans"]], {model: classifier})
            found["marked words, character F1"] = marked["character_f1"][model]
        return found

    return _changes(len(rows), measure(before), measure(after))


def _answers(classifier: Classifier, rows: Sequence[Row], heads: Heads) -> np.ndarray:
    """[rows, labels], with NaN for the labels that the model lacks."""
    predictions = predict_with_progress(classifier, texts_of(rows))
    scores = np.array([[probability(one, x) for x in heads.labels] for one in predictions])
    return np.where(np.isin(heads.labels, classifier.heads.labels), scores, np.nan)


def _measures(
    rows: Sequence[Row], heads: Heads, scores: np.ndarray, folds: np.ndarray | None = None
) -> Measures:
    """Each head's score. Given `folds`, class offsets are first fitted across them."""
    found: Measures = {}
    for head in heads.exclusive:
        ids, own = class_ids(rows, head), scores[:, heads.columns[head.name]]
        if (known := (ids != NO_LABEL) & ~np.isnan(own[:, 0])).any():
            decided = own[known].argmax(1)
            if folds is not None:
                decided = cross_fitted_decisions(own[known], ids[known], folds[known])
            name = f"{title_of(head.name)}, macro-F1"
            found[name] = macro_f1(ids[known], decided, len(head.labels))
    given = given_probabilities(rows, heads)
    for label in heads.independent_labels:
        column = heads.labels.index(label)
        found[f"{label}, ROC AUC"] = score_label(given[:, column], scores[:, column])["roc_auc"]
    return found


def _changes(rows: int, before: Measures, after: Measures) -> dict[str, Any]:
    measures = {
        name: {
            "before": before.get(name),
            "after": score,
            "is_worse": score < (before.get(name) or 0) - TOLERATED_FALL,
        }
        for name, score in after.items()
        if score is not None
    }
    return {"rows": rows, "measures": measures}
