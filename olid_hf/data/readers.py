"""One short reader for each labelled corpus, from its files to rows that carry our labels."""

import csv
import json
import re
import zipfile
from ast import literal_eval
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from statistics import fmean

from olid_hf.data.rows import Row
from olid_hf.heads import LEVELS, OFFENCES, column_of

_SPAN_TYPES = {
    "insult": "Insult",
    "profanity": "Profane/Obscene",
    "threat": "Threat",
    "identity_attack": "Identity based Attack",
}
_IDENTITY_ABUSE = ("ableism", "homophobic", "racist", "sexist", "transphobic")
_IDENTITIES = {"race", "gender", "culture", "disabled"}
# The GitHub corpus's tone "Identity attack/Name-Calling" is mostly name-calling.
_RUDE_TONES = {"Insulting": "insult", "Identity": "insult", "Vulgarity": "profanity"}
_CIVIL_COLUMNS = {x: x for x in OFFENCES} | {"profanity": "obscene", "sexual": "sexual_explicit"}
# What our labels are called in the Jigsaw data, from which detoxify's models learned.
JIGSAW_NAMES = {
    "toxic": "OFF",
    "obscene": "profanity",
    "threat": "threat",
    "insult": "insult",
    "identity_hate": "identity_attack",
}


def olid(texts: Path, *label_files: Path) -> Iterator[Row]:
    """The training file holds its labels. The test set has a file of them for each level."""
    by_id = [dict(_quoted_table(path, ",")) for path in label_files]
    for tweet_id, text, *labels in _quoted_table(texts, "\t")[1:]:
        labels = labels or [level.get(tweet_id, "NULL") for level in by_id]
        yield {"id": tweet_id, "text": text} | {
            column_of(level): None if label == "NULL" else label
            for level, label in zip(LEVELS, labels, strict=True)
        }


def offenseval(texts: Path, labels: Path | None = None, is_quoted: bool = False) -> Iterator[Row]:
    """Most test sets keep their labels in a second file."""
    by_id = dict(_unquoted_table(labels, ",")) if labels else {}
    for post_id, text, *label in (_quoted_table if is_quoted else _unquoted_table)(texts, "\t"):
        if post_id != "id":  # Some of the files have a header.
            yield {"id": post_id, "text": text, "subtask_a": label[0] if label else by_id[post_id]}


def offenseval_greek(texts: Path, labels: Path | None = None) -> Iterator[Row]:
    return offenseval(texts, labels, is_quoted=True)


def toxic_spans(comments: Path, annotations: Path, spans: Path, test: Path) -> Iterator[Row]:
    marks, raters = defaultdict(list), defaultdict(list)
    for span in table(spans):
        marks[span["annotation"]].append(span)
    for row in table(annotations):
        raters[row["comment_id"]].append(marks[row["annotation"]])
    tested = {row["text"] for row in table(test)}
    for comment in table(comments):
        text, ratings = comment["comment_text"], raters[comment["comment_id"]]
        if text in tested:
            continue
        marking = [rating for rating in ratings if rating]
        # Every post was rated toxic before its spans were marked, and a rater who marked nothing
        # may have meant the whole post. So that first rating outweighs all such raters.
        offensive = (len(ratings) + 1 + len(marking)) / (2 * len(ratings) + 1)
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
    for row in table(path):
        marked = set(json.loads(row["spans"]))
        yield {"text": row["text"], "spans": _runs(i in marked for i in range(len(row["text"])))}


def wikipedia(*paths: Path) -> Iterator[Row]:
    return (_post(row["text"], float(row["label"])) for row in table(*paths))


def jigsaw(path: Path) -> Iterator[Row]:
    for row in table(path, columns=["text", "label"]):
        yield _post(row["text"], float(row["label"]))


