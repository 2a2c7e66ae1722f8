"""Records of pretend runs on pretend rows, written by the code that writes real ones."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from olid_hf.data.folds import make_corpus
from olid_hf.data.rows import class_ids, given_probabilities
from olid_hf.heads import CATEGORIES, KNOWN, LABELS, OLID, known_heads
from olid_hf.training import scoring
from olid_hf.training.built_in.recipes import FAST_RECIPE
from olid_hf.training.experiments import EXPERIMENTS
from olid_hf.training.job import Job
from olid_hf.training.recipes import RECIPES, PaperRecipe

_PATHS = [("NOT", None, None), ("OFF", "UNT", None), *(("OFF", "TIN", x) for x in LABELS["c"])]
_RECIPES = RECIPES | {recipe.name: recipe for recipe, _ in EXPERIMENTS} | {"default": FAST_RECIPE}
_SEEN = CATEGORIES.labels[:-1]  # so that one category has no labelled post


def _rows(count):
    paths = [_PATHS[0], *_PATHS] * (count // 6)
    return [
        {"id": str(index), "text": "a post", "subtask_a": a, "subtask_b": b, "subtask_c": c}
        for index, (a, b, c) in enumerate(paths)
    ]


SPLITS = {"train": _rows(600), "test": _rows(120)}


def _recipe(name):
    return _RECIPES.get(name) or replace(RECIPES["hierarchical"], name=name)


def simulated_record(name, level, skill=2.0, fits=5, data="OLID", quick=False, **provenance):
    """`skill` is the true class's lead in logits. Equal skills give equal predictions."""
    recipe = _recipe(name)
    test, sources = (SPLITS["test"], ("olid",)) if data == "OLID" else ([], ())
    corpus = make_corpus(data, SPLITS["train"], test, known_heads([level]), 0, sources)
    random = np.random.default_rng(0)

    def probabilities(rows):
        truth = np.eye(len(LABELS[level]))[class_ids(rows, OLID.named(level))]
        odds = np.exp(skill * truth + random.normal(size=truth.shape))
        return odds / odds.sum(axis=1, keepdims=True)

    outcome = scoring.Outcome(probabilities(corpus.rows), probabilities(corpus.test_rows))
    outcome.held_out[corpus.folds >= fits] = np.nan
    command = f"olid-hf train {name} --subtask {level} --output run"
    job = Job(recipe, corpus, fits=fits, quick=quick, command=command)
    if isinstance(recipe, PaperRecipe):
        provenance.setdefault("vectors", {"words": recipe.vectors, "emoji": None})
    with TemporaryDirectory() as folder, patch.object(scoring, "save_confusion"):
        return scoring.write_records(job, outcome, Path(folder), 60, **provenance)[level]


def simulated_run(name, heads, rows, data, sources=(), **provenance):
    """One fit with several heads. Rows from `sources` are pooled, and OLID's test set is scored."""
    test = SPLITS["test"] if "olid" in sources else []
    corpus = make_corpus(data, rows, test, heads, seed=0, sources=sources)
    random = np.random.default_rng(0)

    def probabilities(rows):
        truth = np.nan_to_num(given_probabilities(rows, heads)).reshape(-1, len(heads.labels))
        odds = np.exp(2 * truth - 1 + random.normal(size=truth.shape))
        for head in heads:
            own = odds[:, heads.columns[head.name]]
            own /= own.sum(axis=1, keepdims=True) if head.exclusive else 1 + own
        return odds

    outcome = scoring.Outcome(probabilities(corpus.rows), probabilities(corpus.test_rows))
    outcome.held_out[corpus.folds > 0] = np.nan
    job = Job(_recipe(name), corpus, fits=1, command="olid-hf distill")
    with TemporaryDirectory() as folder, patch.object(scoring, "save_confusion"):
        return scoring.write_records(job, outcome, Path(folder), 60, **provenance)


def pooled_run(name, heads=KNOWN, **provenance):
    """Records in the shape of the default model's."""
    rows = [
        row
        | {"text": f"post {index}", "corpus": "olid"}
        | {
            "probabilities": {"english": index % 7 > 0}
            | dict.fromkeys(_SEEN, row["subtask_a"] == "OFF")
        }
        for index, row in enumerate(_rows(1200))
    ]
    sources = ("olid", "conda", "hatemoji")
    return simulated_run(name, heads, rows, ", ".join(sources), sources, **provenance)


def add_record(root, name, level, **settings):
    record = simulated_record(name, level, **settings)
    record.save(root / "model_cards" / name / f"{level}.json")
    return record
