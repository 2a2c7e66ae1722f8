from dataclasses import replace

import numpy as np
import pytest
import torch
from huggingface_hub.utils import are_progress_bars_disabled
from tiny import tiny_model, tiny_tokenizer
from toy_corpus import toy_rows
from transformers import TrainingArguments

from olid_hf.data.rows import given_probabilities, weigh_by_reach
from olid_hf.heads import OLID, known_heads
from olid_hf.training.examples import Examples, class_weights, collate, encode, oversample
from olid_hf.training.recipes import RECIPES
from olid_hf.training.trainer import (
    OlidTrainer,
    quieten_libraries,
    stepped_rate,
    training_arguments,
)


def row(*labels):
    return dict(zip(("subtask_a", "subtask_b", "subtask_c"), (*labels, None, None), strict=False))


def trainer_for(name, scratch, training=None, stopping=None, **settings):
    recipe = replace(RECIPES["double-attention"], **settings)
    return OlidTrainer(
        tiny_model(name), tiny_tokenizer(name), recipe, scratch, "", 0, training, stopping
    )


def toy_examples(flipped=False):
    rows = toy_rows(32)
    offensive = np.array([row["label"] != "NOT" for row in rows]) ^ flipped
    inputs = encode(tiny_tokenizer("double-attention"), [row["text"] for row in rows])
    return Examples(inputs, np.eye(2, dtype=np.float32)[offensive.astype(int)])


@pytest.mark.parametrize(
    ("epoch", "rate"), [(0, 7e-4), (19, 7e-4), (20, 6.3e-4), (40, 5.67e-4), (1000, 1e-4)]
)
def test_paper_1s_schedule(epoch, rate):
    assert stepped_rate(7e-4, epoch) == pytest.approx(rate)


def test_the_optimiser_follows_the_schedule(tmp_path):
    trainer = trainer_for("double-attention", tmp_path, toy_examples(), epochs=21)
    trainer.train()
    rates = [log["learning_rate"] for log in trainer.state.log_history if "learning_rate" in log]
    assert rates == pytest.approx([7e-4] * 20 + [6.3e-4])


def test_the_loss_counts_each_level_where_it_applies_and_adds_the_squares(tmp_path):
    trainer = trainer_for("student", tmp_path, l2=0.01)
    targets = given_probabilities([row("NOT"), row("OFF", "TIN", "GRP")], OLID)
    inputs = encode(tiny_tokenizer("student"), ["lovely day", "you are a moron"])
    calm, rude = trainer.probabilities(inputs)
    squares = sum(np.square(weight.detach().numpy()).sum() for weight in trainer.model.parameters())
    expected = -np.log(calm[0] * rude[1] * rude[2] * rude[5]) / 2 + 0.01 * squares
    loss = trainer.compute_loss(trainer.model, collate(list(zip(inputs, targets, strict=True)), 0))
    assert loss.item() == pytest.approx(expected, abs=0.02)  # training may compute in 16 bits


def test_early_stopping_keeps_the_best_epoch_and_says_so(tmp_path, capsys):
    stopping = toy_examples(flipped=True)
    trainer = trainer_for(
        "double-attention", tmp_path, toy_examples(), stopping, patience=2, learning_rate=0.02
    )
    trainer.train()
    losses = [log["eval_loss"] for log in trainer.state.log_history if "eval_loss" in log]
    assert len(losses) == np.argmin(losses) + 3
    assert trainer.evaluate()["eval_loss"] == pytest.approx(min(losses))
    assert "stopped early: 100%" in capsys.readouterr().err


def test_loading_shows_no_bar_but_a_download_would(tmp_path, capsys):
    quieten_libraries()
    tiny_model("bert").save_pretrained(tmp_path)
    assert not capsys.readouterr().err
    assert not are_progress_bars_disabled()


def test_probabilities_come_back_in_the_order_given(tmp_path):
    trainer, inputs = trainer_for("double-attention", tmp_path), toy_examples().inputs
    alone = [trainer.model(torch.tensor([one["input_ids"]])).logits.softmax(-1) for one in inputs]
    assert trainer.probabilities(inputs) == pytest.approx(torch.cat(alone).detach(), abs=1e-6)


def test_class_weights_give_each_class_the_same_share():
    targets = given_probabilities([row("NOT")] * 3 + [row("OFF")], known_heads("a"))
    assert (targets * class_weights(targets, known_heads("a"))).sum(0) == pytest.approx([2, 2])


def test_oversampling_evens_the_classes():
    rows = oversample([row("NOT")] * 5 + [row("OFF")] * 2, known_heads("a"), seed=0)
    assert given_probabilities(rows, known_heads("a")).sum(0).tolist() == [5, 5]


def test_a_teachers_lower_levels_weigh_as_much_as_the_chance_of_reaching_them():
    probabilities = np.array([[0.6, 0.4, 0.5, 0.5, 0.2, 0.3, 0.5]])
    expected = [0.6, 0.4, 0.2, 0.2, 0.04, 0.06, 0.1]
    assert weigh_by_reach(probabilities, OLID)[0] == pytest.approx(expected)


def test_several_older_gpus_change_neither_the_batch_nor_the_precision(tmp_path, monkeypatch):
    class OnFourGpus(TrainingArguments):
        def __post_init__(self):
            self.asked_for_bf16, self.bf16 = self.bf16, False
            super().__post_init__()
            self._n_gpu = 4

    def emulates(including_emulation=True):
        return including_emulation

    monkeypatch.setattr("olid_hf.training.trainer.TrainingArguments", OnFourGpus)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", emulates)
    arguments = training_arguments(RECIPES["bert"], tmp_path, 0)
    assert (arguments.train_batch_size, arguments.n_gpu) == (RECIPES["bert"].batch_size, 1)
    assert not arguments.asked_for_bf16
