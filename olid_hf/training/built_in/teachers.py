"""The models whose answers complete a corpus's labels, and a cache of those answers."""

import hashlib
import html
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from tqdm.auto import tqdm
from transformers import AutoConfig, AutoModelForSequenceClassification

from olid_hf.data.catalogue import language_of
from olid_hf.data.folds import Corpus
from olid_hf.data.readers import JIGSAW_NAMES
from olid_hf.data.rows import Row
from olid_hf.errors import OlidError
from olid_hf.evaluation.records import finished_records
from olid_hf.heads import LEVELS, Heads
from olid_hf.inference.checkpoint import BUILT_IN, locate, model_sha256, public_name, read_config
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.prediction import probabilities
from olid_hf.publishing.onnx import LevelLogits, int8_session
from olid_hf.saving import read_json, staged
from olid_hf.training.examples import collate, encode
from olid_hf.training.vectors import load_encoder

# Outputs are saved this often, which is every few minutes on a CPU.
LABELLED_AT_ONCE = 4000
_TOKENS_PER_BATCH = 1024
_INPUTS = ["input_ids", "attention_mask"]


class Labeller:
    """On a CPU it runs most of the network in 8 bits, which moves a logit by about 0.1."""

    def __init__(self, model: str, cache: Path) -> None:
        self._name, self._cache = model, cache

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        return cached(texts, self._cache, self._compute, Path(self._name).name)

    def _compute(self, texts: Sequence[str]) -> np.ndarray:
        tokenizer, run = self._loaded
        inputs = encode(tokenizer, texts)
        order = sorted(range(len(texts)), key=lambda index: -len(inputs[index]["input_ids"]))
        parts, start = [], 0
        while start < len(order):
            size = max(_TOKENS_PER_BATCH // len(inputs[order[start]]["input_ids"]), 1)
            chosen = [(inputs[index], np.empty(0)) for index in order[start : start + size]]
            batch = collate(chosen, tokenizer.pad_token_id)
            parts.append(run([batch[name] for name in _INPUTS]))
            start += size
        return np.vstack(parts)[np.argsort(order)]

    @cached_property
    def _loaded(self) -> tuple[Any, Callable[[list[torch.Tensor]], np.ndarray]]:
        model, tokenizer = load_encoder(self._name, AutoModelForSequenceClassification)
        network = LevelLogits(model, _INPUTS).eval().requires_grad_(False)
        if torch.cuda.is_available():
            network.cuda()
            return tokenizer, lambda batch: network(*(x.cuda() for x in batch))[0].cpu().numpy()
        if getattr(model.config, "any_length", False):  # A plain trace would fix its windows.
            return tokenizer, lambda batch: network(*batch)[0].numpy()
        session = int8_session(network)
        return tokenizer, lambda batch: session.run(
            None, {name: values.numpy() for name, values in zip(_INPUTS, batch, strict=True)}
        )[0]


class RunTeacher:
    """A finished run with OLID's three levels. Each of its folds is a model of its own."""

    def __init__(self, folder: Path) -> None:
        records = finished_records(folder, LEVELS)
        if not records:
            raise OlidError(
                f"{folder} is not a finished run with all three levels. "
                f"Make one with: olid-hf train hierarchical --subtask all --output {folder}"
            )
        self.folder, self.record = folder, records["a"]
        self.heads, self.names = Heads.of(read_config(folder)), self.record.encoders
        self.languages = read_config(folder).get("languages") or ["en"]
        self.folds = [folder / "folds" / f"fold-{index}" for index in range(self.record.fits)]

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.folds)

    def check_shares_folds(self, corpus: Corpus, seed: int) -> None:
        if (self.record.data.model_dump(), self.record.fold_seed) != (corpus.description, seed):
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
        self.model, self.languages = model, ["en"]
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


class CheckpointTeacher:
    """One of our checkpoints without its run, such as the default model."""

    def __init__(self, model: str) -> None:
        self._classifier = Classifier(model)
        if "a" not in self._classifier.levels:
            raise OlidError(f"{model} has no level a, so it cannot teach. Give another --teacher.")
        self.fingerprint = model_sha256(locate(model))[:16]
        self.names, self.languages = [public_name(model)], self._classifier.languages

    def label(self, texts: list[str], cache: Path, fold: int | None) -> dict[str, np.ndarray]:
        heads = self._classifier.heads
        logits = cached(texts, cache / self.fingerprint, self._classifier.logits, *self.names)
        return dict(zip(heads.labels, probabilities(heads, logits).T, strict=True))


Teacher = RunTeacher | CheckpointTeacher | OutsideTeacher


def open_teacher(name: str) -> Teacher:
    folder = Path(name)
    if (folder / "run.json").exists() or (folder.is_dir() and not any(folder.glob("*.json"))):
        return RunTeacher(folder)
    config = folder / "config.json"
    if name in BUILT_IN or (config.is_file() and "olid_format_version" in read_json(config)):
        return CheckpointTeacher(name)
    return OutsideTeacher(name)


def mean_vote(
    teachers: list[Teacher], rows: list[Row], labels: Sequence[str], cache: Path, fold: int | None
) -> np.ndarray:
    """The mean probabilities, [posts, labels], of the teachers that read each post's language."""
    votes = np.full((len(teachers), len(rows), len(labels)), np.nan, np.float32)
    for teacher, vote in zip(teachers, votes, strict=True):
        asked = [place for place, row in enumerate(rows) if language_of(row) in teacher.languages]
        texts = [rows[place]["text"] for place in asked]
        answers = teacher.label(texts, cache, fold) if texts else {}
        for label in answers.keys() & labels:
            vote[asked, labels.index(label)] = answers[label]
    with np.errstate(invalid="ignore"):  # NaN is meant where no teacher gives the label.
        return (np.nansum(votes, 0) / (~np.isnan(votes)).sum(0)).astype(np.float32)


def without_placeholders(text: str) -> str:
    """An outside teacher never saw OLID's "@USER" and "URL", and would only spend time on them."""
    return " ".join(re.sub(r"@USER\b|\bURL\b|https?://\S+", " ", html.unescape(text)).split())


def _fingerprint(folds: list[Path]) -> str:
    """A hash that changes with the weights: that of the held-out probabilities."""
    held_out = [np.load(fold / "probabilities.npz")["held_out"] for fold in folds]
    return hashlib.sha256(np.vstack(held_out).tobytes()).hexdigest()[:16]


def cached(
    texts: Sequence[str], cache: Path, compute: Callable[[Sequence[str]], np.ndarray], name: str
) -> np.ndarray:
    """Each text's logits, computed only if `cache`, which belongs to one model, lacks them."""
    known: dict[bytes, np.ndarray] = {}
    for path in sorted(cache.glob("*.npz")):
        with np.load(path) as part:
            known.update(zip(map(bytes, part["keys"]), part["logits"], strict=True))
    keys = list(map(_key, texts))
    missing = [pair for pair in dict(zip(keys, texts, strict=True)).items() if pair[0] not in known]
    starts = range(0, len(missing), LABELLED_AT_ONCE)
    for start in tqdm(starts, f"Asking {name}", disable=not missing):
        new_keys, new_texts = zip(*missing[start : start + LABELLED_AT_ONCE], strict=True)
        logits = compute(new_texts)
        known.update(zip(new_keys, logits, strict=True))
        with staged(cache / f"{new_keys[0].hex()}.npz") as draft:
            np.savez(draft, keys=np.array([list(k) for k in new_keys], np.uint8), logits=logits)
    return np.array([known[key] for key in keys], np.float32)


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=12).digest()
