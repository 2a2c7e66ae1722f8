"""Long posts: how often calm prose is held, and whether an insult inside it is found and marked."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, zip_longest
from random import Random
from statistics import fmean
from typing import Any

from benchmarks.measures import INSULTS, held_out_rows
from olid_hf import Classifier, Prediction
from olid_hf.data.catalogue import CORPORA
from olid_hf.data.folds import text_hash
from olid_hf.data.rows import texts_of
from olid_hf.evaluation.answers import with_progress

FEWEST_WORDS, MOST_WORDS = 200, 2000
# English has many more kinds of prose than the other languages.
_ENGLISH_DOCUMENTS, _OTHER_DOCUMENTS = 80, 20
_SENTENCE_START = re.compile(r"(?<=[^\W\d_]{3}[.!?])\s+(?=[^\W\d_])")


def calm_documents(language: str, to_choose_by: bool = False) -> list[str]:
    """Held-out calm prose, from each corpus in turn. Half is to choose by, and half to report."""
    by_corpus = defaultdict(list)
    for row in held_out_rows(language, calm=True):
        # The hash's last digit is the fold.
        is_for_choosing = text_hash(row["text"]) // 10 % 2 == 0
        if (
            is_for_choosing == to_choose_by
            and FEWEST_WORDS <= len(row["text"].split()) <= MOST_WORDS
        ):
            by_corpus[row["corpus"]].append(row["text"])
    in_turn = [text for texts in zip_longest(*by_corpus.values()) for text in texts if text]
    return in_turn[: _ENGLISH_DOCUMENTS if language == "en" else _OTHER_DOCUMENTS]


def predict_each(classifier: Classifier, posts: list[str]) -> list[Prediction]:
    """With spans. A long post is read on one thread, so two are read at a time."""
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(classifier.predict, post, spans=True) for post in posts]
        return [job.result()[0] for job in with_progress(jobs)]


def measure_long_posts(model: str) -> dict[str, Any]:
    classifier, rng, by_language = Classifier(model, "standard"), Random(0), {}
    for language in classifier.languages:
        prose, news = calm_documents(language), texts_of(CORPORA[f"ntrex-{language}"].rows("test"))
        answers = [predict_each(classifier, posts) for posts in (prose, news)]
        # An insult is set only in posts that are allowed without it.
        hosts = [
            post
            for post, answer in zip(prose + news, answers[0] + answers[1], strict=True)
            if answer.action == "allow" and len(post.split()) >= FEWEST_WORDS
        ]
        insults = INSULTS[language] * (2 if language == "en" else 1)
        by_language[language] = {
            "prose": _actions(answers[0]),
            "ntrex": _actions(answers[1]),
            "insults": insult_trial(classifier, rng.sample(hosts, len(hosts)), insults, rng),
        }
    return {"by_language": by_language}


def _actions(answers: list[Prediction]) -> dict[str, int]:
    actions = [answer.action for answer in answers]
    held = len(actions) - actions.count("allow")
    return {"posts": len(actions), "held": held, "removed": actions.count("remove")}


def insult_trial(
    classifier: Classifier, hosts: list[str], insults: list[str], rng: Random
) -> dict[str, float]:
    """Each insult goes between two sentences of a host. It is found if it is held and marked."""
    posts, places = [], []
    for insult, host in zip(insults, cycle(hosts)):
        start = rng.choice([match.end() for match in _SENTENCE_START.finditer(host)] or [0])
        posts.append(f"{host[:start]}{insult} {host[start:]}")
        places.append(range(start, start + len(insult)))
    found = [
        answer.action != "allow"
        and any(start < place.stop and place.start < end for start, end in answer.spans or ())
        for answer, place in zip(predict_each(classifier, posts), places, strict=True)
    ]
    alone = fmean(answer.action != "allow" for answer in classifier.predict(insults))
    return {"posts": len(found), "found": sum(found), "held_alone": alone}
