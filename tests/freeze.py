"""Adds a checkpoint to tests/frozen/ for each entry of tiny.py that has none yet.

    python tests/freeze.py

What is there stands for users' saved models, so it is never written again. If a change breaks one,
keep the old behaviour for old checkpoints behind a config field or a new format version.
"""

from pathlib import Path

import torch
from tiny import ARCHITECTURES, TEXTS, tiny_model, tiny_tokenizer

from olid_hf.files import staged, write_json

CHECKPOINTS = Path(__file__).parent / "frozen" / "checkpoints"
POSTS = [*TEXTS, "You're a MORON &amp; I don’t... #LovelyDay 2nd stupidd veryyyy 🖕🏽"]


@torch.no_grad()
def outputs(model, tokenizer, posts):
    inputs = tokenizer(posts, padding=True, return_tensors="pt")
    output = model(**inputs)
    return output.get("level_logits", output.logits).tolist()


@torch.no_grad()
def freeze(name, folder):
    model, tokenizer = tiny_model(name), tiny_tokenizer(name)
    # Biases and peepholes start at zero, where a change in their use would not show.
    for parameter in model.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    expected = dict(zip(POSTS, outputs(model, tokenizer, POSTS), strict=True))
    write_json(folder / "expected.json", expected)


if __name__ == "__main__":
    for name in ARCHITECTURES:
        if not (CHECKPOINTS / name).exists():
            with staged(CHECKPOINTS / name) as draft:
                freeze(name, draft)
