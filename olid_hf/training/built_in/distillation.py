"""Trains either built-in model in saved rounds, on labels that teachers complete."""

import math
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from safetensors.torch import load_file, load_model, save_model
from transformers import AutoTokenizer, set_seed

from olid_hf.data.catalogue import language_of
from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, given_probabilities
from olid_hf.errors import OlidError
from olid_hf.evaluation.scores import roc_auc
from olid_hf.heads import CATEGORIES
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
from olid_hf.training.built_in.sources import other_sources
from olid_hf.training.built_in.student import (
    BuiltInFactory,
    Student,
    encode_marked,
    in_bfloat16,
    train_round,
    uses_bfloat16,
    worst_passages,
)
from olid_hf.training.built_in.teachers import RunTeacher, Teacher, mean_vote
from olid_hf.training.built_in.written_posts import (
    HELD_OUT_SHARE,
    LANGUAGES,
    counterfactual_rows,
    hard_case_rows,
    written_rows,
)
from olid_hf.training.job import Job, read_unlabelled
from olid_hf.training.methods import ALL_FOLDS, Fit, Method, fit_name
from olid_hf.training.recipes import TrainerRecipe
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.scoring import Outcome
from olid_hf.training.trainer import OlidTrainer, processes

# How many written posts each other language gets for one in English, by the kind of post.
_WRITTEN_SHARE, _GROUP_SHARE, _HARD_CASE_SHARE = 0.095, 0.27, 0.16
# The share of hard cases in the English posts that the late rounds add.
_HARD_SHARE = 0.4
_MOST_BEHIND_TEACHERS = 0.03  # in ROC AUC, for a student to list a language


class Round(NamedTuple):
    """A step of training, after which the student is saved."""

    number: int  # in the whole run, from 0
    turn: int  # in its stage, from 0
    recipe: DistillationRecipe  # its stage's


