"""The experiments behind the results page, which `olid-hf reproduce` runs."""

import shlex
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from olid_hf.errors import OlidError
from olid_hf.evaluation.records import Record
from olid_hf.inference.checkpoint import public_name
from olid_hf.publishing.cards import write_run_card
from olid_hf.training.job import make_job
from olid_hf.training.recipes import (
    MULTILINGUAL_TFIDF,
    RECIPES,
    TFIDF,
    PaperRecipe,
    Recipe,
    TrainerRecipe,
)
from olid_hf.training.run import Run, method_for

Experiment = tuple[Recipe, str]

_TABLE_5 = (
    "bilstm",
    "bilstm-attention",
    "stacked-attention",
    "residual-attention",
    "double-attention",
)


def _variant(base: str, suffix: str, change: str, **settings: Any) -> Recipe:
    description = f"{RECIPES[base].description}; {change}"
    return replace(RECIPES[base], name=f"{base}-{suffix}", description=description, **settings)


_BEST = "double-attention"
_LEVELS_OF = [
    (TFIDF, "abc"),
    *((RECIPES[name], "abc") for name in _TABLE_5),
    (RECIPES["cnn-bilstm-attention"], "a"),
    (RECIPES["bilstm-pos"], "b"),
    (RECIPES["stacked-bilstm"], "c"),
    (RECIPES["lexicon-attention"], "a"),
    (RECIPES["lexicon-position"], "a"),
    (
        _variant(
            _BEST, "plain-text", "text only lower-cased and split at spaces", preprocessing="plain"
        ),
        "a",
    ),
    (_variant(_BEST, "oversampled", "rare classes oversampled", balance="oversample"), "bc"),
    (_variant(_BEST, "peephole", "peephole cells", config={"peephole": True}), "c"),
    (_variant("stacked-bilstm", "searched", "settings by grid search", search=True), "c"),
    (_variant(_BEST, "refit", "refitted on all rows", refit=True), "ab"),
    (RECIPES["bert"], "abc"),
    (RECIPES["bert-normalised"], "abc"),
    (MULTILINGUAL_TFIDF, "a"),
    (RECIPES["multilingual"], "a"),
]
EXPERIMENTS: list[Experiment] = [
    (recipe, level) for recipe, levels in _LEVELS_OF for level in levels
]


def select(names: Collection[str], levels: Collection[str]) -> list[Experiment]:
    """The experiments with these names and on these levels; with none given, all."""
    known = dict.fromkeys(recipe.name for recipe, _ in EXPERIMENTS)
    if unknown := [name for name in names if name not in known]:
        raise OlidError(f"There is no experiment {unknown[0]!r}. Choose from: {', '.join(known)}.")
    chosen = [
        (recipe, level)
        for recipe, level in EXPERIMENTS
        if (not names or recipe.name in names) and (not levels or level in levels)
    ]
    if not chosen:
        raise OlidError(
            f"The tables have no {', '.join(names)} on level {', '.join(levels)}. "
            "Leave out --subtask, or use `olid-hf train`."
        )
    return chosen


def record_path(root: Path, experiment: Experiment) -> Path:
    recipe, level = experiment
    return root / "model_cards" / recipe.name / f"{level}.json"


def run_experiment(
    experiment: Experiment, root: Path, vectors: str | None, fits: int = 5, quick: bool = False
) -> Record:
    """Train or resume under `root/runs`, and file the record unless the run is a quick one."""
    recipe, level = experiment
    command = ["olid-hf", "reproduce", "--recipe", recipe.name, "--subtask", level]
    if vectors and isinstance(recipe, PaperRecipe):
        recipe = replace(recipe, vectors=vectors)
        command += ["--vectors", public_name(vectors)]
    command += ["--fits", str(fits)] * (fits != 5) + ["--quick"] * quick
    job = make_job(recipe, level, fits=fits, quick=quick, command=shlex.join(command))
    output = root / "runs" / ("quick" if quick else "reproduce") / f"{recipe.name}-{level}"
    records = Run(method_for(job), output).finish()
    if isinstance(recipe, TrainerRecipe) and records:
        write_run_card(output)
    if not quick:
        records[level].save(record_path(root, experiment))
    return records[level]
