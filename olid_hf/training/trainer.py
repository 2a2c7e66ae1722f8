"""`Trainer`, with our loss, paper 1's schedule and our progress bar."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from tqdm.auto import tqdm
from transformers import (
    EarlyStoppingCallback,
    EvalPrediction,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    PrinterCallback,
    ProgressCallback,
    Trainer,
    TrainingArguments,
)
from transformers.trainer_pt_utils import LengthGroupedSampler
from transformers.utils import logging

from olid_hf.evaluation.metric import MacroF1
from olid_hf.heads import Heads
from olid_hf.models.layers import probabilities, soft_loss
from olid_hf.training.examples import Examples, collate
from olid_hf.training.recipes import EncoderRecipe, TrainerRecipe


def stepped_rate(initial: float, epoch: int) -> float:
    """Paper 1's schedule: times 0.9 every 20 epochs, and never under 1e-4."""
    return max(initial * 0.9 ** (epoch // 20), min(initial, 1e-4))


def cpu_has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def gpu_has_bfloat16() -> bool:
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def training_arguments(
    recipe: TrainerRecipe, scratch: Path, seed: int, **more: Any
) -> TrainingArguments:
    gpu = torch.cuda.is_available()
    more.setdefault("save_strategy", "no")
    arguments = TrainingArguments(
        output_dir=str(scratch),
        seed=seed,
        use_cpu=not torch.accelerator.is_available(),
        bf16=isinstance(recipe, EncoderRecipe) and gpu_has_bfloat16(),
        num_train_epochs=recipe.epochs,
        per_device_train_batch_size=recipe.batch_size,
        per_device_eval_batch_size=1024 if gpu else 64,
        learning_rate=recipe.learning_rate,
        weight_decay=recipe.weight_decay,
        lr_scheduler_type="linear" if recipe.schedule == "linear" else "constant",
        warmup_steps=0.06 if recipe.schedule == "linear" else 0,
        logging_strategy="epoch",
        logging_nan_inf_filter=False,
        dataloader_pin_memory=False,
        ddp_find_unused_parameters=False,
        report_to=[],
        disable_tqdm=False,
        **more,
    )
    # One process would otherwise use every GPU that it sees, each with a whole batch.
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments


class OlidTrainer(Trainer):
    """Trains on `Examples`. Given `stopping` ones, it keeps the epoch with their lowest loss."""

    # Trainer's own annotations allow for None, and for datasets that are not ours.
    model: Any
    optimizer: Any
    train_dataset: Any
    loss_is_scaled_for_ga = False

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        recipe: TrainerRecipe,
        scratch: Path,
        title: str,
        seed: int = 0,
        training: Examples | None = None,
        stopping: Examples | None = None,
    ) -> None:
        self.recipe, self.pad_id = recipe, tokenizer.pad_token_id
        self.heads = Heads.of(model.config)
        keep_best = {
            "eval_strategy": "epoch",
            "save_strategy": "best",
            "save_only_model": True,
            "save_total_limit": 1,
            "load_best_model_at_end": True,
            "metric_for_best_model": "loss",
        }
        arguments = training_arguments(
            recipe,
            scratch,
            seed,
            remove_unused_columns=False,
            label_names=["targets"],
            **(keep_best if stopping else {}),
        )
        super().__init__(
            model,
            arguments,
            data_collator=partial(collate, pad_id=self.pad_id),
            train_dataset=training,
            eval_dataset=stopping,
            compute_metrics=self._first_head_macro_f1,
            callbacks=[EarlyStoppingCallback(recipe.patience)] if stopping else None,
        )
        self.model_accepts_loss_kwargs = False
        show_progress_as(self, title)

    @property
    def best_epoch(self) -> int:
        losses_by_epoch = {
            x["epoch"]: x["eval_loss"] for x in self.state.log_history if "eval_loss" in x
        }
        return round(min(losses_by_epoch, key=losses_by_epoch.__getitem__))

    @property
    def facts(self) -> dict[str, Any]:
        """What a record says of a finished training: its precision, and the epoch that was kept."""
        in_bfloat16 = self.args.bf16 or (self.args.use_cpu and cpu_has_bfloat16())
        last = self.best_epoch if self.eval_dataset else round(self.state.epoch or 0)
        return {"precision": "bfloat16" if in_bfloat16 else "float32", "last_epoch": last}

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        # Not Trainer's own switch, which would also round the predictions that get scored.
        with torch.autocast("cpu", enabled=self.args.use_cpu and cpu_has_bfloat16()):
            loss = self._cross_entropy(model, inputs)[0]
        if self.recipe.l2:
            squares = [
                weight.square().sum() for weight in model.parameters() if weight.requires_grad
            ]
            loss = loss + self.recipe.l2 * torch.stack(squares).sum()
        return loss

    def prediction_step(
        self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        inputs = self._prepare_inputs(inputs)
        with torch.no_grad():
            loss, logits = self._cross_entropy(model, inputs)
        return loss, probabilities(self.heads, logits), inputs["targets"]

    def probabilities(self, inputs: list[dict[str, list[int]]]) -> np.ndarray:
        """Each head's probabilities side by side, with one row for each input in any process."""
        blank = np.zeros((len(inputs), len(self.heads.labels)), dtype=np.float32)
        if not inputs:
            return blank
        order = np.argsort(Examples(inputs, blank).lengths, kind="stable")
        by_length = self.predict(Examples([inputs[index] for index in order], blank)).predictions
        return by_length[np.argsort(order)]

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if self.recipe.schedule == "stepped":
            initial, steps = self.recipe.learning_rate, num_training_steps // self.recipe.epochs
            self.lr_scheduler = LambdaLR(
                optimizer or self.optimizer,
                lambda step: stepped_rate(initial, step // steps) / initial,
            )
        return super().create_scheduler(num_training_steps, optimizer)

    def _get_train_sampler(self, train_dataset: Any = None) -> torch.utils.data.Sampler:
        return LengthGroupedSampler(
            self.args.train_batch_size,
            lengths=self.train_dataset.lengths,
            generator=torch.Generator().manual_seed(self.args.seed),
        )

    def _cross_entropy(self, model: nn.Module, inputs: dict[str, Any]) -> tuple[Tensor, Tensor]:
        output = model(**{name: value for name, value in inputs.items() if name != "targets"})
        logits = output.get("level_logits", output["logits"]).float()
        return soft_loss(self.heads, logits, inputs["targets"]), logits

    def _first_head_macro_f1(self, evaluated: EvalPrediction) -> dict[str, float]:
        columns = self.heads.columns[self.heads.names[0]]
        probabilities = np.asarray(evaluated.predictions)[:, columns]
        targets = np.nan_to_num(np.asarray(evaluated.label_ids)[:, columns])
        labelled = targets.any(1)
        if not labelled.any() or not self.heads[0].exclusive:
            return {}
        return MacroF1().for_trainer(
            EvalPrediction(probabilities[labelled], targets[labelled].argmax(1))
        )


def processes() -> PartialState:
    """This process's place among those that `accelerate launch` started."""
    return PartialState(cpu=not torch.accelerator.is_available())


def quieten_libraries() -> None:
    """Loading reports and a bar for every file would bury a command's own progress."""
    logging.set_verbosity_error()
    # Not `disable_progress_bar`, which would also hide the Hub's downloads.
    logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))


def say(message: str) -> None:
    if processes().is_main_process:
        print(message, file=sys.stderr, flush=True)


def progress_bar(title: str, steps: int) -> tqdm:
    is_silent = not processes().is_main_process
    return tqdm(desc=title, total=steps, mininterval=_seconds_between_updates(), disable=is_silent)


def _seconds_between_updates() -> float:
    return 0.1 if sys.stderr.isatty() else 30


class _TitledProgress(ProgressCallback):
    """Transformers' bar, with a title and the latest scores in place of printed dictionaries."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title

    def on_train_begin(self, *args: Any, **kwargs: Any) -> None:
        super().on_train_begin(*args, **kwargs)
        if self.training_bar is not None:
            self.training_bar.set_description(self.title)
            self.training_bar.mininterval = _seconds_between_updates()

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # A bar that is left part of the way looks like a crash.
        if self.training_bar is not None and state.global_step < state.max_steps:
            self.training_bar.total = state.global_step
            self.training_bar.set_description(f"{self.title}, stopped early")
        super().on_train_end(args, state, control, **kwargs)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        shown = {key: logs[key] for key in ("loss", "eval_loss", "eval_macro_f1") if key in logs}
        if self.training_bar is not None and shown:
            self.training_bar.set_postfix(shown)

    def on_prediction_step(self, *args: Any, **kwargs: Any) -> None:
        if sys.stderr.isatty():
            super().on_prediction_step(*args, **kwargs)


def show_progress_as(trainer: Trainer, title: str) -> None:
    trainer.remove_callback(PrinterCallback)
    trainer.remove_callback(ProgressCallback)
    trainer.add_callback(_TitledProgress(title))
