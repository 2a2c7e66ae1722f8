"""Progress on standard error, from the main process alone."""

import sys
from typing import Any

import torch
from accelerate import PartialState
from transformers import PrinterCallback, ProgressCallback, Trainer
from transformers.utils import logging


def processes() -> PartialState:
    """This process's place among those that `accelerate launch` started."""
    return PartialState(cpu=not torch.accelerator.is_available())


def quieten_libraries() -> None:
    """Loading reports and a bar for every file would bury a command's own progress."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()


def say(message: str) -> None:
    if processes().is_main_process:
        print(message, file=sys.stderr, flush=True)


class _TitledProgress(ProgressCallback):
    """Transformers' bar, with a title and the latest scores in place of printed dictionaries."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title

    def on_train_begin(self, *args: Any, **kwargs: Any) -> None:
        super().on_train_begin(*args, **kwargs)
        if self.training_bar is not None:
            self.training_bar.set_description(self.title)
            self.training_bar.mininterval = 0.1 if sys.stderr.isatty() else 30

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
