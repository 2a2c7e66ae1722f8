"""Times systems in one process: `python -m benchmarks.timing MODEL POSTS ROUNDS SYSTEM...`."""

import json
import sys
from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks.measures import PROFANITY_CHECK, TOXIC_BERT, tweets
from olid_hf import Classifier

_MOST_SINGLE_POSTS = 200


def _load(system: str, model: str) -> Callable[[list[str]], Any]:
    if system == PROFANITY_CHECK:
        from profanity_check import predict_prob

        return predict_prob
    if system == "toxic-bert":
        from transformers import pipeline

        classify = pipeline("text-classification", TOXIC_BERT, top_k=None)
        return lambda posts: classify(sorted(posts, key=len), batch_size=16)
    classifier = Classifier(model)
    return classifier._backend.tokenize if system == "tokenizer" else classifier.predict


def _seconds(label: Callable[[list[str]], Any], posts: list[str]) -> float:
    start = perf_counter()
    label(posts)
    return perf_counter() - start


def main(model: str, count: str, rounds: str, *systems: str) -> None:
    posts = tweets()[: int(count)]
    singles = posts[: min(len(posts) // 5, _MOST_SINGLE_POSTS)]
    one: dict[str, list[float]] = {system: [] for system in systems}
    batch: dict[str, list[float]] = {system: [] for system in systems}
    # The systems take turns, so that a slow spell of the machine falls on all of them.
    for _ in range(int(rounds)):
        for system in systems:
            # Loaded anew, so that no cache has seen these posts.
            label = _load(system, model)
            label(["warm up"])
            one[system].append(median(_seconds(label, [post]) for post in singles))
            rest = posts[len(singles) :]
            batch[system].append(len(rest) / _seconds(label, rest))
    times = {s: {"one_post": median(one[s]), "rate": median(batch[s])} for s in systems}
    print(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
