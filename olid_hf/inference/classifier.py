"""Labels posts of any length with any of our checkpoints."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from olid_hf import DEFAULT_MODEL
from olid_hf.errors import OlidError
from olid_hf.heads import OFFENCES, Heads
from olid_hf.inference.backend import Backend
from olid_hf.inference.checkpoint import locate, read_config
from olid_hf.inference.graph_checksums import StaleGraphError
from olid_hf.inference.passages import (
    find_words,
    read_long_post,
    read_spans,
    weigh_words,
    window_spans,
)
from olid_hf.inference.policy import ALLOW, Policy
from olid_hf.inference.prediction import (
    DecisionRule,
    Prediction,
    Word,
    probabilities,
    settle_language,
)
from olid_hf.inference.screening import Screen
from olid_hf.inference.spans import Span, masked, merged, offending_words, strongest_of_passage
from olid_hf.inference.word_list import listed_words

MAX_CHARACTERS = 100_000
_POSTS_PER_BATCH = 2048
_CHARACTERS_PER_BATCH = 500_000


class Classifier:
    """A checkpoint's folder or Hub id, ready to label posts. Thread-safe, and it pickles.

    A checkpoint with `model.onnx` and `tokenizer.json`, such as the default, runs without torch.
    With a `policy`, or the path or name of one, each prediction has an `action` and a `rule`, and
    the model does not read what the policy allows or skips.
    """

    def __init__(
        self, model: str | Path = DEFAULT_MODEL, policy: Policy | str | Path | None = None
    ) -> None:
        if policy is not None and not isinstance(policy, Policy):
            policy = Policy.from_file(policy)
        folder = locate(str(model))
        config = read_config(folder)
        self._model = str(folder if Path(model).is_dir() else model)
        self._files = sorted((f.name, f.stat().st_mtime_ns) for f in folder.glob("model.*"))
        self._rule = DecisionRule(Heads.of(config))
        self._span_threshold = config.get("span_threshold")
        self._languages = tuple(config.get("languages") or ["en"])
        self._backend = _open_backend(folder, config)
        tokenizer = self._backend.rust_tokenizer
        self._normalizer = tokenizer.normalizer if tokenizer else None
        self._adopt(policy)

    def with_policy(self, policy: Policy) -> "Classifier":
        """Another classifier on the same network, which is not loaded again."""
        other = Classifier.__new__(Classifier)
        vars(other).update(vars(self))
        other._adopt(policy)
        return other

    def _adopt(self, policy: Policy | None) -> None:
        self._policy = policy and policy.for_model(self.heads, self.languages)
        self._screen = Screen(self._policy, self._normalizer)

    @property
    def policy(self) -> Policy | None:
        """The policy that it applies, as `Policy.for_model` fits it to this model."""
        return self._policy

    @property
    def levels(self) -> tuple[str, ...]:
        """The heads on which the model picks one label, such as "a", "b" and "c"."""
        return self._rule.levels

    @property
    def categories(self) -> tuple[str, ...]:
        """The keys of its predictions' `categories`."""
        return self._rule.categories

    @property
    def languages(self) -> tuple[str, ...]:
        """The codes of the languages that it reads: English, unless its checkpoint lists others."""
        return self._languages

    @property
    def heads(self) -> Heads:
        """All that the model answers, as its checkpoint lists it."""
        return self._rule.heads

    def predict(
        self,
        texts: Iterable[str],
        subtask: str | None = None,
        threshold: float | None = None,
        *,
        any_language: bool = False,
    ) -> list[Prediction]:
        """One `Prediction` for each post, in order; a bare string is one post.

        Args:
            texts: A list, an array, a pandas or dataset column, or any iterable of strings.
            subtask: Decide from this level down, taking the levels above it as given.
            threshold: Call a post OFF when its probability is at least this.
            any_language: Label a post even if it does not seem to be English, as when measuring
                a model. A NOT then says nothing about such a post.
        """
        first = self._rule.first_level(subtask, threshold)
        predictions = []
        for batch in _batches(texts):
            predictions += self._predict_batch(batch, first, threshold, any_language)
        return predictions

    def explain(self, text: str, subtask: str | None = None) -> list[Word]:
        """The post's words in order, weighted towards OFF, or on level b or c towards its label."""
        level = self._rule.first_level(subtask)
        _check_one_post(text, "explain")
        text = self._screen(text).text
        word_count = len(find_words(text))
        if not word_count:
            return []
        label = "OFF" if level == "a" else level and self.predict(text, level)[0].label(level)
        column = self.heads.labels.index(label) if label else 0

        def probability(variants: list[str]) -> np.ndarray:
            return probabilities(self.heads, self._logits(variants)[0])[:, column]

        # Many words can make few tokens, as a run of mentions does, and each costs a reading.
        if word_count <= self._backend.max_tokens and not self._backend.logits([text])[1]:
            return weigh_words(text, [(0, len(text))], probability)
        passages, _ = read_spans(self._backend, text, window_spans(text))
        return weigh_words(text, passages, probability)

    def find_spans(self, text: str, threshold: float | None = None) -> list[Span]:
        """The start and end of each run of offending characters.

        A post has at least one if it is OFF, at `threshold` if that is given, or if the policy
        acts on it for an offence or a listed word. Any other post has none.
        """
        _check_one_post(text, "find_spans")
        first = self._rule.first_level(None, threshold)
        if self._span_threshold is None:
            raise OlidError(
                "This model was not trained to mark words. Use the default model, or `explain`."
            )
        policy, post = self._policy, self._screen(text)
        spans = listed_words(text, [*post.blocked, *post.to_review])
        details = self._backend.details(post.text)
        [prediction] = self._rule.decide(details.logits[None], first, threshold)
        is_flagged = prediction.subtask_a == "OFF" or (
            policy is not None and policy.by_offences(prediction).action != "allow"
        )
        if is_flagged or prediction.subtask_a is None:
            spans += offending_words(post.text, details, self._span_threshold)
        if is_flagged and not spans:
            spans = strongest_of_passage(post.text, details) or listed_words(text, post.allowed)
        if post.allowed and not spans and (self.predict(text)[0].rule or "").startswith(ALLOW):
            spans = listed_words(text, post.allowed)
        return merged(spans)

    def censor(self, text: str, mask: str = "*", threshold: float | None = None) -> str:
        """The post with `mask` in place of each character that `find_spans` finds, but spaces."""
        return masked(text, self.find_spans(text, threshold), mask)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """[posts, labels of all heads], as the network gives them. No policy applies."""
        return self._logits(list(texts))[0]

    def _predict_batch(
        self, texts: list[str], first: str | None, threshold: float | None, any_language: bool
    ) -> list[Prediction]:
        skipped = {
            index: "blank" if not text or text.isspace() else "too long"
            for index, text in enumerate(texts)
            if not 0 < len(text) <= MAX_CHARACTERS or text.isspace()
        }
        if "too long" in skipped.values():
            message = f"Posts of over {MAX_CHARACTERS:,} characters get no label; see `skipped`."
            warnings.warn(message, stacklevel=3)
        for index in skipped:
            texts[index] = ""

        policy = self._policy
        posts = list(map(self._screen, texts)) if policy else []
        predictions = self._read([x.text for x in posts] if policy else texts, first, threshold)
        if not any_language and self._languages == ("en",):
            for index, prediction in enumerate(predictions):
                if prediction.english is False and not self._has_finding(prediction):
                    predictions[index] = Prediction(skipped="language", english=False)
        for index, reason in skipped.items():
            predictions[index] = Prediction(skipped=reason)
        if not policy:
            return predictions

        # An allowed word must not hide a threat or a disclosure, so such a post is read twice.
        unmasked = [post.with_allowed for post in posts if post.allowed]
        second_readings = iter(self._read(unmasked, first, threshold) if unmasked else ())
        for prediction, post in zip(predictions, posts, strict=True):
            prediction.listed = listed = post.listed()
            if listed and post.allowed:
                listed.with_allowed = next(second_readings)
            prediction.action, prediction.rule = policy.decide(prediction)
        return predictions

    def _read(
        self, texts: list[str], first: str | None, threshold: float | None
    ) -> list[Prediction]:
        logits, spans = self._logits(texts)
        settle_language(self.heads, logits, texts, self._normalizer)
        predictions = self._rule.decide(logits, first, threshold)
        for index, span in spans.items():
            predictions[index].span = span
        return predictions

    def _has_finding(self, prediction: Prediction) -> bool:
        """Whether a post's answer is worth keeping even though it is not English."""
        # Level A, where there is one, speaks for the offences.
        covered = OFFENCES if prediction.subtask_a else ()
        holding = (name for name, score in prediction.categories.items() if score >= 0.5)
        if prediction.subtask_a == "OFF" or any(name not in covered for name in holding):
            return True
        if not self._policy:
            return False
        action, rule = self._policy.by_scores(prediction)
        return action != "allow" and rule != "language"

    def _logits(self, texts: list[str]) -> tuple[np.ndarray, dict[int, Any]]:
        """Every text's logits, and the deciding passage of those that were read in windows."""
        logits, unread = self._backend.logits(texts)
        spans = {}
        for index in unread:
            logits[index], spans[index] = read_long_post(self._backend, texts[index], self.heads)
        return logits, spans

    def __getstate__(self) -> dict[str, Any]:
        # `Dataset.map` caches by the pickle, so it must change when the weights do.
        return {"model": self._model, "files": self._files, "policy": self._policy}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Classifier.__init__(self, state["model"], state.get("policy"))

    def __repr__(self) -> str:
        policy = f", policy={self._policy!r}" if self._policy else ""
        return f"Classifier({self._model!r}{policy})"


