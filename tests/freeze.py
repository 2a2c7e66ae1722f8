"""Adds to tests/frozen/ what it lacks: a checkpoint for each entry of tiny.py, and a run folder.

    python tests/freeze.py

What is there stands for users' saved models, so it is never written again. If a change breaks one,
keep the old behaviour for old checkpoints behind a config field or a new format version.
"""

import subprocess
import sys
from pathlib import Path

import torch
from tiny import ARCHITECTURES, TEXTS, tiny_model, tiny_tokenizer
from toy_corpus import toy_rows, write_rows
from transformers import AutoModel, AutoTokenizer

from olid_hf.publishing.onnx import export_onnx
from olid_hf.saving import staged, write_json

FROZEN = Path(__file__).resolve().parent / "frozen"
CHECKPOINTS, RUN, LABELLED = FROZEN / "checkpoints", FROZEN / "run", FROZEN / "labels.csv"
POSTS = [*TEXTS, "You're a MORON &amp; I don’t... #LovelyDay 2nd stupidd veryyyy 🖕🏽"]


@torch.no_grad()
def outputs(model, tokenizer, posts):
    inputs = tokenizer(posts, padding=True, return_tensors="pt")
    output = model(**inputs)
    return output.get("level_logits", output.logits).tolist()


def write_expected(model, tokenizer, folder):
    expected = dict(zip(POSTS, outputs(model, tokenizer, POSTS), strict=True))
    write_json(folder / "expected.json", expected)


@torch.no_grad()
def freeze(name, folder):
    model, tokenizer = tiny_model(name), tiny_tokenizer(name)
    # Biases and peepholes start at zero, where a change in their use would not show.
    for parameter in model.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    write_expected(model, tokenizer, folder)
    if (folder / "tokenizer.json").exists():
        export_onnx(folder, folder / "model.onnx")
    remove_code(folder)


def remove_code(folder):
    """The tests open these with today's code, so a copy of that day's would never run."""
    for path in folder.rglob("*.py"):
        path.unlink()


def freeze_run(folder):
    write_rows(LABELLED, toy_rows(40))
    command = [sys.executable, "-m", "olid_hf", "train", "fine-tune", "--fits", "2"]
    paths = ["--start-from", CHECKPOINTS / "student", "--input", LABELLED, "--output", folder]
    subprocess.run([*command, *paths], check=True)
    write_expected(AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder), folder)
    remove_code(folder)


if __name__ == "__main__":
    for name in ARCHITECTURES:
        if not (CHECKPOINTS / name).exists():
            with staged(CHECKPOINTS / name) as draft:
                freeze(name, draft)
    if not RUN.exists():
        with staged(RUN) as draft:
            freeze_run(draft)
