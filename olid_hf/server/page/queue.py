"""An uploaded file's posts, scored a step at a time, then ranked and corrected."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from olid_hf.errors import OlidError
from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.policy import ACTIONS, BLOCK, Policy, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.server.page.marking import Part, is_at_risk, marked_parts
from olid_hf.tables.reading import read_rows
from olid_hf.tables.source import BadRow
from olid_hf.tables.stream import NumberedRow, RowStream
from olid_hf.tables.values import as_text, nested_fields

MAX_BYTES = 100_000_000
MAX_ROWS = 100_000
TOO_LARGE = "Split the file, or label it with the command olid-hf predict."
# In all columns, once unpacked, since every row stays in memory.
_MOST_CHARACTERS = 250_000_000
_MOST_COLUMNS_OFFERED = 50


class ReadOptions(BaseModel):
    """How to read a file."""

    name: str = Field(max_length=255)
    text_column: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    skip_rows: int = 0
    no_header: bool = False
    skip_bad_rows: bool = False

    def open(self, path: Path) -> RowStream:
        return read_rows(path, **self.model_dump(exclude={"name"}))


class Post(NamedTuple):
    line: int
    fields: dict[str, Any]
    text: str
    digest: str  # of the text
    unread: str | None  # why the model will not get it

    @property
    def key(self) -> str:
        """What its label is kept under. Other ways of reading the file give the post the same."""
        return f"{self.line}:{self.digest}"


@dataclass
class Upload:
    name: str
    rows: RowStream
    text_column: str
    posts: list[Post]


def columns_to_offer(rows: RowStream) -> list[str]:
    fields = (pair for row in rows.sample for pair in nested_fields(row))
    texts = (name for name, value in fields if isinstance(value, str))
    return list(dict.fromkeys([*rows.columns, *texts]))[:_MOST_COLUMNS_OFFERED]


def read_posts(rows: RowStream, column: str) -> list[Post]:
    posts = []
    for row in rows:
        try:
            text = rows.text(row, column)
        except BadRow as error:
            rows.bad_rows.report(str(error))
            continue
        posts.append(_post(row, text))
        if len(posts) > MAX_ROWS or rows.size_read() > _MOST_CHARACTERS:
            limit = f"{MAX_ROWS:,} rows and {_MOST_CHARACTERS:,} characters"
            raise OlidError(f"The page takes at most {limit}. {TOO_LARGE}")
    return posts


def _post(row: NumberedRow, text: str | None) -> Post:
    if text is None:
        return Post(*row, "", digest="none", unread="missing")
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()
    return Post(*row, text, digest, "too long" if len(text) > MAX_CHARACTERS else None)


MODERATOR = "moderator"
LABEL = "label"
REVIEWED_PREFIX = "reviewed_"


class Correction(BaseModel, frozen=True):
    """A moderator's own labels for one post."""

    label: str
    categories: tuple[str, ...] = ()

    def verdict(self, policy: Policy) -> Verdict:
        """What the policy makes of a post if these labels are certain."""
        certain = Prediction(
            scores={self.label: 1.0}, categories=dict.fromkeys(self.categories, 1.0)
        )
        return Verdict(policy.decide(certain).action, MODERATOR)

    def cells(self, categories: Sequence[str]) -> dict[str, Any]:
        """Under the names that `fine-tune` looks for."""
        return {LABEL: self.label} | {name: int(name in self.categories) for name in categories}


def columns_from_page(upload: Upload) -> list[str]:
    """If the page wrote this file with a moderator's labels: their column, and all after it."""
    columns = upload.rows.columns
    labels = [
        i for i, name in enumerate(columns) if re.fullmatch(f"({REVIEWED_PREFIX})*{LABEL}", name)
    ]
    ours = columns[labels[-1] :] if labels else []
    rules = [name for name in ours if re.fullmatch("(predicted_)*rule", name)]
    is_ours = any(post.fields.get(rule) == MODERATOR for rule in rules for post in upload.posts)
    return ours if is_ours else []


def corrections_in(upload: Upload, categories: Sequence[str]) -> dict[str, Correction]:
    """The labels in a file that the page wrote, by each post's key."""
    if not (columns := columns_from_page(upload)):
        return {}
    prefix = columns[0].removesuffix(LABEL)
    return {
        post.key: Correction(
            label=label,
            categories=tuple(x for x in categories if post.fields.get(prefix + x) in (1, "1")),
        )
        for post in upload.posts
        if (label := as_text(post.fields.get(columns[0])).strip())
    }


_SECONDS_PER_STEP = 0.5
_POSTS_PER_STEP = 2000
_CHARACTERS_PER_BATCH = 8000
_MOST_CACHED = 1000


class Queue:
    """An upload's posts in order of urgency. The first `scored` of the file have a prediction."""

    def __init__(self, classifier: Classifier, upload: Upload) -> None:
        self.classifier, self.upload, self.posts = classifier, upload, upload.posts
        self.scored = 0
        # Marking takes another reading by the model, and each label shows the page again.
        self.parts = lru_cache(_MOST_CACHED)(self._parts)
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
        """Each post's verdict by its index, most urgent first. A correction decides its post."""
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
        return marked_parts(
            self.classifier, self.posts[index].text, self.prediction(index), verdict
        )


def urgency(prediction: Prediction, verdict: Verdict) -> tuple[bool, int, bool, float]:
    is_blocked = (verdict.rule or "").startswith(BLOCK)
    action = ACTIONS.index(verdict.action)
    return is_at_risk(prediction, verdict), action, is_blocked, worst_score(prediction)


def worst_score(prediction: Prediction) -> float:
    return max([prediction.scores.get("OFF", 0), *prediction.categories.values()])
