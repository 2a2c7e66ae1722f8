"""Trains either built-in model in saved rounds, on labels that teachers complete."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import load_file, load_model, save_model
from transformers import AutoTokenizer, set_seed

from olid_hf.data.catalogue import language_of
from olid_hf.data.rows import Row, given_probabilities
from olid_hf.errors import OlidError
from olid_hf.evaluation.scores import roc_auc
from olid_hf.heads import CATEGORIES
from olid_hf.training.built_in.mix import Mix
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
from olid_hf.training.job import Job
from olid_hf.training.methods import Fit, Method, fit_name
from olid_hf.training.recipes import TrainerRecipe
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.scoring import Outcome
from olid_hf.training.trainer import OlidTrainer, processes

_MOST_BEHIND_TEACHERS = 0.03  # in ROC AUC, for a student to list a language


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
        self.mix = Mix(job, teachers, cache)
        self.job = replace(job, corpus=self.mix.corpus_for_calibration())

    @cached_property
    def factory(self) -> BuiltInFactory:
        factory = BuiltInFactory(self.recipe, self.job.corpus, self.mix.posts_for_vocabulary())
        names = [name for teacher in self.teachers for name in teacher.names]
        factory.provenance |= {
            "teachers": names,
            "other_sources": other_sources(self.recipe, names),
        }
        factory.provenance["data"] = self.corpus.description  # without the generated rows
        if CATEGORIES in self.job.corpus.heads:
            factory.provenance["calibration"] = self._calibration_posts()
        return factory

    def prepare(self, index: int, folder: RunFolder) -> None:
        """All the training is here, so that each round is a saved step."""
        factory = self.factory
        set_seed(self.mix.seed(index, 0))
        sources = sorted({row["corpus"] for row in self.mix.posts})
        student = Student(factory.new_model(index, []), sources)
        student.to(processes().device)
        with factory.for_whole_fit(student.network):
            for number in range(len(self.mix.rounds)):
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
        (_, turn, recipe), state = self.mix.rounds[number], processes()
        examples = self.mix.examples(index, number)[state.process_index :: state.num_processes]
        title = f"{self.title(index)}, round {number + 1} of {len(self.mix.rounds)}"
        inputs = encode_marked(self.factory.tokenizer.backend_tokenizer, [x.text for x in examples])
        if not number:  # An untrained student cannot tell which passage of a post is the worst.
            kept = [i for i, one in enumerate(inputs) if len(one["input_ids"]) <= recipe.max_tokens]
            examples, inputs = [examples[i] for i in kept], [inputs[i] for i in kept]
        inputs = worst_passages(student, inputs, recipe.max_tokens)
        train_round(student, examples, inputs, recipe, turn, self.mix.seed(index, number), title)
        if state.is_main_process:
            save_model(student, str(draft / "student.safetensors"))
            self.factory.tokenizer.save_pretrained(draft)
            student.network.config.save_pretrained(draft)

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