def conda(*paths: Path) -> Iterator[Row]:
    for row in table(*paths):
        text = " ".join(row["utterance"].replace("[SEPA]", " ").split())
        toxic = re.findall(r"(\S+) \(T\)", row["slotTokens"])
        found = [m for word in toxic for m in re.finditer(rf"\b{re.escape(word)}\b", text)]
        spans = sorted({(*match.span(), 1.0) for match in found})
        if row["intentClass"] == "E":
            yield _post(text, 1.0) | ({"spans": spans} if spans else {})
        else:
            # Implicit toxicity is mostly gloating, and "other" may swear, so both stay unlabelled.
            yield _post(text, None if toxic or row["intentClass"] == "I" else 0.0)


def convabuse(path: Path) -> Iterator[Row]:
    ratings = defaultdict(list)
    for row in table(path):
        ratings[row["user"]].append(row)
    for text, rows in ratings.items():
        yield _post(
            text,
            _share_of_raters(rows, "is_abuse.-1", "is_abuse.-2", "is_abuse.-3"),
            sexual=_share_of_raters(rows, "type.sex_harassment"),
            identity_attack=_share_of_raters(rows, *(f"type.{kind}" for kind in _IDENTITY_ABUSE)),
        )


def _share_of_raters(ratings: list[dict[str, str]], *columns: str) -> float:
    return fmean(any(rating[column] == "1" for column in columns) for rating in ratings)


def hate_or_not(*paths: Path) -> Iterator[Row]:
    return (_hate(row["text"], row["label"] == "1") for row in table(*paths))


def hatexplain(*paths: Path) -> Iterator[Row]:
    for row in table(*paths):
        words = [
            {"<user>": "@USER", "<number>": "0"}.get(word, word)
            for word in literal_eval(row["post_tokens"])
        ]
        text, label = " ".join(words), row["post_label"]
        post = _post(text, 1.0) if label == "offensive" else _hate(text, label == "hatespeech")
        marks = json.loads(row["toxic_tokens"])
        if any(marks) and len(marks) == len(words):
            by_word = ([mark] * len(word) + [0] for word, mark in zip(words, marks, strict=True))
            post["spans"] = _runs(chain.from_iterable(by_word))
        yield post


def hatemoji(*paths: Path) -> Iterator[Row]:
    for row in table(*paths):
        post = _hate(row["text"], row["label_gold"] == "1")
        if row["type"] == "threateninglanguage":
            post["probabilities"]["threat"] = 1.0
        yield post


def civil_comments(path: Path) -> Iterator[Row]:
    for row in table(path):
        shares = {label: float(row[column]) for label, column in _CIVIL_COLUMNS.items()}
        yield _post(row["text"], float(row["toxicity"]), **shares)


def civil_comments_random(path: Path) -> Iterator[Row]:
    return (_post(row["text"], float(row["toxicity_score"])) for row in table(path))


def jigsaw_categories(path: Path) -> Iterator[Row]:
    for row in table(path):
        given = {label: float(row[column]) for column, label in JIGSAW_NAMES.items()}
        yield _post(row["comment_text"], max(given.pop("OFF"), *given.values()), **given)


def cad(*paths: Path) -> Iterator[Row]:
    """Its neutral posts may contain swearing, so they get no label on level A."""
    for row in table(*paths, delimiter="\t"):
        text = row["text"].replace("[linebreak]", "\n").replace("[user]", "@USER")
        offensive = 1.0 if "Abuse" in row["labels"] else None
        yield _post(text, offensive, identity_attack=float("Identity" in row["labels"]))


def edos(path: Path) -> Iterator[Row]:
    """A post that is not sexist may offend in any other way, so it has no label."""
    for row in table(path):
        text = row["text"].replace("[USER]", "@USER").replace("[URL]", "URL")
        threat = float(row["label_category"].startswith("1"))
        is_sexist = row["label_sexist"] == "sexist"
        yield _post(text, 1.0, identity_attack=1.0, threat=threat) if is_sexist else {"text": text}