class Distillation(Method):
    """Trains on people's labels, teachers' answers and model-written posts."""

    def __init__(self, job: Job, teachers: list[Teacher], cache: Path) -> None:
        assert isinstance(job.recipe, DistillationRecipe)
        super().__init__(job)
        self.recipe, self.corpus = job.recipe, job.corpus
        self.teachers, self.cache = teachers, cache
        for teacher in teachers:
            if isinstance(teacher, RunTeacher):
                teacher.check_shares_folds(job.corpus, job.seed)
        self.identity["teachers"] = [teacher.fingerprint for teacher in teachers]
        turns = [(turn, stage) for stage in self.recipe.stages for turn in range(stage.rounds)]
        self.rounds = [Round(number, *turn) for number, turn in enumerate(turns)]
        self._written_by_seed: dict[int, list[Row]] = {}
        self.job = replace(job, corpus=self._with_generated_held_out(job.corpus))

    @cached_property
    def posts(self) -> list[Row]:
        recipe, seed = self.recipe, self.job.seed
        unlabelled = read_unlabelled(recipe.unlabelled, self.corpus)
        unlabelled = first_of_each(unlabelled, recipe.most_unlabelled)
        posts = real_posts(self.corpus, unlabelled, seed)
        varied = variations([row for row in posts if not is_prose(row)], recipe.variations, seed)
        return posts + varied + dictionary_rows(recipe.dictionary_words)

    @cached_property
    def factory(self) -> BuiltInFactory:
        rows = [row for row in self.posts if row["fold"] not in range(self.job.fits)]
        rows += self._written(0, self.rounds[0])
        factory = BuiltInFactory(self.recipe, self.job.corpus, rows)
        names = [name for teacher in self.teachers for name in teacher.names]
        factory.provenance |= {
            "teachers": names,
            "other_sources": other_sources(self.recipe, names),
        }
        factory.provenance["data"] = self.corpus.description  # without the generated rows
        if CATEGORIES in self.job.corpus.heads:
            factory.provenance["calibration"] = self._calibration_posts()
        return factory

    def examples(self, index: int, number: int) -> list[Example]:
        """The examples of round `number`. None is made from a post in the held-out fold `index`."""
        now, heads = self.rounds[number], self.job.corpus.heads
        recipe = now.recipe
        rng, share = Random(self._seed(index, number)), recipe.epochs / recipe.rounds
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

    def _written(self, index: int, now: Round) -> list[Row]:
        """The written posts for all of this round's stage, in the corpora's languages, shuffled."""
        recipe, seed, rows = now.recipe, self._seed(index, now.number - now.turn), []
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
        recipe, seed = now.recipe, self._seed(index, now.number)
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

    def _seed(self, index: int, number: int) -> int:
        return 10_000 * self.job.seed + 100 * index + number

    def _vote(self, rows: list[Row], index: int) -> np.ndarray:
        """The teachers' mean probabilities, [posts, labels], with NaN where none gives one."""
        fold, state = None if index == ALL_FOLDS else index, processes()
        asked = [place for place, row in enumerate(rows) if not _is_cleared(row)]
        labels = self.job.corpus.heads.labels
        ask = partial(mean_vote, self.teachers, labels=labels, cache=self.cache, fold=fold)
        if state.num_processes > 1:  # Each caches a share of the answers for the others.
            ask([rows[place] for place in asked[state.process_index :: state.num_processes]])
            state.wait_for_everyone()
        vote = np.full((len(rows), len(labels)), np.nan, np.float32)
        vote[asked] = ask([rows[place] for place in asked])
        return vote

    def prepare(self, index: int, folder: RunFolder) -> None:
        """All the training is here, so that each round is a saved step."""
        factory = self.factory
        set_seed(self._seed(index, 0))
        sources = sorted({row["corpus"] for row in self.posts})
        student = Student(factory.new_model(index, []), sources)
        student.to(processes().device)
        with factory.for_whole_fit(student.network):
            for number in range(len(self.rounds)):
                work = partial(self._round, student, index, number)
                done = folder.step(f"{fit_name(index)}-round-{number + 1}", work)
                if AutoTokenizer.from_pretrained(done).vocab != factory.tokenizer.vocab:
                    raise OlidError(
                        f"{done} was trained with another vocabulary, so the posts or the package "
                        "have changed since. Choose another --output."
                    )
                load_model(student, done / "student.safetensors")
            if self.recipe.second_stage:
                first = folder.step_path(f"{fit_name(index)}-round-{self.recipe.rounds}")
                for name, weights in load_file(first / "student.safetensors").items():
                    own = student.state_dict()[name]
                    own.lerp_(weights.to(own), self.recipe.share_of_first_stage)
        self._trained = student.network

    def fit(self, index: int, scratch: Path) -> Fit:
        recipe = TrainerRecipe(self.recipe.name, "Only scores posts", self.recipe.architecture)
        scorer = OlidTrainer(self._trained, self.factory.tokenizer, recipe, scratch, "Scoring")
        exact = Fit.of(scorer, self.factory)

        def probabilities(rows: list[Row]) -> np.ndarray:
            # The many held-out posts are scored faster. The test set gets the exact scores.
            is_test = rows is self.job.corpus.test_rows
            with nullcontext() if is_test else in_bfloat16(self._trained):
                return exact.probabilities(rows)

        precision = "bfloat16" if uses_bfloat16(self._trained) else "float32"
        provenance = exact.provenance | {"precision": precision}
        return exact._replace(probabilities=probabilities, provenance=provenance)

    def languages(self, outcome: Outcome) -> list[str]:
        left_out = _left_out(self._by_language(outcome))
        return [language for language in self.corpus.languages if language not in left_out]

    def findings(self, outcome: Outcome, folder: RunFolder) -> dict[str, Any]:
        by_language = self._by_language(outcome)
        return {"roc_auc_by_language": by_language, "languages_left_out": _left_out(by_language)}

    def _by_language(self, outcome: Outcome) -> dict[str, dict[str, float]]:
        """The student's and its teachers' ROC AUC on the first fold, in each further language.

        Those are the languages that a teacher reads, other than the one with the most posts.
        """
        corpus, labels = self.corpus, self.corpus.heads.labels
        places = defaultdict(list)
        for place in np.flatnonzero(corpus.folds == 0):
            if corpus.rows[place].get("subtask_a"):
                places[language_of(corpus.rows[place])].append(place)
        taught = {language for teacher in self.teachers for language in teacher.languages}
        found = {}
        for language in sorted(taught & set(places) - {max(places, key=lambda x: len(places[x]))}):
            rows = [corpus.rows[place] for place in places[language]]
            scores = {
                "student": outcome.held_out[places[language]],
                "teachers": mean_vote(self.teachers, rows, labels, self.cache, 0),
            }
            offensive = [row["subtask_a"] == "OFF" for row in rows]
            found[language] = {
                name: roc_auc(offensive, own[:, labels.index("OFF")]) or 0.0
                for name, own in scores.items()
            }
        return found

    def _round(self, student: Student, index: int, number: int, draft: Path) -> None:
        (_, turn, recipe), state = self.rounds[number], processes()
        examples = self.examples(index, number)[state.process_index :: state.num_processes]
        title = f"{self.title(index)}, round {number + 1} of {len(self.rounds)}"
        inputs = encode_marked(self.factory.tokenizer.backend_tokenizer, [x.text for x in examples])
        if not number:  # An untrained student cannot tell which passage of a post is the worst.
            kept = [i for i, one in enumerate(inputs) if len(one["input_ids"]) <= recipe.max_tokens]
            examples, inputs = [examples[i] for i in kept], [inputs[i] for i in kept]
        inputs = worst_passages(student, inputs, recipe.max_tokens)
        train_round(student, examples, inputs, recipe, turn, self._seed(index, number), title)
        if state.is_main_process:
            save_model(student, str(draft / "student.safetensors"))
            self.factory.tokenizer.save_pretrained(draft)
            student.network.config.save_pretrained(draft)

    def _with_generated_held_out(self, corpus: Corpus) -> Corpus:
        """The corpus, with written posts added to its held-out fold for calibration.

        The corpora have too few threats to calibrate on, and no self-harm. The added rows count for
        the independent labels alone, so no level's score rests on them.
        """
        recipe, seed = self.recipe, self.job.seed + 1000
        count = recipe.written_posts / recipe.epochs / HELD_OUT_SHARE
        extra = [
            {key: row[key] for key in ("id", "text", "probabilities")}
            for language, share in self._written_shares(recipe).items()
            for row in written_rows(int(share * count), seed, True, language)
            if corpus.heads.independent_labels
        ]
        folds = np.append(corpus.folds, np.zeros(len(extra), int))
        return replace(corpus, rows=corpus.rows + extra, folds=folds)

    def _calibration_posts(self) -> dict[str, float]:
        corpus = self.job.corpus
        given = given_probabilities(corpus.rows, corpus.heads)
        categories = given[:, corpus.heads.columns[CATEGORIES.name]]
        used = (corpus.folds < self.job.fits) & ~np.isnan(categories).all(1)
        offensive = (given[:, corpus.heads.labels.index("OFF")] > 0.5) | (categories > 0.5).any(1)
        return {
            "posts": int(used.sum()),
            "offensive_share": float(offensive[used].mean()),
            "model_written_share": float(used[len(self.corpus.rows) :].sum() / used.sum()),
        }


def _left_out(by_language: dict[str, dict[str, float]]) -> list[str]:
    """The languages in which the student is too far behind its teachers to list them."""
    behind = {language: own["teachers"] - own["student"] for language, own in by_language.items()}
    return [language for language in behind if behind[language] > _MOST_BEHIND_TEACHERS]


def _is_cleared(row: Row) -> bool:
    """Whether raters cleared the post of every category, so that no teacher need be asked."""
    return row.get("probabilities", {}).get("OFF") == 0
