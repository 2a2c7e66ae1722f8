"""Whether removing the words that `explain` ranks first lowers the score more than chance does."""

from random import Random
from statistics import fmean
from typing import Any

from benchmarks.common import Records, tweets
from olid_hf import Classifier
from olid_hf.inference.prediction import Word
from olid_hf.publishing.markdown import blocks, table

MODELS = ("default",)
_POSTS = 200
_FEWEST_WORDS = 10
_REMOVED = (1, 2, 3)


def measure(model: str) -> dict[str, Any]:
    classifier, rng = Classifier(model), Random(0)
    texts = [text for text in tweets() if len(text.split()) >= _FEWEST_WORDS][: 4 * _POSTS]
    answers = zip(texts, classifier.predict(texts), strict=True)
    posts = [text for text, answer in answers if answer.subtask_a == "OFF"][:_POSTS]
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


def section(records: Records) -> str:
    record = records["default"]
    whole = record["whole"]["score"]
    rows = [
        [
            str(removal["words"]),
            *(f"{whole - removal[kind]['score']:.3f}" for kind in ("top", "random")),
            *(f"{removal[kind]['flagged']:.0%}" for kind in ("top", "random")),
        ]
        for removal in record["removals"]
    ]
    header = ["Words removed", "Fall in P(OFF), top words", "Random words"]
    return blocks(
        "## Reasons",
        f"Words are removed from {record['posts']:,} flagged OLID training tweets of at least "
        f"{record['fewest_words']} words, whose mean P(OFF) is {whole:.3f}. The top words are "
        "those that `explain` weighs most in the whole tweet. Half of a weight is the effect of "
        "removing that one word, so the later rows are the harder test.",
        table([*header, "Still flagged, top words", "Random words"], rows),
    )


def _without(post: str, words: list[Word]) -> str:
    for word in sorted(words, key=lambda word: -word.start):
        post = post[: word.start] + post[word.end :]
    return post
