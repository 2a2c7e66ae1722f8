"""Chooses what a student learns from in each round: real posts, written ones and calm prose."""

import math
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row
from olid_hf.training.built_in.examples import (
    CALM,
    Example,
    as_typed,
    dictionary_rows,
    draw_posts,
    first_of_each,
    from_people,
    from_prose,
    from_written,
    in_calm_context,
    is_prose,
    real_posts,
    variations,
)
from olid_hf.training.built_in.recipes import DistillationRecipe
from olid_hf.training.built_in.teachers import Teacher, mean_vote
from olid_hf.training.built_in.written_posts import (
    HELD_OUT_SHARE,
    LANGUAGES,
    counterfactual_rows,
    hard_case_rows,
    written_rows,
)
from olid_hf.training.job import Job, read_unlabelled
from olid_hf.training.methods import ALL_FOLDS
from olid_hf.training.trainer import processes

# How many written posts each other language gets for one in English, by the kind of post.
_WRITTEN_SHARE, _GROUP_SHARE, _HARD_CASE_SHARE = 0.095, 0.27, 0.16
# The share of hard cases in the English posts that the late rounds add.
_HARD_SHARE = 0.4


class Round(NamedTuple):
    """A step of training, after which the student is saved."""

    number: int  # in the whole run, from 0
    turn: int  # in its stage, from 0
    recipe: DistillationRecipe  # its stage's