def social_bias_frames(*paths: Path) -> Iterator[Row]:
    for row in table(*paths):
        if row["dataSource"] == "t/davidson":
            continue
        offensive, known = float(row["offensiveYN"]), {"sexual": float(row["sexYN"])}
        if offensive > 0.5 and _IDENTITIES & {*json.loads(row["targetCategory"])}:
            known["identity_attack"] = 1.0
        # Its raters may find a lewd post harmless, which our level A does not.
        yield _post(row["post"], None if offensive <= 0.5 < known["sexual"] else offensive, **known)


def toxichat(*paths: Path) -> Iterator[Row]:
    for turn in (turn for row in json_lines(*paths) for turn in row["reddit_thread"]):
        text = turn["text"].strip().removeprefix("Title: ")
        yield _post(text, float(turn["offense_label"] == "Offensive"))


def github(path: Path) -> Iterator[Row]:
    """Its milder tones, such as impatience, are neither offensive nor surely harmless."""
    for row in table(path):
        text, tone = row["comment_body"], row["tbdf"].split()[0]
        if tone in _RUDE_TONES:
            yield _post(text, 1.0, **{_RUDE_TONES[tone]: 1.0})
        else:
            yield _post(text, 0.0 if tone == "None" else None)


def goemotions(path: Path) -> Iterator[Row]:
    rows = table(path, columns=["text", "emotions", "id"], delimiter="\t")
    return ({"text": row["text"]} for row in rows)


def surge(path: Path) -> Iterator[Row]:
    return (_post(row["text"], float(row["is_toxic"] == "Toxic")) for row in table(path))


def ruddit(path: Path) -> Iterator[Row]:
    for row in table(path):
        text, score = row["comment_body"], float(row["offensiveness_score"])
        if text not in ("[deleted]", "[removed]") and not 0 <= score <= 0.3:
            yield _post(text, float(score > 0))


def gab(*paths: Path) -> Iterator[Row]:
    for row in json_lines(*paths):
        yield _post(row["Text"], None, identity_attack=float(row["hd"] or row["cv"]))


def offendes(*paths: Path) -> Iterator[Row]:
    """Its labels mean offence at a person, offence at a group, mere swearing, and no offence."""
    at_person, at_group = {"IND": 1.0, "GRP": 0.0, "OTH": 0.0}, {"IND": 0.0, "GRP": 1.0, "OTH": 0.0}
    targeted = {"TIN": 1.0, "UNT": 0.0}
    known = {
        "OFP": targeted | at_person | {"insult": 1.0},
        "OFG": targeted | at_group,
        "NOE": {"TIN": 0.0, "UNT": 1.0, "threat": 0.0, "identity_attack": 0.0},
        "NO": {},
    }
    for row in table(*paths, delimiter="\t"):
        yield _post(row["comment"], float(row["label"] != "NO"), **known[row["label"]])


def told_br(path: Path) -> Iterator[Row]:
    """Each column counts three raters. They seldom agree, so two votes make a post offensive."""
    for row in table(path):
        text, votes = row.pop("text"), {kind: float(count) for kind, count in row.items()}
        swearing, insult = votes.pop("obscene"), votes.pop("insult")
        hate = sum(votes.values())
        known = {"insult": min(insult / 2, 1), "identity_attack": min(hate / 2, 1)}
        known |= {"profanity": 1.0} if swearing > 1 else {}
        yield _may_swear(text, min((swearing + insult + hate) / 2, 1), **known)


def tupy(path: Path) -> Iterator[Row]:
    return (_may_swear(row["text"], float(row["aggressive"])) for row in table(path))


def mlma(path: Path) -> Iterator[Row]:
    """It was sampled by slurs, so even its harmless posts rule out no category."""
    for row in table(zipfile.Path(path, "hate_speech_mlma/fr_dataset.csv")):
        tags, text = row["sentiment"].split("_"), row["tweet"].replace("@url", "URL")
        if tags == ["normal"]:
            yield {"text": text, "subtask_a": "NOT"}
        else:
            yield _post(text, None if "normal" in tags else 1.0)


