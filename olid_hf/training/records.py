"""A run's result record, and the files that stand beside it."""

import csv
import os
import platform
import shlex
import sys
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from olid_hf import DEFAULT_MODEL, __version__
from olid_hf.corpora.folds import Corpus, class_ids
from olid_hf.evaluation.figures import save_confusion
from olid_hf.evaluation.scores import macro_f1, score
from olid_hf.files.writing import escape_formula
from olid_hf.heads import LABELS, NO_LABEL, label_columns
from olid_hf.models.base import FORMAT_VERSION
from olid_hf.saving import staged, write_json
from olid_hf.training.decision import cross_fitted_decisions, decide, tune_offsets
from olid_hf.training.progress import processes
from olid_hf.training.recipes import Recipe

Record = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """Everything that decides a run's result."""

    recipe: Recipe
    corpus: Corpus
    seed: int = 0
    fits: int = 5
    quick: bool = False
    command: str | None = None

    @property
    def settings(self) -> dict[str, Any]:
        recipe = asdict(self.recipe)
        del recipe["description"]
        for key in ("vectors", "encoder", "start_from", "lexicon_file"):
            recipe[key] = recipe[key] and public_name(recipe[key])
        return recipe | {"unlabelled": [public_name(path) for path in self.recipe.unlabelled]}

    @property
    def identity(self) -> dict[str, Any]:
        return self.settings | {
            "levels": self.corpus.levels,
            "seed": self.seed,
            "fits": self.fits,
            "data": self.corpus.description["sha256"],
            "test_rows": len(self.corpus.test_rows),
            "quick": self.quick,
        }


@dataclass(frozen=True)
class Outcome:
    """Probabilities with the job's levels side by side, before any offsets."""

    held_out: np.ndarray  # for each row of the corpus; NaN in folds that had no fit
    test: np.ndarray


def public_name(source: str) -> str:
    """A Hub id as it is, but a local path without its folders, since records get published."""
    if source == DEFAULT_MODEL:
        return "olid_hf.DEFAULT_MODEL"
    return Path(source).resolve().name if os.path.exists(source) else source


def hardware() -> str:
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else _cpu()
    count = processes().num_processes
    return device if count == 1 else f"{device}, {count} processes"


def _cpu() -> str:
    return f"{platform.machine()} CPU, {torch.get_num_threads()} thread(s)"


def class_offsets(corpus: Corpus, outcome: Outcome) -> dict[str, float]:
    offsets: dict[str, float] = {}
    for level in corpus.levels:
        _, probabilities, true = _scored(corpus, outcome, level)
        offsets.update(zip(LABELS[level], tune_offsets(probabilities, true).tolist(), strict=True))
    return offsets


def write_records(
    job: Job, outcome: Outcome, folder: Path, seconds: float, **provenance: Any
) -> dict[str, Record]:
    """For each level: the out-of-fold predictions, a confusion picture and, last, the record."""
    corpus, records = job.corpus, {}
    offsets = class_offsets(corpus, outcome)
    for level, columns in label_columns(corpus.levels).items():
        labels = LABELS[level]
        rows, probabilities, true = _scored(corpus, outcome, level)
        folds = corpus.folds[rows]
        decisions = cross_fitted_decisions(probabilities, true, folds)
        cv = _scores(true, decisions, level)
        cv["fold_macro_f1"] = [
            macro_f1(true[folds == fold], decisions[folds == fold], len(labels))
            for fold in np.unique(folds)
        ]
        test = None
        if corpus.test_rows:
            gold = class_ids(corpus.test_rows, [level]).ravel()
            decided = decide(outcome.test[:, columns], np.array([offsets[x] for x in labels]))
            test = _scores(gold[gold != NO_LABEL], decided[gold != NO_LABEL], level)

        path = folder / f"out-of-fold-{level}.csv"
        with staged(path) as draft, draft.open("w", encoding="utf-8") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(["id", "fold", "true", "label", *labels])
            for row, fold, gold_id, decision, scores in zip(
                rows, folds, true, decisions, probabilities, strict=True
            ):
                row_id = escape_formula(corpus.rows[row]["id"])
                table.writerow([row_id, fold, labels[gold_id], labels[decision], *scores])
        title = f"{job.recipe.name}, level {level.upper()}, {'test' if test else 'held-out folds'}"
        save_confusion((test or cv)["confusion"], labels, title, folder / f"confusion-{level}.png")
        records[level] = _header(job, level, seconds) | provenance | {"cv": cv, "test": test}
        write_json(folder / f"record-{level}.json", records[level])
    return records


def _scored(corpus: Corpus, outcome: Outcome, level: str) -> tuple[np.ndarray, ...]:
    """The rows that count on a level, with their held-out probabilities and true classes."""
    probabilities = outcome.held_out[:, label_columns(corpus.levels)[level]]
    true = class_ids(corpus.rows, [level]).ravel()
    rows = np.flatnonzero((true != NO_LABEL) & ~np.isnan(probabilities[:, 0]))
    return rows, probabilities[rows], true[rows]


def _scores(true: np.ndarray, decisions: np.ndarray, level: str) -> dict[str, Any]:
    scores = score(true, decisions, LABELS[level]).to_dict()
    return scores | {"predictions": "".join(map(str, decisions))}


def _header(job: Job, level: str, seconds: float) -> Record:
    libraries = ("torch", "transformers", "tokenizers", "scikit-learn")
    typed = shlex.join(["olid-hf", *map(_public_argument, sys.argv[1:])])
    return {
        "format_version": FORMAT_VERSION,
        "recipe": job.recipe.name,
        "description": job.recipe.description,
        "subtask": level,
        "seed": job.seed,
        "quick": job.quick,
        "fits": job.fits,
        "settings": job.settings,
        "vectors": None,
        "encoders": [public_name(job.recipe.encoder)] if job.recipe.encoder else [],
        "data": job.corpus.description,
        "versions": {"olid_hf": __version__} | {name: version(name) for name in libraries},
        "hardware": _cpu(),
        "seconds": round(seconds, 1),
        "command": job.command or typed,
    }


def _public_argument(argument: str) -> str:
    option, equals, value = argument.rpartition("=")
    return option + equals + (Path(value).name if Path(value).is_absolute() else value)
