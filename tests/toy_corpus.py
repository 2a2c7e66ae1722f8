"""A model-written labelled file and word table that any network can learn in seconds."""

import csv
from random import Random

import numpy as np
from typer.testing import CliRunner

from olid_hf.cli.app import app

FILLER = ("the", "this", "is", "some", "post", "so", "very", "it", "and")
KEYWORDS = {"NOT": "lovely", "UNT": "stupid", "IND": "idiot", "GRP": "moron", "OTH": "day"}


def toy_rows(count=120, seed=0):
    rng = Random(seed)
    labels = ["NOT", "UNT", "NOT", "IND", "NOT", "GRP", "NOT", "OTH"]
    rows = []
    for index in range(count):
        label = labels[index % len(labels)]
        words = [*rng.choices(FILLER, k=rng.randint(2, 6)), KEYWORDS[label]]
        rng.shuffle(words)
        rows.append({"id": f"{index:03}", "text": " ".join(words), "label": label})
    return rows


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)
    return path


def write_vectors(path):
    words = [*FILLER, *KEYWORDS.values()]
    rows = zip(words, np.eye(len(words)), strict=True)
    path.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in rows))
    return path


def olid_hf(*arguments):
    """Run a command in this process, and return what it printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output
