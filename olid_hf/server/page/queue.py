"""An uploaded file's posts, scored a step at a time, then ranked and corrected."""

import time
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from threading import Lock
from typing import NamedTuple

from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.policy import ACTIONS, BLOCK, SELF_HARM, Policy, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.server.page.corrections import Correction, read_corrections
from olid_hf.server.page.marking import Part, cut, read_and_mark
from olid_hf.server.page.uploads import Upload

_SECONDS_PER_STEP = 0.5
_POSTS_PER_STEP = 2000
_CHARACTERS_PER_BATCH = 8000
_MAX_CACHED = 1000


class Ranking(NamedTuple):
    """A queue under one set of thresholds, before any correction.

    Attributes:
        verdicts: Each post's verdict by its index, most urgent first.
        parts: Gives a post's marked text by its index.
    """

    policy: Policy
    verdicts: dict[int, Verdict]
    parts: Callable[[int], list[Part]]


class Queue:
    """An upload's posts in order of urgency. The first `scored` of the file have a prediction."""

    def __init__(self, classifier: Classifier, upload: Upload) -> None:
        self.classifier, self.upload, self.posts = classifier, upload, upload.posts
        self.scored = 0
        self.indexes = {post.key: index for index, post in enumerate(self.posts)}
        self.in_file = read_corrections(upload, classifier)
        self._predictions = {post.digest: self._unread_prediction(post.text) for post in self.posts}
        self._ranking: Ranking | None = None
        self._scoring = Lock()

    def add_predictions(self, predictions: Mapping[str, Prediction]) -> None:
        """Keep predictions by their posts' digests, so that those posts are not scored again."""
        self._predictions |= {x: one for x, one in predictions.items() if x in self._predictions}

    def score_more(self) -> dict[str, Prediction]:
        """Work for a moment, and give the new predictions by their posts' digests."""
        new: dict[str, Prediction] = {}
        with self._scoring:
            end = time.monotonic() + _SECONDS_PER_STEP
            while self.scored < len(self.posts):
                texts, reached = self._next_batch(_POSTS_PER_STEP - len(new))
                batch = dict(zip(texts, self.classifier.predict(texts.values()), strict=True))
                new |= batch
                self.add_predictions(batch)
                self.scored = reached
                if len(new) >= _POSTS_PER_STEP or time.monotonic() > end:
                    break
        return new

    def prediction(self, index: int) -> Prediction:
        prediction = self._predictions[self.posts[index].digest]
        assert prediction
        return prediction

    def corrections(self, given: Mapping[str, Correction]) -> dict[int, Correction]:
        """The corrections by their posts' indexes, less the labels that this model lacks."""
        labels = [x for head in self.classifier.heads.exclusive[:1] for x in head.labels]
        return {
            self.indexes[key]: own if own.label in labels else Correction(is_removed=True)
            for key, own in given.items()
            if key in self.indexes and (own.label in labels or own.is_removed)
        }

    def verdicts(self, policy: Policy, corrections: Mapping[int, Correction]) -> dict[int, Verdict]:
        """Each post's verdict by its index, most urgent first. A correction decides its post."""
        corrected = {index: own.verdict(policy) for index, own in corrections.items()}
        return self.ranking(policy).verdicts | corrected

    def ranking(self, policy: Policy) -> Ranking:
        if (ranking := self._ranking) and ranking.policy == policy:
            return ranking
        predictions = list(map(self.prediction, range(len(self.posts))))
        verdicts = list(map(policy.decide, predictions))
        urgencies = list(map(_urgency, predictions, verdicts))
        order = sorted(range(len(verdicts)), key=urgencies.__getitem__, reverse=True)
        # Marks are cached, since they take a run of the model and each correction redraws the page.
        parts = partial(self._parts, self.classifier.with_policy(policy), verdicts)
        ranking = Ranking(policy, {i: verdicts[i] for i in order}, lru_cache(_MAX_CACHED)(parts))
        self._ranking = ranking
        return ranking

    def _unread_prediction(self, text: str | None) -> Prediction | None:
        """The prediction for a text that cannot go to the model, or None if it can."""
        if text is None:
            return self.classifier.unread("missing")
        return self.classifier.unread("too long") if len(text) > MAX_CHARACTERS else None

    def _next_batch(self, most: int) -> tuple[dict[str, str], int]:
        """Texts that lack a prediction, and how many posts will have one after them."""
        texts: dict[str, str] = {}
        index, characters = self.scored, 0
        while index < len(self.posts) and len(texts) < most and characters < _CHARACTERS_PER_BATCH:
            post = self.posts[index]
            if not self._predictions[post.digest]:
                texts[post.digest] = text = post.text or ""
                characters += len(text)
            index += 1
        return texts, index

    def _parts(self, classifier: Classifier, verdicts: list[Verdict], index: int) -> list[Part]:
        text, prediction = self.posts[index].text or "", self.prediction(index)
        verdict = verdicts[index]
        is_harmless = verdict.action == "allow" and prediction.subtask_a == "NOT"
        if (is_harmless and not is_at_risk(prediction, verdict)) or len(text) > MAX_CHARACTERS:
            return cut(text, [], [])
        return read_and_mark(classifier, text)[1]


def is_at_risk(prediction: Prediction, verdict: Verdict) -> bool:
    """Whether the writer may harm themselves."""
    return verdict.rule == SELF_HARM or prediction.categories.get(SELF_HARM, 0) >= 0.5


def _urgency(prediction: Prediction, verdict: Verdict) -> tuple[bool, int, bool, float]:
    is_blocked = (verdict.rule or "").startswith(BLOCK)
    action = ACTIONS.index(verdict.action)
    return is_at_risk(prediction, verdict), action, is_blocked, worst_score(prediction)


def worst_score(prediction: Prediction) -> float:
    return max([prediction.scores.get("OFF", 0), *prediction.categories.values()])
