"""Trains either built-in model in saved rounds, on labels that teachers complete."""

import hashlib
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from random import Random

import numpy as np
from safetensors.torch import load_model, save_model
from transformers import (
    AutoTokenizer,
    set_seed,
)

from olid_hf.data.folds import Corpus
from olid_hf.data.rows import Row, given_probabilities
from olid_hf.data.written_posts import (
    HELD_OUT_SHARE,
    counterfactual_rows,
    foreign_rows,
    written_rows,
)
from olid_hf.errors import OlidError
from olid_hf.heads import CATEGORIES, LANGUAGE, Heads
from olid_hf.inference.checkpoint import public_name
from olid_hf.training.distillation.lessons import (
    CALM,
    Lesson,
    amid_calm,
    as_typed,
    dictionary_rows,
    draw_posts,
    first_of_each,
    from_foreign,
    from_people,
    from_written,
    real_posts,
    variations,
)
from olid_hf.training.distillation.pupil import BuiltInFactory, Pupil, encode_marked, teach_round
from olid_hf.training.distillation.teachers import RunTeacher, Teacher
from olid_hf.training.job import Job, read_unlabelled
from olid_hf.training.methods import ALL_FOLDS, Fit, Method, fit_name
from olid_hf.training.recipes import DistillationRecipe
from olid_hf.training.run_folder import RunFolder
from olid_hf.training.trainer import OlidTrainer, processes, say

_MOST_TOKENS = 160


class Distillation(Method):
    """Trains on people's labels, teachers' answers and model-written posts."""

    def __init__(self, job: Job, teachers: list[Teacher], cache: Path) -> None:
        assert isinstance(job.recipe, DistillationRecipe)
        super().__init__(job)
        self.recipe, self.corpus, self.teachers, self.cache = (
            job.recipe,
            job.corpus,
            teachers,
            cache,
        )
        for teacher in teachers:
            if isinstance(teacher, RunTeacher):
                teacher.check_shares_folds(job.corpus, job.seed)
        self.identity["teachers"] = [teacher.fingerprint for teacher in teachers]
        self.job = replace(job, corpus=self._with_generated_held_out(job.corpus))

    @cached_property
    def posts(self) -> list[Row]:
        recipe, seed = self.recipe, self.job.seed
        unlabelled = read_unlabelled(recipe.unlabelled, self.corpus)
        unlabelled = first_of_each(unlabelled, recipe.most_unlabelled)
        posts = real_posts(self.corpus, unlabelled, seed)
        varied = variations(posts, recipe.variations, seed)
        return posts + varied + dictionary_rows(recipe.dictionary_words)

    @cached_property
    def factory(self) -> BuiltInFactory:
        rows = [row for row in self.posts if row["fold"] not in range(self.job.fits)]
        rows += written_rows(min(self.recipe.written_posts, 30_000), self.job.seed)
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

    def lessons(self, index: int, number: int) -> list[Lesson]:
        """One round's lessons, which owe nothing to fold `index`."""
        recipe, heads = self.recipe, self.job.corpus.heads
        seed = self._seed(index, number)
        rng, share = Random(seed), recipe.epochs / recipe.rounds
        allowed = [row for row in self.posts if row["fold"] != index]
        short = [row for row in allowed if len(row["text"]) <= recipe.longest_post]
        stretch = share * recipe.corpus_share
        rows = draw_posts(
            short, recipe.passes, number * stretch, (number + 1) * stretch, self.job.seed
        )
        taught = from_people(rows, self._vote(rows, index), heads, recipe.gold_share)

        written = written_rows(int(share * recipe.written_posts), seed)
        written += counterfactual_rows(int(share * recipe.counterfactuals), seed)
        taught += from_written(written, heads, recipe.written_weight)
        cleared = [row["text"] for row in allowed if _is_cleared(row) and len(row["text"]) > 60]
        taught += amid_calm(taught, cleared, int(share * recipe.posts_amid_calm), heads, rng)

        offence = heads.labels.index("OFF")
        words = [x.text for x in taught if x.text.isalpha() and x.targets[offence] < CALM]
        typed = as_typed(taught, words or ["thing"], recipe.disguised_share, heads, rng)
        foreign = self._foreign(int(share * recipe.foreign_posts), seed)
        return [*typed, *from_foreign(foreign, heads)]

    def _seed(self, index: int, number: int) -> int:
        return 10_000 * self.job.seed + 100 * index + number

    def _vote(self, rows: list[Row], index: int) -> np.ndarray:
        """The teachers' mean, with NaN where none has a view."""
        labels = self.job.corpus.heads.labels
        asked = [place for place, row in enumerate(rows) if not _is_cleared(row)]
        texts = [rows[place]["text"] for place in asked]
        votes = np.full((len(self.teachers), len(rows), len(labels)), np.nan, np.float32)
        for teacher, vote in zip(self.teachers, votes, strict=True):
            answers = teacher.label(texts, self.cache, None if index == ALL_FOLDS else index)
            for label in answers.keys() & labels:
                vote[asked, labels.index(label)] = answers[label]
        with np.errstate(invalid="ignore"):
            return (np.nansum(votes, 0) / (~np.isnan(votes)).sum(0)).astype(np.float32)

    def _foreign(self, count: int, seed: int) -> list[Row]:
        return foreign_rows(count, seed) if self.recipe.foreign_posts else []

    def prepare(self, index: int, folder: RunFolder) -> None:
        """All the training is here, so that each round is a saved step."""
        factory = self.factory
        set_seed(self._seed(index, 0))
        sources = sorted({row["corpus"] for row in self.posts})
        pupil = Pupil(factory.new_model(index, [], None), sources)
        with factory.for_whole_fit(pupil.network):
            for number in range(self.recipe.rounds):
                work = partial(self._round, pupil, index, number)
                done = folder.step(f"{fit_name(index)}-round-{number + 1}", work)
                if AutoTokenizer.from_pretrained(done).vocab != factory.tokenizer.vocab:
                    raise OlidError(
                        f"{done} was trained with another vocabulary, so the posts or the package "
                        "have changed since. Choose another --output."
                    )
                load_model(pupil, done / "pupil.safetensors")
        self._trained = pupil.finished_network(self.recipe.olid_share)

    def fit(self, index: int, scratch: Path) -> Fit:
        recipe = replace(self.recipe, batch_size=1)
        scorer = OlidTrainer(self._trained, self.factory.tokenizer, recipe, scratch, "Scoring")
        return Fit.of(scorer, self.factory)

    def _round(self, pupil: Pupil, index: int, number: int, draft: Path) -> None:
        taught = self.lessons(index, number)
        encoded = encode_marked(self.factory.tokenizer.backend_tokenizer, [x.text for x in taught])
        kept = [place for place, x in enumerate(encoded) if len(x["input_ids"]) <= _MOST_TOKENS]
        taught, inputs = [taught[place] for place in kept], [encoded[place] for place in kept]
        say(f"{len(inputs):,} posts, {sum(len(one['input_ids']) for one in inputs):,} tokens.")
        title = f"{self.title(index)}, round {number + 1} of {self.recipe.rounds}"
        with self.factory.for_one_round(pupil.network, inputs):
            seed = self._seed(index, number)
            teach_round(pupil, taught, inputs, self.recipe, number, seed, draft / "scratch", title)
        if processes().is_main_process:
            save_model(pupil, str(draft / "pupil.safetensors"))
            self.factory.tokenizer.save_pretrained(draft)
            pupil.network.config.save_pretrained(draft)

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


