"""How right the built-in models are: beside toxic-bert, by language, in reasons, and adapted."""

import tempfile
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks import measures
from benchmarks.measures import TOXIC_BERT, held_out_rows, tweets
from olid_hf import Classifier
from olid_hf.data.catalogue import CORPORA, read_olid
from olid_hf.data.rows import Row, class_ids, texts_of
from olid_hf.evaluation.scores import macro_f1, paired_difference, score_label
from olid_hf.heads import LABELS, OFFENCES, OLID
from olid_hf.inference.prediction import Word
from olid_hf.training.calibration import cross_fitted_decisions
from olid_hf.training.fine_tuning import FineTuning, suited_to
from olid_hf.training.job import make_job
from olid_hf.training.recipes import FINE_TUNE
from olid_hf.training.run import Run
from olid_hf.training.trainer import quieten_libraries

# toxic-bert's answers take twenty minutes to compute.
_CACHE = Path(__file__).parents[1] / "runs" / "teacher-outputs"
_MOST_OF_EACH_SIDE = 200
_PADDED_POSTS = 100

# No model learned from these. Italian has no second source, so its held-out posts stand in.
REPORT_ONLY = {"es": "jigsaw-es", "pt": "offcombr", "fr": "hateday-fr", "de": "germeval-2021"}

_EXPLAINED_POSTS = 200
_FEWEST_WORDS = 10
_REMOVED = (1, 2, 3)


# What each rule calls offensive, as a column of OLID and its label.
RULES = {
    "Only attacks on a person": ("subtask_c", "IND"),
    "Only attacks on a group": ("subtask_c", "GRP"),
    "OLID's own": ("subtask_a", "OFF"),
}


def measure_accuracy(model: str) -> dict[str, Any]:
    """In English, on posts that no model of ours learned from."""
    classifier = Classifier(model)
    spans = measures.span_f1(classifier, CORPORA["toxic-spans-test"].rows("test"))
    return {
        "ours": _scores(measures.scorer_of(classifier)) | {"spans": spans},
        "positives": {
            label: int((measures.truth(_category_rows(label), label) > 0.5).sum())
            for label in OFFENCES
        },
    }


def measure_categories(model: str) -> dict[str, Any]:
    """On all the rated English held-out posts. A training record's figures mix in written ones."""
    rows = held_out_rows()
    scores = measures.scorer_of(Classifier(model))(texts_of(rows))
    return {"per_label": {x: score_label(measures.truth(rows, x), scores[x]) for x in OFFENCES}}


def score_toxic_bert() -> dict[str, Any]:
    from olid_hf.training.built_in.teachers import OutsideTeacher

    peer = OutsideTeacher(TOXIC_BERT)
    return _scores(lambda texts: peer.label(texts, _CACHE, None))


def measure_other_languages(model: str) -> dict[str, Any]:
    classifier, by_language = Classifier(model, "standard"), {}
    for language in (code for code in classifier.languages if code != "en"):
        name = REPORT_ONLY.get(language)
        rows = CORPORA[name].rows("test") if name else held_out_rows(language)
        cases = measures.moderated_cases(language, "report")
        by_language[language] = {
            "corpus": name,
            "posts": len(rows),
            "roc_auc": measures.roc_auc(measures.scorer_of(classifier), rows, "OFF"),
            "cases": len(cases),
            "cases_right": measures.share_moderated_right(classifier, cases),
        }
    return {"by_language": by_language}


def _scores(scorer: measures.Scorer) -> dict[str, Any]:
    def rows(name: str) -> list[Row]:
        return CORPORA[name].rows("test")

    olid = rows("olid")
    flagged = scorer(texts_of(olid))["OFF"] >= 0.5
    offensive = [row for row in measures.held_out_rows() if row.get("subtask_a") == "OFF"]
    return {
        "surge": measures.roc_auc(scorer, rows("surge"), "OFF"),
        "ruddit": measures.roc_auc(scorer, rows("ruddit"), "OFF"),
        "gab": measures.roc_auc(scorer, rows("gab"), "identity_attack"),
        **{x: measures.roc_auc(scorer, _category_rows(x), x) for x in OFFENCES},
        "olid": macro_f1(measures.truth(olid, "OFF").astype(int), flagged.astype(int), 2),
        **measures.group_sentences_flagged(scorer, "report"),
        **{name: measures.share_right(scorer, name) for name in ("reported", "unseen", "forum")},
        "padded": measures.kept_among_friendly(scorer, texts_of(offensive[:_PADDED_POSTS])),
    }


