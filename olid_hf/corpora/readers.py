"""One short reader for each corpus: from its files to rows, with its labels said in ours."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from statistics import fmean

from olid_hf.corpora.entry import Row
from olid_hf.heads import CATEGORIES

_SPAN_TYPES = {
    "insult": "Insult",
    "profanity": "Profane/Obscene",
    "threat": "Threat",
    "identity_attack": "Identity based Attack",
}
_IDENTITY_ABUSE = ("ableism", "homophobic", "racist", "sexist", "transphobic")


def toxic_spans(comments: Path, annotations: Path, spans: Path, test: Path) -> Iterator[Row]:
    marks, raters = defaultdict(list), defaultdict(list)
    for span in _table(spans):
        marks[span["annotation"]].append(span)
    for row in _table(annotations):
        raters[row["comment_id"]].append(marks[row["annotation"]])
    tested = {row["text"] for row in _table(test)}
    for comment in _table(comments):
        text, ratings = comment["comment_text"], raters[comment["comment_id"]]
        if text in tested:
            continue
        marking = [rating for rating in ratings if rating]
        # Every post was first rated toxic, which counts as one more rater's view.
        offensive = (len(marking) + 1) / (len(ratings) + 1)
        types = {
            label: fmean(any(span["type"] == name for span in rating) for rating in marking)
            for label, name in _SPAN_TYPES.items()
            if len(marking) > 1
        }
        # Raters gave a span one type, so one that they did not choose may still apply.
        agreed = {label: 1.0 for label, share in types.items() if share > 0.5}
        agreed |= {x: 0.0 for x in ("threat", "identity_attack") if types.get(x) == 0}
        shares = [0.0] * len(text)
        for rating in marking:
            for place in {i for s in rating for i in range(int(s["start"]), int(s["end"]))}:
                if place < len(text):
                    shares[place] += 1 / len(ratings)
        yield _post(text, offensive, **agreed) | {"spans": _runs(shares)}


def toxic_spans_test(path: Path) -> Iterator[Row]:
    for row in _table(path):
        marked = set(json.loads(row["spans"]))
        yield {"text": row["text"], "spans": _runs(i in marked for i in range(len(row["text"])))}


def wikipedia(*paths: Path) -> Iterator[Row]:
    return (_post(row["text"], float(row["label"])) for row in _table(*paths))


def jigsaw(path: Path) -> Iterator[Row]:
    for row in _table(path, columns=["text", "label"]):
        yield _post(row["text"], float(row["label"]))


def conda(*paths: Path) -> Iterator[Row]:
    for row in _table(*paths):
        text = " ".join(row["utterance"].replace("[SEPA]", " ").split())
        toxic = re.findall(r"(\S+) \(T\)", row["slotTokens"])
        found = [m for word in toxic for m in re.finditer(rf"\b{re.escape(word)}\b", text)]
        spans = sorted({(*match.span(), 1.0) for match in found})
        if row["intentClass"] == "E":
            yield _post(text, 1.0) | ({"spans": spans} if spans else {})
        else:
            # Implicit toxicity is mostly gloating, and "other" may still swear: neither is sure.
            yield _post(text, None if toxic or row["intentClass"] == "I" else 0.0)


def convabuse(path: Path) -> Iterator[Row]:
    ratings = defaultdict(list)
    for row in _table(path):
        ratings[row["user"]].append(row)
    for text, rows in ratings.items():

        def share(*columns: str, rows: list[dict[str, str]] = rows) -> float:
            return fmean(any(row[column] == "1" for column in columns) for row in rows)

        yield _post(
            text,
            share("is_abuse.-1", "is_abuse.-2", "is_abuse.-3"),
            sexual=share("type.sex_harassment"),
            identity_attack=share(*(f"type.{kind}" for kind in _IDENTITY_ABUSE)),
        )


def hate_or_not(*paths: Path) -> Iterator[Row]:
    return (_hate(row["text"], row["label"] == "1") for row in _table(*paths))


def measuring_hate(*paths: Path) -> Iterator[Row]:
    """Its scale is of hostility as much as of hate, so a high score need not attack an identity."""
    for row in _table(*paths):
        yield _post(row["text"], 1.0) if row["label"] == "1" else _hate(row["text"], False)


def hatexplain(*paths: Path) -> Iterator[Row]:
    from ast import literal_eval

    for row in _table(*paths):
        words = [
            {"<user>": "@USER", "<number>": "0"}.get(word, word)
            for word in literal_eval(row["post_tokens"])
        ]
        text, label = " ".join(words), row["post_label"]
        post = _post(text, 1.0) if label == "offensive" else _hate(text, label == "hatespeech")
        marks = json.loads(row["toxic_tokens"])
        if any(marks) and len(marks) == len(words):
            by_character = (
                m for w, m in zip(words, marks, strict=True) for m in [m] * len(w) + [0]
            )
            post["spans"] = _runs(by_character)
        yield post


def hatemoji(*paths: Path) -> Iterator[Row]:
    for row in _table(*paths):
        post = _hate(row["text"], row["label_gold"] == "1")
        if row["type"] == "threateninglanguage":
            post["probabilities"]["threat"] = 1.0
        yield post


def goemotions(path: Path) -> Iterator[Row]:
    rows = _table(path, columns=["text", "emotions", "id"], delimiter="\t")
    return ({"text": row["text"]} for row in rows)


def surge(path: Path) -> Iterator[Row]:
    return (_post(row["text"], float(row["is_toxic"] == "Toxic")) for row in _table(path))


def ruddit(path: Path) -> Iterator[Row]:
    for row in _table(path):
        text, score = row["comment_body"], float(row["offensiveness_score"])
        if text not in ("[deleted]", "[removed]") and not 0 <= score <= 0.3:
            yield _post(text, float(score > 0))


def gab(*paths: Path) -> Iterator[Row]:
    for line in (line for path in paths for line in path.read_bytes().splitlines()):
        row = json.loads(line)
        yield _post(row["Text"], None, identity_attack=float(row["hd"] or row["cv"]))


def _post(text: str, offensive: float | None, **categories: float) -> Row:
    """`offensive` is the share of raters who found it so. If none did, no category applies."""
    if offensive is None:
        return {"text": text, "probabilities": categories}
    if offensive == 0:
        categories = dict.fromkeys(CATEGORIES.labels, 0.0)
    return {
        "text": text,
        "subtask_a": None if offensive == 0.5 else "OFF" if offensive > 0.5 else "NOT",
        "probabilities": {"NOT": 1 - offensive, "OFF": offensive, **categories},
    }


def _hate(text: str, is_hate: bool) -> Row:
    """A post that is not hate may still swear or insult."""
    return _post(text, 1.0 if is_hate else None, identity_attack=float(is_hate))


def _runs(shares: Iterable[float]) -> list[tuple[int, int, float]]:
    """A share for each character, as the spans where it is above zero."""
    spans, start = [], 0
    for share, run in groupby(shares):
        end = start + len(list(run))
        if share:
            spans.append((start, end, float(share)))
        start = end
    return spans


def _table(
    *paths: Path, columns: list[str] | None = None, delimiter: str = ","
) -> Iterator[dict[str, str]]:
    for path in paths:
        # Some texts hold a bare carriage return outside quotes, which would end their row.
        lines = re.sub(r"\r(?!\n)", " ", path.read_bytes().decode()).split("\n")
        yield from csv.DictReader((f"{x}\n" for x in lines), columns, delimiter=delimiter)