def _open_backend(folder: Path, config: dict[str, Any]) -> Backend:
    if (folder / "model.onnx").is_file() and (folder / "tokenizer.json").is_file():
        from olid_hf.inference.onnx_backend import OnnxBackend

        try:
            return OnnxBackend(folder, config)
        except StaleGraphError as error:
            if not find_spec("torch"):
                raise
            warnings.warn(f"{error} Until then, torch runs the weights.", stacklevel=3)
    elif not find_spec("torch"):
        raise OlidError(
            f"{folder} has no model.onnx with a tokenizer.json, so it needs torch. Use the full "
            "install, or run `olid-hf export` on it there."
        )
    from olid_hf.inference.torch_backend import TorchBackend

    return TorchBackend(folder, config)


def _check_one_post(text: str, method: str) -> None:
    if not isinstance(text, str):
        raise OlidError(f"{method} takes one post as a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise OlidError(f"The post has over {MAX_CHARACTERS:,} characters. Give it in parts.")


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    """Checked posts, a bounded number of posts and of characters at a time."""
    if isinstance(texts, str):
        texts = [texts]
    # A table or a dict would iterate over its column names.
    if (
        isinstance(texts, Mapping | bytes)
        or not isinstance(texts, Iterable)
        or getattr(texts, "ndim", 1) != 1
    ):
        raise OlidError(f"predict takes a list or one column of posts, not {type(texts).__name__}.")

    batch: list[str] = []
    characters = 0
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise OlidError(
                f"Item {index} is {text!r:.60}, which is not text. "
                'Give a missing post as "", for example with pandas\' fillna("").'
            )
        batch.append(text)
        characters += len(text)
        if len(batch) == _POSTS_PER_BATCH or characters >= _CHARACTERS_PER_BATCH:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
