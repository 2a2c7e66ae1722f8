"""Teachers: our own finished runs, and other people's classifiers."""

import hashlib
import html
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from transformers import AutoConfig

from olid_hf.corpora.folds import Corpus
from olid_hf.errors import OlidError
from olid_hf.heads import LEVELS, Heads
from olid_hf.inference.checkpoint import read_config
from olid_hf.inference.decisions import probabilities
from olid_hf.saving import read_json
from olid_hf.training.cross_validation import finished_records, gather_folds
from olid_hf.training.distillation.labeller import Labeller
from olid_hf.training.recipes import RECIPES
from olid_hf.training.records import Job, Outcome, Record, public_name, write_records

# What our labels are called in the Jigsaw data, from which detoxify's models learned.
_JIGSAW_NAMES = {
    "toxic": "OFF",
    "obscene": "profanity",
    "threat": "threat",
    "insult": "insult",
    "identity_hate": "identity_attack",
}


class Teacher:
    """A finished run with OLID's three levels. Each of its folds is a model of its own."""

    def __init__(self, folder: Path) -> None:
        records = finished_records(folder, LEVELS)
        if not records:
            raise OlidError(
                f"{folder} is not a finished run with all three levels. "
                f"Make one with: olid-hf train hierarchical --subtask all --output {folder}"
            )
        self.folder, self.record = folder, records["a"]
        self.heads = Heads.of(read_config(folder))
        self.folds = [folder / "folds" / f"fold-{index}" for index in range(self.record["fits"])]

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.folds)

    def check_shares_folds(self, corpus: Corpus, seed: int) -> None:
        if (self.record["data"], self.record["seed"]) != (corpus.description, seed):
            raise OlidError(
                f"{self.folder} was trained on other data or with another seed, so it may have "
                "seen the posts that the student is scored on. Give all teachers and the student "
                "the same corpora, and the teachers one --seed."
            )

    def label(self, fold: int | None, texts: list[str], cache: Path) -> dict[str, np.ndarray]:
        """Each label's probabilities by one fold. With None, all folds share out the texts."""
        folds = self.folds if fold is None else [self.folds[fold]]
        logits = np.empty((len(texts), len(self.heads.labels)), np.float32)
        for turn, path in enumerate(folds[: len(texts)]):
            share = slice(turn, None, len(folds))
            logits[share] = Labeller(str(path), cache / _fingerprint([path])).logits(texts[share])
        return dict(zip(self.heads.labels, probabilities(self.heads, logits).T, strict=True))


class OutsideTeacher:
    """A stock classifier with Jigsaw's labels, such as `unitary/toxic-bert`."""

    def __init__(self, model: str) -> None:
        try:
            names: Any = AutoConfig.from_pretrained(model).id2label
        except (OSError, ValueError) as error:
            raise OlidError(
                f"{model} is neither a finished run nor a classifier that loads "
                f"({str(error).splitlines()[0]}). Check the name, or make a teacher with: "
                "olid-hf train hierarchical --output runs/teacher"
            ) from None
        self._columns = {_JIGSAW_NAMES[x]: i for i, x in names.items() if x in _JIGSAW_NAMES}
        if "OFF" not in self._columns:
            raise OlidError(f"{model} has no label `toxic`. Give one like unitary/toxic-bert.")
        self.model, self.fingerprint = model, public_name(model)
        self._labellers: dict[Path, Labeller] = {}

    def label(self, texts: list[str], cache: Path) -> dict[str, np.ndarray]:
        if cache not in self._labellers:  # Each loads the model once.
            self._labellers[cache] = Labeller(self.model, cache / Path(self.fingerprint).name)
        scores = expit(self._labellers[cache].logits(texts))
        found = {label: scores[:, column] for label, column in self._columns.items()}
        return found | {"NOT": 1 - found["OFF"]}


def open_teacher(name: str) -> Teacher | OutsideTeacher:
    folder = Path(name)
    is_ours = (folder / "run.json").exists() or (folder.is_dir() and not any(folder.glob("*.json")))
    return Teacher(folder) if is_ours else OutsideTeacher(name)


def without_placeholders(text: str) -> str:
    """An outside teacher never saw OLID's "@USER" and "URL", and would only spend time on them."""
    return " ".join(re.sub(r"@USER\b|\bURL\b|https?://\S+", " ", html.unescape(text)).split())


def _fingerprint(folds: list[Path]) -> str:
    """Follows the weights without reading them, since held-out probabilities do."""
    held_out = [np.load(fold / "probabilities.npz")["held_out"] for fold in folds]
    return hashlib.sha256(np.vstack(held_out).tobytes()).hexdigest()[:16]


def record_vote(teachers: list[Teacher], job: Job, folder: Path) -> dict[str, Record]:
    """Score the mean probability of our own teachers, on the heads that they share."""
    heads = min((teacher.heads for teacher in teachers), key=len)
    job = replace(job, corpus=replace(job.corpus, heads=heads))
    outcomes = [gather_folds(job, teacher.folds) for teacher in teachers]
    if any(len(outcome.test) != len(job.corpus.test_rows) for outcome in outcomes):
        job = replace(job, corpus=replace(job.corpus, test_rows=[]))
    shared, tested = len(heads.labels), len(job.corpus.test_rows)
    vote = Outcome(
        np.mean([outcome.held_out[:, :shared] for outcome in outcomes], axis=0),
        np.mean([outcome.test[:tested, :shared] for outcome in outcomes], axis=0),
    )
    recipe = replace(
        RECIPES["hierarchical"],
        name="teacher",
        description="The mean probability of the encoders that taught the default model",
    )
    return write_records(
        replace(job, recipe=recipe, fits=min(len(teacher.folds) for teacher in teachers)),
        vote,
        folder,
        sum(teacher.record["seconds"] for teacher in teachers),
        command=" && ".join(teacher.record["command"] for teacher in teachers),
        hardware=teachers[0].record["hardware"],
        settings={"members": [read_json(teacher.folder / "run.json") for teacher in teachers]},
        encoders=[name for teacher in teachers for name in teacher.record["encoders"]],
        other_sources=teachers[0].record.get("other_sources", []),
    )
