"""Finished runs as teachers, and the cache of their outputs."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from olid_hf.corpora.folds import Corpus
from olid_hf.errors import OlidError
from olid_hf.heads import LABELS, LEVELS
from olid_hf.saving import read_json, staged
from olid_hf.training.cross_validation import finished_records, gather_folds
from olid_hf.training.examples import encode
from olid_hf.training.progress import processes, say
from olid_hf.training.recipes import RECIPES
from olid_hf.training.records import Job, Outcome, Record, write_records
from olid_hf.training.trainer import OlidTrainer, cpu_has_bfloat16
from olid_hf.vectors.encoders import load_encoder

# Outputs are saved this often, which is every few minutes on a CPU.
LABELLED_AT_ONCE = 40_000
# Below this probability of OFF, as half of all texts are, a second opinion would change little.
PLAINLY_HARMLESS = 0.05


class Teacher:
    def __init__(self, folder: Path) -> None:
        records = finished_records(folder, LEVELS)
        if not records:
            raise OlidError(
                f"{folder} is not a finished run with all three levels. "
                f"Make one with: olid-hf train hierarchical --subtask all --output {folder}"
            )
        self.folder = folder
        self.record = records["a"]
        self.folds = [folder / "folds" / f"fold-{index}" for index in range(self.record["fits"])]

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.folds)

    def check_shares_folds(self, corpus: Corpus, seed: int) -> None:
        if (self.record["data"], self.record["seed"]) != (corpus.description, seed):
            raise OlidError(
                f"{self.folder} was trained on other data or with another seed, so it may have "
                "seen the posts that the student is scored on. Train all teachers on OLID with "
                "one --seed."
            )

    def label(self, fold: int, texts: list[str], cache: Path) -> np.ndarray:
        """One fold's probabilities for `texts`, computed once."""
        fingerprint = _fingerprint([self.folds[fold]])
        parts, read = [], None
        for start in range(0, len(texts), LABELLED_AT_ONCE):
            part = texts[start : start + LABELLED_AT_ONCE]
            digest = hashlib.sha256(json.dumps(part).encode()).hexdigest()[:16]
            path = cache / f"{fingerprint}-{digest}.npy"
            if not path.exists():
                say(f"Fold {fold + 1} of {self.folder}: {start:,} of {len(texts):,} labelled.")
                read = read or self._reader(fold, cache)
                probabilities = read(part)
                if processes().is_main_process:
                    with staged(path) as draft:
                        np.save(draft, probabilities.astype(np.float16))
                processes().wait_for_everyone()
            parts.append(np.load(path))
        return np.vstack(parts).astype(np.float32)

    def vote(self, texts: list[str], cache: Path, whole_folds: int) -> np.ndarray:
        """All folds' mean probabilities, of which only the first `whole_folds` read every text.

        The rest share out those that are not plainly harmless. Each stands in for the others,
        which a student averages.
        """
        votes = [self.label(fold, texts, cache) for fold in range(whole_folds)]
        sharing = len(self.folds) - whole_folds
        shared = np.mean(votes, axis=0)
        doubtful = np.flatnonzero(shared[:, LABELS["a"].index("OFF")] >= PLAINLY_HARMLESS)
        for turn in range(min(sharing, len(doubtful))):
            rows = doubtful[turn::sharing]
            shared[rows] = self.label(whole_folds + turn, [texts[row] for row in rows], cache)
        return np.mean(votes + [shared] * sharing, axis=0)

    def _reader(self, fold: int, scratch: Path) -> Callable[[list[str]], np.ndarray]:
        model, tokenizer = load_encoder(str(self.folds[fold]), AutoModelForSequenceClassification)
        if not torch.accelerator.is_available() and cpu_has_bfloat16():
            model.bfloat16()
        trainer = OlidTrainer(model, tokenizer, RECIPES["hierarchical"], scratch, "Labelling")
        return lambda texts: trainer.probabilities(encode(tokenizer, texts))


def _fingerprint(folds: list[Path]) -> str:
    """Follows the weights without reading them, since held-out probabilities do."""
    held_out = [np.load(fold / "probabilities.npz")["held_out"] for fold in folds]
    return hashlib.sha256(np.vstack(held_out).tobytes()).hexdigest()[:16]


def record_vote(teachers: list[Teacher], job: Job, folder: Path) -> dict[str, Record]:
    """Score the teachers' mean probability, which is what the student is shown."""
    outcomes = [gather_folds(job, teacher.folds) for teacher in teachers]
    if any(len(outcome.test) != len(job.corpus.test_rows) for outcome in outcomes):
        job = replace(job, corpus=replace(job.corpus, test_rows=[]))
    vote = Outcome(
        np.mean([outcome.held_out for outcome in outcomes], axis=0),
        np.mean([outcome.test[: len(job.corpus.test_rows)] for outcome in outcomes], axis=0),
    )
    recipe = replace(
        RECIPES["hierarchical"],
        name="teacher",
        description="The mean probability of the default model's teachers",
    )
    return write_records(
        replace(job, recipe=recipe, fits=min(len(teacher.folds) for teacher in teachers)),
        vote,
        folder,
        sum(teacher.record["seconds"] for teacher in teachers),
        command=" && ".join(teacher.record["command"] for teacher in teachers),
        hardware=teachers[0].record["hardware"],
        settings={"members": [read_json(teacher.folder / "run.json") for teacher in teachers]},
        encoders=encoders_of(teachers),
    )


def encoders_of(teachers: list[Teacher]) -> list[str]:
    return [name for teacher in teachers for name in teacher.record["encoders"]]
