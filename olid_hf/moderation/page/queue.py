"""An upload's posts, scored a step at a time and then ranked under any thresholds."""

import time
from collections.abc import Mapping
from functools import lru_cache
from threading import Lock

from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import Policy, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.moderation.page.corrections import Correction, corrections_in
from olid_hf.moderation.page.marking import Part, parts
from olid_hf.moderation.page.upload import Upload
from olid_hf.moderation.page.urgency import urgency

_SECONDS_PER_STEP = 0.5
_POSTS_PER_STEP = 2000
_CHARACTERS_PER_BATCH = 8000
_MOST_MARKED = 1000


class Queue:
    """Its first `scored` posts have a prediction."""

    def __init__(self, classifier: Classifier, upload: Upload) -> None:
        self.classifier, self.upload, self.posts = classifier, upload, upload.posts
        self.scored = 0
        # Marking takes another reading by the model, and each label shows the page again.
        self.parts = lru_cache(_MOST_MARKED)(self._parts)
        self._predictions: dict[str, Prediction | None] = {
            post.digest: Prediction(skipped=post.unread) if post.unread else None
            for post in self.posts
        }
        self.indexes = {post.key: index for index, post in enumerate(self.posts)}
        self._in_file = corrections_in(upload, classifier.categories)
        self._ranking: tuple[Policy, dict[int, Verdict]] | None = None
        self._scoring = Lock()

    def take(self, predictions: Mapping[str, Prediction]) -> None:
        """Earlier results of `score_more`, so that those posts are not scored again."""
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
                self.take(batch)
                self.scored = reached
                if len(new) >= _POSTS_PER_STEP or time.monotonic() > end:
                    break
        return new

    def prediction(self, index: int) -> Prediction:
        prediction = self._predictions[self.posts[index].digest]
        assert prediction
        return prediction

    def corrections(self, given: Mapping[str, Correction | None]) -> dict[int, Correction]:
        """The file's own, as changed by those given, for posts and labels that are here now."""
        heads = self.classifier.heads.exclusive
        return {
            self.indexes[key]: correction
            for key, correction in {**self._in_file, **given}.items()
            if correction and key in self.indexes and heads and correction.label in heads[0].labels
        }

    def verdicts(self, policy: Policy, corrections: Mapping[int, Correction]) -> dict[int, Verdict]:
        """By each post's place in the file, most urgent first. A correction decides its post."""
        ranking = self._ranking
        if not ranking or ranking[0] != policy:
            ranking = self._ranking = policy, self._ranked(policy)
        return ranking[1] | {index: own.verdict(policy) for index, own in corrections.items()}

    def _ranked(self, policy: Policy) -> dict[int, Verdict]:
        predictions = list(map(self.prediction, range(len(self.posts))))
        verdicts = list(map(policy.decide, predictions))
        urgencies = list(map(urgency, predictions, verdicts))
        order = sorted(range(len(verdicts)), key=urgencies.__getitem__, reverse=True)
        return {index: verdicts[index] for index in order}

    def _next_batch(self, most: int) -> tuple[dict[str, str], int]:
        """Texts that lack a prediction, and how many posts will have one after them."""
        texts: dict[str, str] = {}
        index, characters = self.scored, 0
        while index < len(self.posts) and len(texts) < most and characters < _CHARACTERS_PER_BATCH:
            post = self.posts[index]
            if not self._predictions[post.digest]:
                texts[post.digest] = post.text
                characters += len(post.text)
            index += 1
        return texts, index

    def _parts(self, index: int, verdict: Verdict) -> list[Part]:
        return parts(self.classifier, self.posts[index].text, self.prediction(index), verdict)