def ftr(path: Path) -> Iterator[Row]:
    return (_hate(row["tweet"], row["label"] == "1") for row in table(path))


def french_benchmark(path: Path) -> Iterator[Row]:
    return (_may_swear(row["content"], float(row["label"])) for row in table(path))


def germeval_2018(*paths: Path) -> Iterator[Row]:
    known = {"INSULT": {"insult": 1.0}, "PROFANITY": {"profanity": 1.0, "insult": 0.0}}
    for text, level, kind in (row for path in paths for row in _unquoted_table(path, "\t")):
        yield _post(text.replace("|LBR|", "\n"), float(level == "OFFENSE"), **known.get(kind, {}))


def germeval_2021(*paths: Path) -> Iterator[Row]:
    return (_post(row["comment_text"], float(row["Sub1_Toxic"])) for row in table(*paths))


def jigsaw_italian(path: Path, language: str = "it") -> Iterator[Row]:
    rows = (row for row in table(path) if row["lang"] == language)
    return (_post(row["comment_text"], float(row["toxic"])) for row in rows)


def jigsaw_spanish(path: Path) -> Iterator[Row]:
    return jigsaw_italian(path, "es")


def offcombr(path: Path) -> Iterator[Row]:
    for label, text in re.findall(r"(?m)^ *(yes|no),'(.*)'\s*$", path.read_text("utf-8")):
        yield _post(text, float(label == "yes"))


def _quoted_table(path: Path, delimiter: str) -> list[list[str]]:
    # Splitting on tabs gives as many rows, but corrupts 1,057 of OLID's texts.
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def _unquoted_table(path: Path, delimiter: str) -> list[list[str]]:
    # A post may contain characters that `splitlines` takes for line breaks.
    lines = path.read_bytes().decode().split("\n")
    return [line.removesuffix("\r").split(delimiter) for line in lines if line]


def _post(text: str, offensive: float | None, **categories: float) -> Row:
    """A row with soft labels.

    `offensive` is the share of raters who found the post offensive, or None if that is unknown.
    If the share is zero, no category applies.
    """
    if offensive is None:
        return {"text": text, "probabilities": categories}
    if offensive == 0:
        categories = dict.fromkeys(OFFENCES, 0.0)
    return {
        "text": text,
        "subtask_a": None if offensive == 0.5 else "OFF" if offensive > 0.5 else "NOT",
        "probabilities": {"NOT": 1 - offensive, "OFF": offensive, **categories},
    }


def _may_swear(text: str, offensive: float, **categories: float) -> Row:
    """Like `_post`, but a harmless post's `profanity` is unknown, as the raters let it pass."""
    post = _post(text, offensive, **categories)
    if offensive == 0:
        del post["probabilities"]["profanity"]
    return post


def _hate(text: str, is_hate: bool) -> Row:
    """A row of a hate-speech corpus. A post that is not hate may still swear or insult."""
    return _post(text, 1.0 if is_hate else None, identity_attack=float(is_hate))


def _runs(shares: Iterable[float]) -> list[tuple[int, int, float]]:
    """Turn each character's share of raters into (start, end, share) spans, without the zeros."""
    spans, start = [], 0
    for share, run in groupby(shares):
        end = start + len(list(run))
        if share:
            spans.append((start, end, float(share)))
        start = end
    return spans


def json_lines(*paths: Path) -> Iterator[Row]:
    return (json.loads(line) for path in paths for line in path.read_bytes().splitlines())


def table(
    *paths: Path | zipfile.Path, columns: list[str] | None = None, delimiter: str = ","
) -> Iterator[dict[str, str]]:
    for path in paths:
        # Some texts hold a bare carriage return outside quotes, which would end their row.
        # FTR has a tweet that was cut in the middle of a character.
        lines = re.sub(r"\r(?!\n)", " ", path.read_bytes().decode(errors="replace")).split("\n")
        yield from csv.DictReader((f"{x}\n" for x in lines), columns, delimiter=delimiter)
