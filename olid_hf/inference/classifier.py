"""Labels posts of any length with any of our checkpoints."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from olid_hf import DEFAULT_MODEL
from olid_hf.errors import OlidError
from olid_hf.heads import LANGUAGE, OFFENCES, Heads
from olid_hf.inference.backend import Backend, Details
from olid_hf.inference.checkpoint import locate, read_config
from olid_hf.inference.graph_checksums import StaleGraphError
from olid_hf.inference.languages import LanguageDetector
from olid_hf.inference.marking import Marker
from olid_hf.inference.passages import (
    find_words,
    read_long_post,
    read_spans,
    weigh_words,
    window_spans,
)
from olid_hf.inference.policy import Policy
from olid_hf.inference.prediction import DecisionRule, Prediction, Word, probabilities
from olid_hf.inference.screening import Screen
from olid_hf.inference.spans import Span, character_span, masked

MAX_CHARACTERS = 100_000
_POSTS_PER_BATCH = 2048
_CHARACTERS_PER_BATCH = 500_000


class _Reading(NamedTuple):
    """The network's outputs for a batch. The dictionaries hold only the long posts, by index."""

    logits: np.ndarray
    deciding_passages: dict[int, Span | None]
    details: dict[int, Details]


class Classifier:
    """A checkpoint's folder or Hub id, ready to label posts. Thread-safe, and it pickles.

    A checkpoint with `model.onnx` and `tokenizer.json`, such as the default, runs without torch.
    With a `policy`, or the path or name of one, each prediction has an `action` and a `rule`, and
    the model does not read what the policy allows or skips.

    Attributes:
        heads: All of the model's heads, as its checkpoint lists them.
        levels: The heads on which the model picks one label, such as "a", "b" and "c".
        categories: The keys of its predictions' `categories`.
        languages: The codes of the languages that it reads: English, unless it lists others.
        marks_words: Whether it was trained to find spans.
    """

    def __init__(
        self, model: str | Path = DEFAULT_MODEL, policy: Policy | str | Path | None = None
    ) -> None:
        if policy is not None and not isinstance(policy, Policy):
            policy = Policy.from_file(policy)
        folder = locate(str(model))
        self.folder, config = folder, read_config(folder)
        self._model = str(folder if Path(model).is_dir() else model)
        self._files = sorted((f.name, f.stat().st_mtime_ns) for f in folder.glob("model.*"))
        self.heads = Heads.of(config)
        self._rule = DecisionRule(self.heads)
        self.levels, self.categories = self._rule.levels, self._rule.categories
        self._span_threshold = config.get("span_threshold")
        self.marks_words = self._span_threshold is not None
        self.languages: tuple[str, ...] = tuple(config.get("languages") or ["en"])
        # A model that learned from a user's file alone may read any language.
        self._knows_its_languages = bool(config.get("languages")) or LANGUAGE in self.heads
        self._detector: LanguageDetector | None = None
        self._backend = _open_backend(folder, config)
        tokenizer = self._backend.rust_tokenizer
        self._normalizer = tokenizer.normalizer if tokenizer else None
        self._set_policy(policy)

    def with_policy(self, policy: Policy) -> "Classifier":
        """Another classifier on the same network, which is not loaded again."""
        other = Classifier.__new__(Classifier)
        vars(other).update(vars(self))
        other._set_policy(policy)
        return other

    def _set_policy(self, policy: Policy | None) -> None:
        self._policy = policy and policy.for_model(self.heads)
        self._screen = Screen(self._policy, self._normalizer)
        # Without a policy, a model that only answers OLID's questions labels every post it gets.
        moderates = self._policy or self.heads.independent_labels
        if moderates and self._knows_its_languages and not self._detector:
            detector = LanguageDetector(self.languages, self._normalizer)
            self._detector = detector if detector.knows_all else None

    @property
    def policy(self) -> Policy | None:
        """The policy that it applies, as `Policy.for_model` fits it to this model."""
        return self._policy

    @property
    def tells_languages(self) -> bool:
        """Whether it checks posts against `languages`, and fills `language` and `english`."""
        return self._detector is not None

    def predict(
        self,
        texts: Iterable[str],
        subtask: str | None = None,
        threshold: float | None = None,
        *,
        spans: bool = False,
        any_language: bool = False,
    ) -> list[Prediction]:
        """One `Prediction` for each post, in order; a bare string is one post.

        Args:
            texts: A list, an array, a pandas or dataset column, or any iterable of strings.
            subtask: Decide from this level down, taking the levels above it as given.
            threshold: Call a post OFF when its probability is at least this.
            spans: Fill each prediction's `spans` and `passages`.
            any_language: Label a post even in a language that the model does not read, as when
                measuring a model. A NOT then says nothing about such a post.
        """
        first = self._rule.first_level(subtask, threshold)
        if spans and not self.marks_words:
            raise OlidError(
                "This model was not trained to mark words. Use the default model, or `explain`."
            )
        predictions = []
        for batch in _batches(texts):
            predictions += self._predict_batch(batch, first, threshold, spans, any_language)
        return predictions

    def unread(self, reason: str) -> Prediction:
        """The prediction, with the policy's action, for a post that could not go to `predict`."""
        prediction = Prediction(skipped=reason)
        if self._policy:
            prediction.action, prediction.rule = self._policy.decide(prediction)
        return prediction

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
            return probabilities(self.heads, self.logits(variants))[:, column]

        # Each word costs a run of the model, and many words can make few tokens, as mentions do.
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
        return self.predict(text, threshold=threshold, spans=True)[0].spans or []

    def censor(self, text: str, mask: str = "*", threshold: float | None = None) -> str:
        """The post with `mask` in place of each character that `find_spans` finds, but spaces."""
        return masked(text, self.find_spans(text, threshold), mask)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """[posts, labels of all heads], as the network gives them. No policy applies."""
        return self._read(list(texts)).logits

    def _predict_batch(
        self,
        texts: list[str],
        first: str | None,
        threshold: float | None,
        with_spans: bool,
        any_language: bool,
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
        posts = list(map(self._screen, texts)) if policy or with_spans else []
        screened_texts = [post.text for post in posts] if policy else texts
        reading = self._read(screened_texts)
        predictions = self._decide(reading, first, threshold)
        languages = list(map(self._detector, screened_texts)) if self._detector else []
        for index, found in enumerate(languages):
            prediction = predictions[index]
            if found.unread and not any_language and self._found_nothing(prediction):
                prediction = predictions[index] = Prediction(skipped="language")
            prediction.language, prediction.unread_language = found.main, found.unread
            prediction.english = found.main in (None, "en") and not found.unread
        for index, reason in skipped.items():
            predictions[index] = Prediction(skipped=reason)

        if policy:
            # What a policy leaves out must not hide a threat or a disclosure, so it is read too.
            unscreened = [text for post in posts for text in post.unscreened_texts()]
            answers = self._decide(self._read(unscreened), first, threshold) if unscreened else []
            by_text = dict(zip(unscreened, answers, strict=True))
            for prediction, post in zip(predictions, posts, strict=True):
                prediction.listed = post.listed(by_text)
                prediction.action, prediction.rule = policy.decide(prediction)
        if with_spans:
            assert self._span_threshold is not None
            marker = Marker(self._backend, self._rule, policy, self._span_threshold, threshold)
            for index, (prediction, post) in enumerate(zip(predictions, posts, strict=True)):
                foreign = languages[index].passage if languages else None
                marker.mark(prediction, post, reading.details.get(index), foreign)
        return predictions

    def _decide(
        self, reading: _Reading, first: str | None, threshold: float | None
    ) -> list[Prediction]:
        predictions = self._rule.decide(reading.logits, first, threshold)
        for index, span in reading.deciding_passages.items():
            predictions[index].span = span
        return predictions

    def _found_nothing(self, prediction: Prediction) -> bool:
        """Whether neither the model nor the policy's thresholds found anything in the post."""
        # If the model has level A, that level alone says whether there is an offence.
        covered = OFFENCES if prediction.subtask_a else ()
        holding = (name for name, score in prediction.categories.items() if score >= 0.5)
        if prediction.subtask_a == "OFF" or any(name not in covered for name in holding):
            return False
        return not self._policy or self._policy.by_scores(prediction).action == "allow"

    def _read(self, texts: list[str]) -> _Reading:
        backend = self._backend
        logits, too_long = backend.logits(texts)
        passages: dict[int, Span | None] = {}
        details = {}
        for index in too_long:
            text = texts[index]
            if not backend.any_length:
                logits[index], passages[index] = read_long_post(backend, text, self.heads)
                continue
            details[index] = own = backend.details(text)
            logits[index] = own.logits
            if len(own.offsets) > backend.max_tokens:  # Otherwise most of it was markup.
                passages[index] = character_span(text, own, tuple(own.passage))
        return _Reading(logits, passages, details)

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
    """Check that the posts are strings, and yield them in batches of a bounded size."""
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
