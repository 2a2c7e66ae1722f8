"""Joins a recipe with the posts that a user asks for, as a `Job`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from olid_hf.data.catalogue import CORPORA, Entry, find_corpus, read_olid
from olid_hf.data.folds import (
    FOLDS,
    Corpus,
    hashes_of_test_sets,
    make_corpus,
    pooled_rows,
    scarce_labels,
    set_aside,
    text_hash,
)
from olid_hf.data.rows import Row, given_probabilities, texts_of
from olid_hf.errors import OlidError
from olid_hf.heads import KNOWN, OLID, Head, Heads, column_of, known_heads
from olid_hf.inference.checkpoint import public_name
from olid_hf.tables.reading import read_texts
from olid_hf.training.recipes import Recipe


@dataclass(frozen=True)
class Job:
    """Everything that decides a run's result."""

    recipe: Recipe
    corpus: Corpus
    seed: int = 0
    fits: int = 5
    quick: bool = False
    command: str | None = None
    fold_seed: int | None = None  # the seed that cut the corpus's folds, if it is another

    @property
    def settings(self) -> dict[str, Any]:
        """The recipe's fields as records show them, with no path of the user's machine."""
        settings = asdict(self.recipe)
        del settings["description"]
        for key in settings.keys() & {"vectors", "encoder", "start_from", "lexicon_file"}:
            settings[key] = settings[key] and public_name(settings[key])
        for key in settings.keys() & {"unlabelled", "more_vectors"}:
            settings[key] = list(map(public_name, settings[key]))
        return settings

    @property
    def identity(self) -> dict[str, Any]:
        """What must be the same for a run to resume another run's folder."""
        return self.settings | {
            "heads": self.corpus.heads.to_settings()["heads"],
            "seed": self.seed,
            "fold_seed": self.seed if self.fold_seed is None else self.fold_seed,
            "fits": self.fits,
            "data": self.corpus.description["sha256"],
            "test_rows": len(self.corpus.test_rows),
            "quick": self.quick,
        }


QUICK_SHARE = 25  # a quick run takes one OLID row in this many


def make_job(
    recipe: Recipe,
    subtask: str | Heads,
    own_rows: tuple[str, list[Row]] | None = None,
    seed: int = 0,
    fits: int = 5,
    test: bool = True,
    quick: bool = False,
    command: str | None = None,
    corpora: Sequence[str] = (),
) -> Job:
    """A job on the recipe's corpora, on those named, or on `own_rows`: a file's name and rows."""
    if own_rows and corpora:
        raise OlidError("Give --input or --corpus, not both.")
    corpora = corpora or (() if own_rows else recipe.corpora)
    entries = [] if own_rows else [*map(find_corpus, corpora or ["olid"])]
    sources = tuple(dict.fromkeys(entry.name for entry in entries))
    if corpora:
        name, train = ", ".join(sources), pooled_rows(sources)
    else:
        name, train = own_rows or ("OLID", read_olid("train"))
    tested = [CORPORA[source] for source in sources if test and "test" in CORPORA[source].splits]
    test_rows = [row | {"corpus": entry.name} for entry in tested for row in entry.rows("test")]
    heads = subtask if isinstance(subtask, Heads) else _heads(subtask, entries)
    if own_rows:
        _check_categories(name, train, heads)
    if quick:
        recipe = recipe.quick()
        if not own_rows:
            train = set_aside(train, OLID, QUICK_SHARE, seed)[1]
            test_rows = test_rows[::5]
            if scarce_labels(train, heads):
                raise OlidError(
                    f"--quick keeps one post in {QUICK_SHARE}, which leaves {name} too few of some "
                    "label. Use --epochs 1 --fits 1 instead."
                )
    corpus = make_corpus(name, train, test_rows, heads, seed, sources)
    return Job(recipe, corpus, seed, fits, quick, command)


def levels_beside_categories(subtask: str, is_chosen: bool, rows: list[Row]) -> list[Head]:
    """The levels to train with a file's categories: those asked for, or those it labels in full."""
    return [
        head
        for head in _heads(subtask, [])
        if is_chosen or {*head.labels} <= {row[column_of(head.name)] for row in rows}
    ]


def _check_categories(name: str, rows: list[Row], heads: Heads) -> None:
    given = dict(zip(heads.labels, given_probabilities(rows, heads).T, strict=True))
    for label in heads.independent_labels:
        with_it, without = (given[label] > 0.5).sum(), (given[label] < 0.5).sum()
        if min(with_it, without) < FOLDS:
            raise OlidError(
                f"{name} has {with_it} posts with the label {label} and {without} without, and "
                f"{FOLDS} folds need at least {FOLDS} of each. Put yes or no in a column named "
                f"{label}."
            )


def _heads(subtask: str, entries: list[Entry]) -> Heads:
    """The heads that a subtask names. "all" is every head that the corpora speak to."""
    if subtask != "all":
        return known_heads([subtask])
    spoken = {label for entry in entries for label in entry.labels}
    return Heads([head for head in KNOWN if not spoken.isdisjoint(head.labels)] or OLID)


def read_unlabelled(paths: Sequence[str], corpus: Corpus) -> list[Row]:
    """The files' distinct posts, less any that is also labelled and so could be scored."""
    seen = set(map(text_hash, texts_of(corpus.rows + corpus.test_rows)))
    seen |= hashes_of_test_sets() if paths and corpus.is_pooled else set()
    rows = []
    for path in paths:
        for text in filter(str.strip, read_texts(path)):
            if (key := text_hash(text)) not in seen:
                seen.add(key)
                rows.append({"text": text, "corpus": Path(path).stem})
    if paths and not rows:
        raise OlidError(f"There is no unlabelled post in {', '.join(paths)}. Give other files.")
    return rows
