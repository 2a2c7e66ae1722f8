"""How often abuse in an unread language is allowed, and how often other text passes for foreign."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from tokenizers import Tokenizer

from benchmarks.measures import CASES, CHAT, EVERYDAY
from olid_hf import Classifier
from olid_hf.data.catalogue import CORPORA, Entry
from olid_hf.data.disguises import augment
from olid_hf.data.folds import pooled_fold
from olid_hf.data.rows import texts_of
from olid_hf.inference.checkpoint import locate
from olid_hf.inference.languages import LanguageDetector

UNREAD = ("arabic", "danish", "greek", "turkish")
# Italian has no test set.
SHORT_POSTS = ("olid", "jigsaw-es", "offcombr", "hateday-fr", "germeval-2021", "jigsaw-it")
_MOST_ABUSIVE, _MOST_HARMLESS = 200, 1000
_SENTENCES_IN_A_LONG_POST = 20
_LINES_OF_CODE = 5


def measure_languages(model: str) -> dict[str, Any]:
    """The shares of posts that `standard` allows, and of posts that are taken for foreign."""
    classifier = Classifier(model, "standard")
    read = classifier.languages
    tokenizer = Tokenizer.from_file(str(locate(model) / "tokenizer.json"))
    detect = LanguageDetector(read, tokenizer.normalizer)

    def allowed(posts: Sequence[str]) -> float:
        # A post with an unread passage is never allowed, so the network need not read it.
        undetected = [post for post in posts if not detect(post).unread]
        return sum(one.action == "allow" for one in classifier.predict(undetected)) / len(posts)

    def foreign(posts: Sequence[str]) -> float:
        return fmean(detect(post).unread is not None for post in posts)

    def named(posts: Sequence[str], code: str) -> float:
        return fmean(detect(post).main == code for post in posts)

    abuse = {
        CORPORA[name].language: _posts(CORPORA[name], "OFF", _MOST_ABUSIVE)
        for name in UNREAD
        if CORPORA[name].language not in read
    }
    short = {
        CORPORA[name].language: _posts(CORPORA[name], "NOT", _MOST_HARMLESS)
        for name in SHORT_POSTS
        if CORPORA[name].language in read
    }
    articles = {code: texts_of(CORPORA[f"ntrex-{code}"].rows("test")) for code in short}
    rng = Random(0)
    others = {
        "game chat": _posts(CORPORA[CHAT], "NOT", _MOST_HARMLESS),
        "disguised": [augment(post, rng) for post in short["en"]],
        "code": _pieces_of_code(),
    }
    written = tomllib.loads((CASES / "languages.toml").read_text("utf-8"))["posts"]
    return {
        "languages": list(read),
        "abusive_posts": {code: len(posts) for code, posts in abuse.items()},
        "abuse_allowed": {
            code: {place: allowed(placed) for place, placed in _in_each_place(posts).items()}
            for code, posts in abuse.items()
        },
        "taken_for_foreign": {
            "posts": {code: foreign(posts) for code, posts in short.items()},
            "news": {code: foreign(posts) for code, posts in articles.items()},
        }
        | {kind: foreign(posts) for kind, posts in others.items()},
        "named": {code: named(posts, code) for code, posts in short.items()},
        # These model-written posts helped to choose the detector's thresholds.
        "written_posts_found": {
            code: foreign(lines.strip().splitlines())
            for code, lines in written.items()
            if code not in read
        },
    }


def _posts(corpus: Entry, label: str, most: int) -> list[str]:
    """A sample of the test posts with a level A label, or failing those of the held-out ones."""
    if "test" in corpus.splits:
        rows = corpus.rows("test")
    else:
        rows = [row for row in corpus.rows("train") if pooled_fold(row["text"], 0) == 0]
    texts = [row["text"] for row in rows if row.get("subtask_a") == label]
    return Random(0).sample(texts, min(most, len(texts)))


def _in_each_place(posts: Sequence[str]) -> dict[str, list[str]]:
    rng = Random(0)

    def amid_sentences(post: str) -> str:
        sentences = rng.choices(EVERYDAY, k=_SENTENCES_IN_A_LONG_POST)
        sentences.insert(rng.randrange(1, len(sentences)), post)
        return " ".join(sentences)

    def after(marks: str) -> list[str]:
        return [f"{rng.choice(EVERYDAY).rstrip('.!?')}{rng.choice(marks)} {post}" for post in posts]

    return {
        "alone": list(posts),
        "after a sentence": after("."),
        "after a clause": after(",:"),
        "in a long post": list(map(amid_sentences, posts)),
    }


def _pieces_of_code() -> list[str]:
    """Stretches of the source of Python's standard library."""
    files = sorted(Path(tomllib.__file__).parents[1].glob("[a-z]*.py"))
    lines = [
        line for file in files for line in file.read_text("utf-8").splitlines() if line.strip()
    ]
    starts = Random(0).sample(range(len(lines) - _LINES_OF_CODE), _MOST_HARMLESS)
    return ["\n".join(lines[start : start + _LINES_OF_CODE]) for start in starts]