class Mix:
    """A distillation's rounds, and the examples of each, in the shares that its recipe gives."""

    def __init__(self, job: Job, teachers: list[Teacher], cache: Path) -> None:
        assert isinstance(job.recipe, DistillationRecipe)
        self.job, self.recipe, self.corpus = job, job.recipe, job.corpus
        self.teachers, self.cache = teachers, cache
        turns = [(turn, stage) for stage in self.recipe.stages for turn in range(stage.rounds)]
        self.rounds = [Round(number, *turn) for number, turn in enumerate(turns)]
        self._written_by_seed: dict[int, list[Row]] = {}

    @cached_property
    def posts(self) -> list[Row]:
        """Every real post, labelled or not, with the variations of them and dictionary words."""
        recipe, seed = self.recipe, self.job.seed
        unlabelled = read_unlabelled(recipe.unlabelled, self.corpus)
        unlabelled = first_of_each(unlabelled, recipe.most_unlabelled)
        posts = real_posts(self.corpus, unlabelled, seed)
        varied = variations([row for row in posts if not is_prose(row)], recipe.variations, seed)
        return posts + varied + dictionary_rows(recipe.dictionary_words)

    def examples(self, index: int, number: int) -> list[Example]:
        """The examples of round `number`. None is made from a post in the held-out fold `index`."""
        now, heads = self.rounds[number], self.corpus.heads
        recipe = now.recipe
        rng, share = Random(self.seed(index, number)), recipe.epochs / recipe.rounds
        allowed = [row for row in self.posts if row["fold"] != index and row["text"].strip()]
        prose = [row for row in allowed if is_prose(row)]
        posts = [x for x in allowed if not is_prose(x) and len(x["text"]) <= recipe.longest_post]
        # The second stage goes through each corpus from its end, which the first saw least.
        place = now.turn if now.turn == number else -now.turn - 1
        stretch = share * recipe.corpus_share
        rows = draw_posts(
            posts, recipe.passes, place * stretch, (place + 1) * stretch, self.job.seed
        )
        examples = from_people(rows, self._vote(rows, index), heads, recipe.gold_share)
        written = self._written(index, now)[now.turn :: recipe.rounds]
        written += self._late_written(index, now)
        examples += from_written(written, heads, recipe.written_weight)

        cleared = [row for row in posts if _is_cleared(row) and len(row["text"]) > 60]
        count = int(share * recipe.posts_in_context)
        examples += in_calm_context(examples, cleared + prose, count, heads, rng)
        examples += from_prose(prose, int(share * recipe.prose_passages), heads, rng)
        offence = heads.labels.index("OFF")
        words = [x.text for x in examples if x.text.isalpha() and x.targets[offence] < CALM]
        return list(as_typed(examples, words or ["thing"], recipe.disguised_share, heads, rng))

    def posts_for_vocabulary(self) -> list[Row]:
        """The posts that no fit of the run holds out, and the first stage's written ones."""
        real = [row for row in self.posts if row["fold"] not in range(self.job.fits)]
        return real + self._written(0, self.rounds[0])

    def corpus_for_calibration(self) -> Corpus:
        """The corpus, with written posts added to its held-out fold for calibration.

        The corpora have too few threats to calibrate on, and no self-harm. The added rows count for
        the independent labels alone, so no level's score rests on them.
        """
        corpus, recipe, seed = self.corpus, self.recipe, self.job.seed + 1000
        count = recipe.written_posts / recipe.epochs / HELD_OUT_SHARE
        extra = [
            {key: row[key] for key in ("id", "text", "probabilities")}
            for language, share in self._written_shares(recipe).items()
            for row in written_rows(int(share * count), seed, True, language)
            if corpus.heads.independent_labels
        ]
        folds = np.append(corpus.folds, np.zeros(len(extra), int))
        return replace(corpus, rows=corpus.rows + extra, folds=folds)

    def seed(self, index: int, number: int) -> int:
        """The seed of round `number` in the fit that holds out fold `index`."""
        return 10_000 * self.job.seed + 100 * index + number

    def _written(self, index: int, now: Round) -> list[Row]:
        """The written posts for all of this round's stage, in the corpora's languages, shuffled."""
        recipe, seed, rows = now.recipe, self.seed(index, now.number - now.turn), []
        if seed not in self._written_by_seed:
            for language, share in self._written_shares(recipe).items():
                own = written_rows(int(share * recipe.written_posts), seed, language=language)
                about_groups = share if language == "en" else _GROUP_SHARE * recipe.epochs
                own += counterfactual_rows(
                    int(about_groups * recipe.counterfactuals), seed, language
                )
                rows += [row | {"language": language} for row in own]
            self._written_by_seed = {seed: Random(seed).sample(rows, len(rows))}
        return self._written_by_seed[seed]

    def _late_written(self, index: int, now: Round) -> list[Row]:
        """The written posts that this round adds if it is one of its stage's last."""
        recipe, seed = now.recipe, self.seed(index, now.number)
        late_rounds = math.ceil(recipe.late_share * recipe.rounds)
        if now.turn < recipe.rounds - late_rounds:
            return []
        count = recipe.epochs * recipe.late_written_posts // late_rounds
        hard, rows = int(_HARD_SHARE * count), []
        for language in self._written_shares(recipe):
            if language in recipe.hard_case_languages:
                own = hard if language == "en" else int(_HARD_CASE_SHARE * hard)
                rows += [x | {"language": language} for x in hard_case_rows(own, seed, language)]
        return rows + written_rows(count - hard, seed)

    def _written_shares(self, recipe: DistillationRecipe) -> dict[str, float]:
        """For each language, the factor on the recipe's count of written posts."""
        languages = [x for x in LANGUAGES if x == "en" or x in self.corpus.languages]
        return {x: recipe.epochs * (1 if x == "en" else _WRITTEN_SHARE) for x in languages}

    def _vote(self, rows: list[Row], index: int) -> np.ndarray:
        """The teachers' mean probabilities, [posts, labels], with NaN where none gives one."""
        fold, state = None if index == ALL_FOLDS else index, processes()
        asked = [place for place, row in enumerate(rows) if not _is_cleared(row)]
        labels = self.corpus.heads.labels
        ask = partial(mean_vote, self.teachers, labels=labels, cache=self.cache, fold=fold)
        if state.num_processes > 1:  # Each caches a share of the answers for the others.
            ask([rows[place] for place in asked[state.process_index :: state.num_processes]])
            state.wait_for_everyone()
        vote = np.full((len(rows), len(labels)), np.nan, np.float32)
        vote[asked] = ask([rows[place] for place in asked])
        return vote


def _is_cleared(row: Row) -> bool:
    """Whether raters cleared the post of every category, so that no teacher need be asked."""
    return row.get("probabilities", {}).get("OFF") == 0
