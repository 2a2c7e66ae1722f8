"""Decides which words of a post to mark, and which passages a moderator should read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from olid_hf.inference.backend import Backend, Details
from olid_hf.inference.policy import ALLOW, SELF_HARM, Policy
from olid_hf.inference.prediction import DecisionRule, Prediction
from olid_hf.inference.screening import Screened
from olid_hf.inference.spans import (
    Span,
    character_span,
    merged,
    offending_words,
    strongest_words,
    trimmed,
)
from olid_hf.inference.word_list import listed_words


@dataclass(frozen=True)
class Marker:
    """Fills in the `spans` and `passages` of predictions.

    Attributes:
        floor: The lowest probability at which a token can count as offending.
        threshold: The probability from which a passage is OFF, if the caller gave one.
    """

    backend: Backend
    rule: DecisionRule
    policy: Policy | None
    floor: float
    threshold: float | None

    def mark(
        self, prediction: Prediction, post: Screened, details: Details | None, foreign: Span | None
    ) -> None:
        """`details` are those already found for a long post. `foreign` is an unread passage."""
        text = post.with_skipped
        spans = listed_words(text, [*post.blocked, *post.to_review])
        passages: list[Span] = []
        # A model with no level A cannot call a post harmless, so all of its posts are marked.
        if not prediction.skipped and (self._offends(prediction) or not prediction.subtask_a):
            details = details or self.backend.details(post.text)
            words, passages = self._offences(post.text, details, prediction.span)
            spans += words
        if not spans and (passages or (prediction.rule or "").startswith(ALLOW)):
            # Only the words that the policy allows can be to blame, or else all of the post.
            spans = listed_words(text, post.allowed) or [*passages]
        if prediction.rule == SELF_HARM or self._tells_of_self_harm(prediction):
            details = details or self.backend.details(post.text)
            places = [
                character_span(text, details, x)
                for x in self._runs(details, self._tells_of_self_harm)
            ]
            passages += places or [trimmed(text, (0, len(text)))]
        if foreign:
            passages.append(foreign)

        is_judged = prediction.skipped in (None, "blank") or prediction.action == "allow"
        prediction.spans = merged(spans) if spans or is_judged else None
        prediction.passages = merged(passages) if passages or is_judged else None

    def _offences(
        self, text: str, details: Details, deciding: Span | None
    ) -> tuple[list[Span], list[Span]]:
        """The offending words, and the passages that offend."""
        # The post is decided afresh, since its prediction may have taken OFF as given.
        [whole] = self._decide(details.logits[None])
        if not self._offends(whole):
            return [] if whole.subtask_a else offending_words(text, details, self.floor), []
        if runs := self._runs(details, self._offends):
            places = [character_span(text, details, run) for run in runs]
            return strongest_words(text, details, runs, self.floor), places
        # The network names only the deciding passage, so a strong word counts anywhere.
        words = offending_words(text, details, self.floor)
        words = words or strongest_words(text, details, [tuple(details.passage)], 0)
        return words, [deciding or trimmed(text, (0, len(text)))]

    def _runs(self, details: Details, test: Callable[[Prediction], bool]) -> list[Span]:
        """The runs of tokens whose local logits pass the test, if the network gives such logits."""
        logits = details.local_logits
        if logits is None:
            return []
        # Neighbouring tokens often share their logits, so each such stretch is tested once.
        starts = np.flatnonzero([True, *(logits[1:] != logits[:-1]).any(1)])
        passes = map(test, self._decide(logits[starts]))
        changes = np.flatnonzero(np.diff([False, *passes, False]))
        edges = np.append(starts, len(logits))[changes].tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def _decide(self, logits: np.ndarray) -> list[Prediction]:
        return self.rule.decide(logits, self.rule.first_level(None), self.threshold)

    def _offends(self, prediction: Prediction) -> bool:
        return prediction.subtask_a == "OFF" or (
            self.policy is not None and self.policy.by_offences(prediction).action != "allow"
        )

    def _tells_of_self_harm(self, prediction: Prediction) -> bool:
        return prediction.categories.get(SELF_HARM, 0) >= 0.5 or (
            self.policy is not None and self.policy.by_scores(prediction).rule == SELF_HARM
        )
