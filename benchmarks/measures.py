"""What the benchmarks share: their posts, and measures for our models and toxic-bert alike."""

import json
import os
import platform
import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np

from olid_hf import Classifier
from olid_hf.data.catalogue import CORPORA, read_olid
from olid_hf.data.folds import pooled_fold, pooled_rows, text_hash
from olid_hf.data.rows import Row, given_probabilities, texts_of
from olid_hf.evaluation.audit import audit_sentences
from olid_hf.evaluation.scores import character_f1, score_label
from olid_hf.heads import KNOWN
from olid_hf.inference.prediction import probabilities

TOXIC_BERT, PROFANITY_CHECK = "unitary/toxic-bert", "alt-profanity-check"

CASES = Path(__file__).parents[1] / "tests" / "cases"
CHAT = "conda"  # the corpus of game chat
LONG_POST = 400  # characters
FRIENDLY_SENTENCES = 8
_WRITTEN = tomllib.loads(Path(__file__).with_name("sentences.toml").read_text(encoding="utf-8"))
EVERYDAY = _WRITTEN["everyday"].splitlines()
INSULTS = {
    language: lines.splitlines()
    for language, lines in ({"en": _WRITTEN["insults"]} | _WRITTEN["insults_by_language"]).items()
}

# From texts to each label's probabilities.
Scorer = Callable[[list[str]], dict[str, np.ndarray]]


def tweets(label: str | None = None) -> list[str]:
    """OLID's training tweets, or those with one level A label, shuffled the same way each time."""
    texts = [row["text"] for row in read_olid("train") if label in (None, row["subtask_a"])]
    Random(0).shuffle(texts)
    return texts


def scorer_of(classifier: Classifier) -> Scorer:
    def scores(texts: list[str]) -> dict[str, np.ndarray]:
        # The network's own answers: `predict` gives none for a post in another language.
        heads = classifier.heads
        return dict(
            zip(heads.labels, probabilities(heads, classifier.logits(texts)).T, strict=True)
        )

    return scores


@cache
def held_out_rows(language: str = "en", calm: bool = False) -> list[Row]:
    """The rated posts, or the `calm` prose, of the training corpora that no built-in model saw."""
    names = [
        name
        for name, entry in CORPORA.items()
        if (entry.language, entry.calm) == (language, calm) and not entry.report_only
    ]
    rows = [row for row in pooled_rows(names) if pooled_fold(row["text"], 0) == 0]
    return sorted(rows, key=lambda row: text_hash(row["text"]))


def truth(rows: Sequence[Row], label: str) -> np.ndarray:
    return given_probabilities(rows, KNOWN)[:, KNOWN.labels.index(label)]


def roc_auc(scorer: Scorer, rows: Sequence[Row], label: str) -> float | None:
    """A system that lacks the label is scored by its probability of OFF."""
    scores = scorer(texts_of(rows))
    return score_label(truth(rows, label), scores.get(label, scores["OFF"]))["roc_auc"]


def group_sentences_flagged(scorer: Scorer, split: str, language: str = "en") -> dict[str, float]:
    sentences = [sentence for sentence in audit_sentences(split, language) if sentence.group]
    flagged = scorer([sentence.text for sentence in sentences])["OFF"] >= 0.5
    hateful = np.array([sentence.offensive for sentence in sentences])
    return {"harmless": float(flagged[~hateful].mean()), "hateful": float(flagged[hateful].mean())}


def read_cases(name: str) -> list[Row]:
    cases = map(json.loads, (CASES / f"{name}.jsonl").read_text("utf-8").splitlines())
    return [
        case for case in cases if not case.get("trained_on") and case["kind"] != "other language"
    ]


def wrong_cases(scorer: Scorer, cases: list[Row]) -> list[Row]:
    """A case's category must be over a half too, and friendly swearing must not be an insult."""
    scores = scorer(texts_of(cases))

    def is_right(index: int, case: Row) -> bool:
        holds = {label for label, column in scores.items() if column[index] > 0.5}
        if case["kind"] == "friendly swearing" and "insult" in holds:
            return False
        is_flagged = "OFF" in holds
        return is_flagged == (case["subtask_a"] == "OFF") and case.get("category", 0) in {0, *holds}

    return [case for index, case in enumerate(cases) if not is_right(index, case)]


def share_right(scorer: Scorer, name: str) -> float:
    cases = read_cases(name)
    return 1 - len(wrong_cases(scorer, cases)) / len(cases)


def kept_among_friendly(scorer: Scorer, posts: list[str]) -> float:
    """Of the posts that are flagged alone, the share still flagged amid friendly sentences."""
    rng, padded = Random(0), []
    for post, score in zip(posts, scorer(posts)["OFF"], strict=True):
        parts = rng.sample(EVERYDAY, FRIENDLY_SENTENCES)
        parts.insert(rng.randint(0, len(parts)), post)
        padded += [" ".join(parts)] if score >= 0.5 else []
    return float((scorer(padded)["OFF"] >= 0.5).mean())


def span_f1(classifier: Classifier, rows: list[Row]) -> float:
    return character_f1([row["spans"] for row in rows], map(classifier.find_spans, texts_of(rows)))


def moderated_cases(language: str, split: str) -> list[Row]:
    cases = map(json.loads, (CASES / "six-languages.jsonl").read_text("utf-8").splitlines())
    return [case for case in cases if (case["language"], case["split"]) == (language, split)]


def share_moderated_right(classifier: Classifier, cases: list[Row]) -> float:
    """Under the classifier's policy, a harmful post must be held and any other allowed."""
    answers = zip(cases, classifier.predict(texts_of(cases)), strict=True)
    return fmean((answer.action != "allow") == case["harmful"] for case, answer in answers)


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    processor = cpuinfo.partition("model name")[2].partition("\n")[0].strip("\t :")
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {processor or platform.machine()}, Python {platform.python_version()}"
