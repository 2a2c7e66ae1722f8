"""Scores a run's held-out and test probabilities, and writes them as its records."""

import csv
import platform
import shlex
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from olid_hf import __version__
from olid_hf.data.catalogue import CORPORA
from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, class_ids, given_probabilities, take
from olid_hf.evaluation.figures import save_confusion
from olid_hf.evaluation.records import FORMAT_VERSION, Record
from olid_hf.evaluation.scores import macro_f1, score, score_label
from olid_hf.heads import NO_LABEL, Head, title_of
from olid_hf.saving import staged
from olid_hf.tables.writing import escape_formula
from olid_hf.training.calibration import cross_fitted_decisions, decide, tune_offsets
from olid_hf.training.job import Job
from olid_hf.training.trainer import processes


@dataclass(frozen=True)
class Outcome:
    """Probabilities with the job's heads side by side, before any offsets."""

    held_out: np.ndarray  # for each row of the corpus; NaN in folds that had no fit
    test: np.ndarray


def hardware() -> str:
    device = cpu_name()
    if accelerator := torch.accelerator.current_accelerator(check_available=True):
        is_cuda = accelerator.type == "cuda"
        device = torch.cuda.get_device_name() if is_cuda else f"{accelerator.type.upper()} GPU"
    count = processes().num_processes
    return device if count == 1 else f"{device}, {count} processes"


def cpu_name() -> str:
    return f"{platform.machine()} CPU, {torch.get_num_threads()} thread(s)"


def class_offsets(corpus: Corpus, outcome: Outcome) -> dict[str, float]:
    offsets: dict[str, float] = {}
    for head in corpus.heads.exclusive:
        _, probabilities, true = _scored(corpus, outcome, head)
        offsets.update(zip(head.labels, tune_offsets(probabilities, true).tolist(), strict=True))
    return offsets


def write_records(
    job: Job, outcome: Outcome, folder: Path, seconds: float, **provenance: Any
) -> dict[str, Record]:
    """Write each head's predictions and picture and, last, its record."""
    records = {}
    for head in job.corpus.heads:
        results = _exclusive_results if head.exclusive else _independent_results
        fields = _header(job, head, seconds) | provenance | results(job, outcome, head, folder)
        records[head.name] = Record(**fields)
        records[head.name].save(folder / f"record-{head.name}.json")
    return records


def _exclusive_results(job: Job, outcome: Outcome, head: Head, folder: Path) -> dict[str, Any]:
    """A head's held-out and test scores. It also writes its predictions and its picture."""
    corpus, labels = job.corpus, head.labels
    rows, probabilities, true = _scored(corpus, outcome, head)
    folds = corpus.folds[rows]
    decisions = cross_fitted_decisions(probabilities, true, folds)
    cv = _scores(true, decisions, head)
    cv["macro_f1_without_offsets"] = macro_f1(true, probabilities.argmax(1), len(labels))
    cv["fold_macro_f1"] = [
        macro_f1(true[folds == fold], decisions[folds == fold], len(labels))
        for fold in np.unique(folds)
    ]
    cv |= _by_language(corpus, [corpus.rows[row] for row in rows], decisions, head)
    test, applies = None, class_ids(corpus.test_rows, head) != NO_LABEL
    if applies.any():
        tested = take(corpus.test_rows, applies)
        voted = outcome.test[applies, corpus.heads.columns[head.name]]
        decided = decide(voted, tune_offsets(probabilities, true))
        test = _scores(class_ids(tested, head), decided, head)
        plain = macro_f1(class_ids(tested, head), voted.argmax(1), len(labels))
        test["macro_f1_without_offsets"] = plain
        test |= _by_language(corpus, tested, decided, head)

    path = folder / f"out-of-fold-{head.name}.csv"
    with staged(path) as draft, draft.open("w", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["id", "fold", "true", "label", *labels])
        for row, fold, gold_id, decision, scores in zip(
            rows, folds, true, decisions, probabilities, strict=True
        ):
            row_id = escape_formula(corpus.rows[row]["id"])
            table.writerow([row_id, fold, labels[gold_id], labels[decision], *scores])
    title = f"{job.recipe.name}, {title_of(head.name)}, {'test' if test else 'held-out folds'}"
    save_confusion((test or cv)["confusion"], labels, title, folder / f"confusion-{head.name}.png")
    return {"cv": cv, "test": test}


def _independent_results(job: Job, outcome: Outcome, head: Head, folder: Path) -> dict[str, Any]:
    heads = job.corpus.heads
    true = given_probabilities(job.corpus.rows, heads)
    per_label = {
        label: score_label(true[:, column], outcome.held_out[:, column])
        for column, label in enumerate(heads.labels)
        if label in head.labels
    }
    return {"cv": {"per_label": per_label}, "test": None}


def _scored(corpus: Corpus, outcome: Outcome, head: Head) -> tuple[np.ndarray, ...]:
    """The rows that count on a head, with their held-out probabilities and true classes."""
    probabilities = outcome.held_out[:, corpus.heads.columns[head.name]]
    true = class_ids(corpus.rows, head)
    rows = np.flatnonzero((true != NO_LABEL) & ~np.isnan(probabilities[:, 0]))
    return rows, probabilities[rows], true[rows]


def _scores(true: np.ndarray, decisions: np.ndarray, head: Head) -> dict[str, Any]:
    scores = score(true, decisions, head.labels).model_dump()
    separator = "" if len(head.labels) <= 10 else " "
    return scores | {"predictions": separator.join(map(str, decisions))}


def _by_language(
    corpus: Corpus, rows: list[Row], decisions: np.ndarray, head: Head
) -> dict[str, Any]:
    if len(corpus.languages) < 2:
        return {}
    true, languages = class_ids(rows, head), np.array([CORPORA[x["corpus"]].language for x in rows])
    parts = {code: languages == code for code in corpus.languages if code in languages}
    scores = {code: score(true[own], decisions[own], head.labels) for code, own in parts.items()}
    return {"by_language": scores} if len(scores) > 1 else {}


def _header(job: Job, head: Head, seconds: float) -> dict[str, Any]:
    libraries = ("torch", "transformers", "tokenizers", "scikit-learn")
    typed = shlex.join(["olid-hf", *map(_public_argument, sys.argv[1:])])
    return {
        "format_version": FORMAT_VERSION,
        "recipe": job.recipe.name,
        "description": job.recipe.description,
        "subtask": head.name,
        "head": head.to_dict(),
        "seed": job.seed,
        "fold_seed": job.identity["fold_seed"],
        "quick": job.quick,
        "fits": job.fits,
        "settings": job.settings,
        "vectors": None,
        "encoders": [encoder] if (encoder := job.settings.get("encoder")) else [],
        "data": job.corpus.description,
        "corpora": [CORPORA[name].credit_line for name in job.corpus.sources],
        "versions": {"olid_hf": __version__} | {name: version(name) for name in libraries},
        "hardware": cpu_name(),
        "seconds": round(seconds, 1),
        "command": job.command or typed,
    }


def _public_argument(argument: str) -> str:
    option, equals, value = argument.rpartition("=")
    return option + equals + (Path(value).name if Path(value).is_absolute() else value)