def _is_cleared(row: Row) -> bool:
    """Whether raters cleared the post of every category, so that no teacher need be asked."""
    return row.get("probabilities", {}).get("OFF") == 0


# By content, so that a user's file of the same name gets no such credit.
_UNLABELLED = {
    "63d86028348d51ab9fd59c7606ed22cca128281846b859ac5620ae23f9943a3c": (
        "TweetEval",
        "Barbieri et al., 2020",
        "CC BY 3.0 for its sentiment part, none stated for the rest, and Twitter's terms",
    ),
    "9fe913a5e439020df767aaf5b1d00e9c1e42b462ad4549e7a91705611a0e251f": (
        "SOLID",
        "Rosenthal et al., 2021",
        "None stated; Twitter's terms apply",
    ),
}
_MODELS = {
    "unitary/toxic-bert": ("Unitary, as detoxify's original model", "Apache 2.0"),
    "sentence-transformers/all-MiniLM-L6-v2": ("Sentence Transformers", "Apache 2.0"),
    "sentence-transformers/all-mpnet-base-v2": ("Sentence Transformers", "Apache 2.0"),
    "olid_hf.DEFAULT_MODEL": ("This project", "Those of the sources on its own card"),
    "olid-hf-0.2.0": (
        "This project, as that release's default model",
        "Those of its sources: some of the corpora here, toxic-bert (Apache 2.0), and tweets from "
        "TweetEval and SOLID, to which Twitter's terms apply",
    ),
    "FacebookAI/roberta-base": ("Liu et al., 2019", "MIT"),
}


def other_sources(recipe: DistillationRecipe, teachers: list[str]) -> list[dict[str, str]]:
    """What the model owes besides its corpora, for its records and its card.

    `teachers` are the pretrained models that the teachers are, or were built on.
    """
    uses = dict.fromkeys(teachers, "A teacher, or what one was built on")
    for name in (recipe.encoder or recipe.vectors or "", *recipe.more_vectors):
        uses.setdefault(public_name(name), "Its first weights")
    sources = [(name, *_MODELS.get(name, ("", "Not known")), use) for name, use in uses.items()]
    for path in map(Path, recipe.unlabelled):
        known = _UNLABELLED.get(hashlib.sha256(path.read_bytes()).hexdigest())
        sources.append((*(known or (path.name, "", "Not known")), "Unlabelled text"))
    if recipe.dictionary_words:
        sources.append(("wordsegment's word counts", "Grant Jenks", "Apache 2.0", "English words"))
    if recipe.foreign_posts:
        sources.append(("wordfreq", "Speer, 2022", "CC BY-SA 4.0", "Other languages' words"))
    written = "Model-written, model-labelled posts"
    sources.append((written, "This project", "MIT", "The kinds of post that the corpora lack"))
    return [dict(zip(("title", "credit", "terms", "use"), one, strict=True)) for one in sources]
