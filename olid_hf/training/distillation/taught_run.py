"""A run whose labels teachers complete. It trains either built-in model, in saved rounds."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from safetensors.torch import load_model, save_model
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
    set_seed,
)

from olid_hf.corpora.entry import Row
from olid_hf.corpora.folds import POOLED_FOLDS, Corpus
from olid_hf.corpora.labels import given_probabilities
from olid_hf.errors import OlidError
from olid_hf.generated.counterfactuals import counterfactual_rows
from olid_hf.generated.foreign_posts import foreign_rows
from olid_hf.generated.written_posts import HELD_OUT_SHARE, written_rows
from olid_hf.heads import CATEGORIES, LANGUAGE, Heads
from olid_hf.training.cross_validation import Run, gather_folds
from olid_hf.training.distillation import calibration, lessons, passages
from olid_hf.training.distillation.credits import other_sources
from olid_hf.training.distillation.lessons import Lesson
from olid_hf.training.distillation.pupil import Pupil, encode_marked, teach_round
from olid_hf.training.distillation.recipes import TaughtRecipe
from olid_hf.training.distillation.starts import TaughtStart
from olid_hf.training.distillation.teachers import AnyTeacher, Teacher
from olid_hf.training.progress import processes, say
from olid_hf.training.records import Job, Outcome
from olid_hf.training.trainer import OlidTrainer

# No row is in this fold, so its fit learns from all of them.
FINAL = POOLED_FOLDS
_MOST_TOKENS = 160
_CHAT_CORPORA = ("conda", "convabuse")


class TaughtRun(Run):
    def __init__(self, job: Job, output: Path, teachers: list[AnyTeacher], cache: Path) -> None:
        assert isinstance(job.recipe, TaughtRecipe)
        self.recipe, self.cache, self.corpus = job.recipe, cache, job.corpus
        self.teachers = teachers
        for teacher in teachers:
            if isinstance(teacher, Teacher):
                teacher.check_shares_folds(job.corpus, job.seed)
        super().__init__(job, output, teachers=[teacher.fingerprint for teacher in teachers])
        self.job = replace(job, corpus=self._with_generated_held_out(job.corpus))
        self._pupils: dict[int, Any] = {}

    @cached_property
    def posts(self) -> list[Row]:
        recipe, seed = self.recipe, self.job.seed
        unlabelled = passages.read_unlabelled(recipe.unlabelled, self.corpus)
        unlabelled = passages.first_of_each(unlabelled, recipe.most_unlabelled)
        posts = passages.real_posts(self.corpus, unlabelled, seed)
        varied = passages.variations(posts, recipe.variations, seed)
        return posts + varied + passages.dictionary_rows(recipe.dictionary_words)

    @cached_property
    def start(self) -> TaughtStart:
        rows = [row for row in self.posts if row["fold"] not in range(self.job.fits)]
        rows += written_rows(min(self.recipe.written_posts, 30_000), self.job.seed)
        start = TaughtStart(self.recipe, self.job.corpus, rows)
        names = [name for teacher in self.teachers for name in teacher.names]
        start.provenance |= {"teachers": names, "other_sources": other_sources(self.recipe, names)}
        start.provenance["data"] = self.corpus.description  # without the generated rows
        if CATEGORIES in self.job.corpus.heads:
            start.provenance["calibration"] = self._calibration_posts()
        return start

    def lessons(self, index: int, number: int) -> list[Lesson]:
        """One round's lessons, which owe nothing to fold `index`."""
        recipe, heads = self.recipe, self.job.corpus.heads
        seed = self._seed(index, number)
        rng, share = Random(seed), recipe.epochs / recipe.rounds
        allowed = [row for row in self.posts if row["fold"] != index]
        short = [row for row in allowed if len(row["text"]) <= recipe.longest_post]
        stretch = share * recipe.corpus_share
        rows = passages.drawn(
            short, recipe.passes, number * stretch, (number + 1) * stretch, self.job.seed
        )
        taught = lessons.from_people(rows, self._vote(rows, index), heads, recipe.gold_share)

        written = written_rows(int(share * recipe.written_posts), seed)
        written += counterfactual_rows(int(share * recipe.counterfactuals), seed)
        taught += lessons.from_written(written, heads, recipe.written_weight)
        cleared = [row["text"] for row in allowed if _is_cleared(row) and len(row["text"]) > 60]
        taught += lessons.amid_calm(
            taught, cleared, int(share * recipe.posts_amid_calm), heads, rng
        )

        offence = heads.labels.index("OFF")
        words = [x.text for x in taught if x.text.isalpha() and x.targets[offence] < lessons.CALM]
        typed = lessons.as_typed(taught, words or ["thing"], recipe.disguised_share, heads, rng)
        foreign = self._foreign(int(share * recipe.foreign_posts), seed)
        return [*typed, *lessons.from_foreign(foreign, heads)]

    def _seed(self, index: int, number: int) -> int:
        return 10_000 * self.job.seed + 100 * index + number

    def _vote(self, rows: list[Row], index: int) -> np.ndarray:
        """The teachers' mean, with NaN where none has a view."""
        labels = self.job.corpus.heads.labels
        asked = [place for place, row in enumerate(rows) if not _is_cleared(row)]
        texts = [rows[place]["text"] for place in asked]
        votes = np.full((len(self.teachers), len(rows), len(labels)), np.nan, np.float32)
        for teacher, vote in zip(self.teachers, votes, strict=True):
            answers = teacher.label(texts, self.cache, None if index == FINAL else index)
            for label in answers.keys() & labels:
                vote[asked, labels.index(label)] = answers[label]
        with np.errstate(invalid="ignore"):
            return (np.nansum(votes, 0) / (~np.isnan(votes)).sum(0)).astype(np.float32)

    def _foreign(self, count: int, seed: int) -> list[Row]:
        return foreign_rows(count, seed) if self.recipe.foreign_posts else []

    def _fits(self) -> list[Path]:
        fits = []
        for index in [*range(self.job.fits), *[FINAL] * self.recipe.final_fit]:
            name = "all-folds" if index == FINAL else f"fold-{index}"
            if not self.folder.has(name):
                self._pupils = {index: self._taught(index, name)}
            fits.append(self.folder.step(name, partial(self._save_fit, index)))
        return fits

    def _taught(self, index: int, name: str) -> Any:
        start = self.start
        set_seed(self._seed(index, 0))
        sources = sorted({row["corpus"] for row in self.posts})
        pupil = Pupil(start.new_model(index, [], None), sources)
        with start.learning(pupil.network):
            for number in range(self.recipe.rounds):
                work = partial(self._round, pupil, index, number)
                done = self.folder.step(f"{name}-round-{number + 1}", work)
                if AutoTokenizer.from_pretrained(done).vocab != start.tokenizer.vocab:
                    raise OlidError(
                        f"{done} was trained with another vocabulary, so the posts or the package "
                        "have changed since. Choose another --output."
                    )
                load_model(pupil, done / "pupil.safetensors")
        return pupil.graduate(self.recipe.olid_share)

    def _round(self, pupil: Pupil, index: int, number: int, draft: Path) -> None:
        taught = self.lessons(index, number)
        encoded = encode_marked(self.start.tokenizer.backend_tokenizer, [x.text for x in taught])
        kept = [place for place, x in enumerate(encoded) if len(x["input_ids"]) <= _MOST_TOKENS]
        taught, inputs = [taught[place] for place in kept], [encoded[place] for place in kept]
        say(f"{len(inputs):,} posts, {sum(len(one['input_ids']) for one in inputs):,} tokens.")
        fit = "All folds" if index == FINAL else f"Fold {index + 1} of {self.job.fits}"
        title = f"{fit}, round {number + 1} of {self.recipe.rounds}"
        with self.start.reading(pupil.network, inputs):
            seed = self._seed(index, number)
            teach_round(pupil, taught, inputs, self.recipe, number, seed, draft / "scratch", title)
        if processes().is_main_process:
            save_model(pupil, str(draft / "pupil.safetensors"))
            self.start.tokenizer.save_pretrained(draft)
            pupil.network.config.save_pretrained(draft)

    def _train(self, index: int, scratch: Path) -> OlidTrainer:
        """The rounds have trained it, so this only scores."""
        recipe = replace(self.recipe, batch_size=1)
        return OlidTrainer(self._pupils[index], self.start.tokenizer, recipe, scratch, "Scoring")

    def _with_generated_held_out(self, corpus: Corpus) -> Corpus:
        """The corpora have too few threats to calibrate on, no self-harm and no other languages.

        These rows count for the independent labels alone, so no level's score rests on them.
        """
        recipe, seed = self.recipe, self.job.seed + 1000
        heads = Heads([*corpus.heads, LANGUAGE]) if recipe.foreign_posts else corpus.heads
        count = recipe.written_posts // HELD_OUT_SHARE // 2 if heads.independent_labels else 0
        extra = [
            {key: row[key] for key in ("id", "text")}
            | {"probabilities": row["probabilities"] | {"english": 1.0}}
            for row in written_rows(count, seed, held_out=True)
        ]
        extra += self._foreign(count // 4, seed)
        folds = np.append(corpus.folds, np.zeros(len(extra), int))
        return replace(corpus, heads=heads, rows=corpus.rows + extra, folds=folds)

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

    def _saved(self, fits: list[Path]) -> Path:
        return fits[-1 if self.recipe.final_fit else 0]

    def _outcome(self, fits: list[Path]) -> Outcome:
        corpus, held_out = self.job.corpus, gather_folds(self.job, fits[: self.job.fits]).held_out
        true = given_probabilities(corpus.rows, corpus.heads)
        self._scaling = calibration.fit_scaling(true, held_out, corpus.heads)
        is_chat = np.array([row.get("corpus") in _CHAT_CORPORA for row in corpus.rows])
        chat = held_out[is_chat & (corpus.folds < self.job.fits)]
        calibration.spare_chat(self._scaling, chat, corpus.heads)
        test = np.load(self._saved(fits) / "probabilities.npz")["test"]
        return Outcome(calibration.scaled(held_out, self._scaling), test)

    def _combine(self, fits: list[Path]) -> PreTrainedModel:
        model = AutoModelForSequenceClassification.from_pretrained(self._saved(fits))
        model.config.name_or_path = ""
        calibration.scale_last_layer(model.head, self._scaling)
        return model


def _is_cleared(row: Row) -> bool:
    """Its raters cleared it of every category, which leaves nothing to ask a teacher."""
    return row.get("probabilities", {}).get("OFF") == 0