def _category_rows(label: str) -> list[Row]:
    # toxic-bert was trained on the Jigsaw samples' posts.
    rows = [row for row in measures.held_out_rows() if not row["corpus"].startswith("jigsaw")]
    true = measures.truth(rows, label)
    sides = (np.flatnonzero(side)[:_MOST_OF_EACH_SIDE] for side in (true > 0.5, true < 0.5))
    return [rows[index] for side in sides for index in side]


def measure_faithfulness(model: str) -> dict[str, Any]:
    """Whether removing the words that `explain` ranks first lowers the score more than chance."""
    classifier, rng = Classifier(model), Random(0)
    texts = [text for text in tweets() if len(text.split()) >= _FEWEST_WORDS][
        : 4 * _EXPLAINED_POSTS
    ]
    answers = zip(texts, classifier.predict(texts), strict=True)
    posts = [text for text, answer in answers if answer.subtask_a == "OFF"][:_EXPLAINED_POSTS]
    rankings = [sorted(classifier.explain(post), key=lambda word: -word.weight) for post in posts]

    def outcome(removed: list[list[Word]]) -> dict[str, float]:
        predictions = classifier.predict(map(_without, posts, removed), any_language=True)
        return {
            "score": fmean(prediction.scores["OFF"] for prediction in predictions),
            "flagged": fmean(prediction.subtask_a == "OFF" for prediction in predictions),
        }

    removals = [
        {
            "words": count,
            "top": outcome([words[:count] for words in rankings]),
            "random": outcome([rng.sample(words, count) for words in rankings]),
        }
        for count in _REMOVED
    ]
    return {
        "posts": len(posts),
        "fewest_words": _FEWEST_WORDS,
        "whole": outcome([[]] * len(posts)),
        "removals": removals,
    }


def _without(post: str, words: list[Word]) -> str:
    for word in sorted(words, key=lambda word: -word.start):
        post = post[: word.start] + post[word.end :]
    return post


def measure_fine_tuning(model: str) -> dict[str, Any]:
    """Whether `olid-hf train fine-tune` helps someone whose rules differ from OLID's."""
    quieten_libraries()
    rows = read_olid("test")
    rules = {name: _fine_tuning_trial(model, _relabel(rows, *rule)) for name, rule in RULES.items()}
    return {"rows": len(rows), "rules": rules}


def _relabel(rows: list[Row], column: str, label: str) -> list[Row]:
    blank = {"subtask_b": None, "subtask_c": None}
    return [row | blank | {"subtask_a": "OFF" if row[column] == label else "NOT"} for row in rows]


def _fine_tuning_trial(model: str, rows: list[Row]) -> dict[str, Any]:
    job = make_job(suited_to(FINE_TUNE, model), "a", ("posts", rows))
    with tempfile.TemporaryDirectory() as folder:
        record = Run(FineTuning(job), Path(folder)).finish()["a"].held_out
    tuned = np.array(list(record.predictions), dtype=int)
    true = class_ids(rows, OLID.named("a"))
    predictions = Classifier(model).predict(texts_of(rows), any_language=True)
    shipped = np.array([[one.scores[label] for label in LABELS["a"]] for one in predictions])
    moved = cross_fitted_decisions(shipped, true, job.corpus.folds)
    return {
        "as_shipped": macro_f1(true, shipped.argmax(1), 2),
        "new_threshold": macro_f1(true, moved, 2),
        "fine_tuned": record.macro_f1,
        "gain_interval": paired_difference(true, tuned, moved, LABELS["a"]).interval,
    }
