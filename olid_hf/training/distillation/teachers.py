"""Teachers: our own finished runs, and other people's classifiers."""

import hashlib
import html
import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from transformers import AutoConfig

from olid_hf.corpora.folds import Corpus
from olid_hf.corpora.readers import JIGSAW_NAMES
from olid_hf.errors import OlidError
from olid_hf.evaluation.audit import model_sha256
from olid_hf.heads import LEVELS, Heads
from olid_hf.inference.checkpoint import BUILT_IN, locate, read_config
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.decisions import probabilities
from olid_hf.saving import read_json
from olid_hf.training.cross_validation import finished_records
from olid_hf.training.distillation.labeller import Labeller, cached
from olid_hf.training.records import public_name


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
        self.heads, self.names = Heads.of(read_config(folder)), self.record["encoders"]
        self.folds = [folder / "folds" / f"fold-{index}" for index in range(self.record["fits"])]

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.folds)

    def check_shares_folds(self, corpus: Corpus, seed: int) -> None:
        if (self.record["data"], self.record["fold_seed"]) != (corpus.description, seed):
            raise OlidError(
                f"{self.folder} was trained on other data or with another seed, so it may have "
                "seen the posts that the student is scored on. Give all teachers and the student "
                "the same corpora, and the teachers one --seed."
            )

    def label(self, texts: list[str], cache: Path, fold: int | None) -> dict[str, np.ndarray]:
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
        self._columns = {JIGSAW_NAMES[x]: i for i, x in names.items() if x in JIGSAW_NAMES}
        if "OFF" not in self._columns:
            raise OlidError(f"{model} has no label `toxic`. Give one like unitary/toxic-bert.")
        self.model = model
        self.fingerprint = public_name(model)
        self.names = [self.fingerprint]
        self._labellers: dict[Path, Labeller] = {}

    def label(self, texts: list[str], cache: Path, fold: int | None) -> dict[str, np.ndarray]:
        if cache not in self._labellers:  # Each loads the model once.
            self._labellers[cache] = Labeller(self.model, cache / Path(self.fingerprint).name)
        texts = list(map(without_placeholders, texts))
        scores = expit(self._labellers[cache].logits(texts))
        found = {label: scores[:, column] for label, column in self._columns.items()}
        return found | {"NOT": 1 - found["OFF"]}


class TrainedTeacher:
    """One of our checkpoints without its run, such as the default model."""

    def __init__(self, model: str) -> None:
        self._classifier = Classifier(model)
        if "a" not in self._classifier.levels:
            raise OlidError(f"{model} has no level a, so it cannot teach. Give another --teacher.")
        self.fingerprint = model_sha256(locate(model))[:16]
        self.names = [public_name(model)]

    def label(self, texts: list[str], cache: Path, fold: int | None) -> dict[str, np.ndarray]:
        heads = self._classifier.heads
        logits = cached(texts, cache / self.fingerprint, self._classifier.logits, *self.names)
        return dict(zip(heads.labels, probabilities(heads, logits).T, strict=True))


AnyTeacher = Teacher | TrainedTeacher | OutsideTeacher


def open_teacher(name: str) -> AnyTeacher:
    folder = Path(name)
    if (folder / "run.json").exists() or (folder.is_dir() and not any(folder.glob("*.json"))):
        return Teacher(folder)
    config = folder / "config.json"
    if name in BUILT_IN or (config.is_file() and "olid_format_version" in read_json(config)):
        return TrainedTeacher(name)
    return OutsideTeacher(name)


def without_placeholders(text: str) -> str:
    """An outside teacher never saw OLID's "@USER" and "URL", and would only spend time on them."""
    return " ".join(re.sub(r"@USER\b|\bURL\b|https?://\S+", " ", html.unescape(text)).split())


def _fingerprint(folds: list[Path]) -> str:
    """Follows the weights without reading them, since held-out probabilities do."""
    held_out = [np.load(fold / "probabilities.npz")["held_out"] for fold in folds]
    return hashlib.sha256(np.vstack(held_out).tobytes()).hexdigest()[:16]
