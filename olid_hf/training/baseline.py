"""TF-IDF with logistic regression, on the same folds and decision rule as the networks."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from tqdm.auto import trange

from olid_hf.corpora.folds import texts_of
from olid_hf.corpora.labels import class_ids
from olid_hf.training.recipes import RECIPES, Recipe
from olid_hf.training.records import Job, Outcome, Record, write_records

TFIDF = Recipe(
    "tfidf",
    "TF-IDF of words and character n-grams, with logistic regression",
    "tfidf",
    config={"word_ngrams": (1, 2), "character_ngrams": (2, 5), "C": 1.0},
)
MULTILINGUAL_TFIDF = replace(
    TFIDF,
    name="multilingual-tfidf",
    description="TF-IDF of character n-grams with logistic regression, for five languages at once",
    config={"character_ngrams": (2, 5), "C": 3.0},
    corpora=RECIPES["multilingual"].corpora,
)


def run_tfidf(job: Job, output: Path) -> dict[str, Record]:
    corpus, config, started = job.corpus, job.recipe.config, time.monotonic()
    (head,) = corpus.heads
    held_out, tests = np.full((len(corpus.rows), len(head.labels)), np.nan), []
    for fold in trange(job.fits, desc="TF-IDF folds"):
        rows, scored = corpus.split(fold)
        features = make_union(
            *(
                TfidfVectorizer(analyzer=unit, ngram_range=config[key], min_df=2, sublinear_tf=True)
                for key, unit in (("word_ngrams", "word"), ("character_ngrams", "char_wb"))
                if key in config
            )
        )
        model = make_pipeline(features, LogisticRegression(C=config["C"], max_iter=1000))
        model.fit(texts_of(rows), class_ids(rows, head))
        probabilities = model.predict_proba(texts_of(scored + corpus.test_rows))
        held_out[corpus.folds == fold] = probabilities[: len(scored)]
        tests.append(probabilities[len(scored) :])
    outcome = Outcome(held_out, np.mean(tests, axis=0))
    return write_records(job, outcome, output, time.monotonic() - started, settings=config)
