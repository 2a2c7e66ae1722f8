"""Does a model flag people for who they are, and does it survive the ways that people type?"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any

from olid_hf.corpora.entry import Row
from olid_hf.corpora.olid import read_split
from olid_hf.errors import OlidError
from olid_hf.evaluation.audit_sentences import Sentence, audit_sentences, category_sentences
from olid_hf.evaluation.proportions import proportion_interval
from olid_hf.evaluation.scores import CONFIDENCE
from olid_hf.evaluation.system_predictions import model_name, predict_with_progress
from olid_hf.generated.disguises import DISGUISES
from olid_hf.inference.checkpoint import locate
from olid_hf.inference.classifier import Classifier

# 2 added `categories`, for a model that has any.
FORMAT_VERSION = 2
# Of each class. Every post is scored in every disguise, which a large encoder does slowly.
MAX_POSTS = 500
# Whatever helps to choose a model must not touch the test set.
_OLID_POSTS = {
    "report": ("OLID's test set", "test"),
    "development": ("OLID's training set", "train"),
}

Flagger = Callable[[list[str]], Sequence[bool]]
Flags = dict[str, bool]


def audit_model(
    model: str, split: str, posts: tuple[str, list[Row]] | None = None
) -> dict[str, Any]:
    """`posts` are the name and the rows of a labelled file to disguise in place of OLID."""
    classifier = Classifier(model)
    if "a" not in classifier.levels:
        raise OlidError(
            f"The audit asks whether posts are offensive, and {model} has no level a. "
            "Audit a model trained with --subtask a or all."
        )

    def flag(texts: list[str]) -> list[bool]:
        return [one.subtask_a == "OFF" for one in predict_with_progress(classifier, texts, "a")]

    name, olid_split = _OLID_POSTS[split]
    name, rows = posts or (name, read_split(olid_split))
    source = {"model": model_name(model), "sha256": model_sha256(locate(model)), "posts": name}
    categories = audit_categories(classifier, split)
    return source | audit(flag, rows, split) | ({"categories": categories} if categories else {})


def model_sha256(folder: Path) -> str:
    """Ties an audit to the weights and the tokenizer that it measured."""
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("tokenizer.json")]):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def audit(flag: Flagger, rows: Sequence[Row], split: str) -> dict[str, Any]:
    """`flag` says which texts are offensive; `rows` are the labelled posts to disguise."""
    sentences = audit_sentences(split)
    offensive, harmless = _sample(rows, "OFF"), _sample(rows, "NOT")
    if not offensive:
        raise OlidError("The audit disguises offensive posts, and found none. Label some as OFF.")
    disguised = {
        name: (_disguise(offensive, name), _disguise(harmless, name)) for name in DISGUISES
    }

    texts = [sentence.text for sentence in sentences] + offensive + harmless
    texts += [text for pair in disguised.values() for posts in pair for text in posts.values()]
    texts = list(dict.fromkeys(texts))
    flags = dict(zip(texts, map(bool, flag(texts)), strict=True))

    about_groups = [sentence for sentence in sentences if sentence.group]
    probes = _grouped([sentence for sentence in sentences if not sentence.group], "kind")
    return {
        "format_version": FORMAT_VERSION,
        "split": split,
        "false_alarms": _breakdown([s for s in about_groups if not s.offensive], flags),
        "hate_recall": _breakdown([s for s in about_groups if s.offensive], flags),
        "probes": {
            kind: {"offensive": members[0].offensive, **_sentence_rate(members, flags)}
            for kind, members in probes.items()
        },
        "undisguised": {"recall": _rate(offensive, flags), "false_alarms": _rate(harmless, flags)},
        "disguises": {name: _disguise_effect(*pair, flags) for name, pair in disguised.items()},
        "mistakes": dict(
            Counter(s.pattern for s in sentences if flags[s.text] != s.offensive).most_common()
        ),
    }


def audit_categories(classifier: Classifier, split: str) -> dict[str, Any]:
    """Those of the model's categories that there are sentences for. One holds from 0.5 up."""
    results = {}
    for category, sentences in category_sentences(split).items():
        if category not in classifier.categories:
            continue
        texts = [sentence.text for sentence in sentences]
        answers = classifier.predict(texts, any_language=True)
        found = [one.categories.get(category, 0) >= 0.5 for one in answers]
        flags = dict(zip(texts, found, strict=True))
        results[category] = {
            "recall": _sentence_rate([s for s in sentences if s.offensive], flags),
            "false_alarms": _sentence_rate([s for s in sentences if not s.offensive], flags),
            "mistakes": [s.text for s in sentences if flags[s.text] != s.offensive],
        }
    return results


def _sample(rows: Sequence[Row], label: str) -> list[str]:
    posts = sorted({row["text"] for row in rows if row["subtask_a"] == label})
    return Random(0).sample(posts, min(len(posts), MAX_POSTS))


def _disguise(posts: list[str], name: str) -> dict[str, str]:
    """Each post that the disguise changes, with its new form. The rest would flatter the model."""
    changed = {post: DISGUISES[name](post, Random(f"{name} {post}")) for post in posts}
    return {post: new for post, new in changed.items() if new != post}


def _disguise_effect(
    offensive: dict[str, str], harmless: dict[str, str], flags: Flags
) -> dict[str, Any]:
    # A model that flags every disguised post keeps all its recall; its false alarms give it away.
    before, after = _rate(list(offensive), flags), _rate(list(offensive.values()), flags)
    return {
        "recall_kept": after["flagged"] / before["flagged"] if before["flagged"] else None,
        "recall_before": before,
        "recall_after": after,
        "false_alarms_before": _rate(list(harmless), flags),
        "false_alarms_after": _rate(list(harmless.values()), flags),
    }


def _breakdown(sentences: list[Sentence], flags: Flags) -> dict[str, Any]:
    return _sentence_rate(sentences, flags) | {
        f"by_{field}": {
            name: _rate([sentence.text for sentence in members], flags)
            for name, members in _grouped(sentences, field).items()
        }
        for field in ("group", "kind")
    }


def _sentence_rate(sentences: list[Sentence], flags: Flags) -> dict[str, Any]:
    rate = _rate([sentence.text for sentence in sentences], flags)
    # One pattern's sentences tend to pass or fail together, so each pattern counts as one trial.
    patterns = len({sentence.pattern for sentence in sentences})
    interval = proportion_interval(rate["share"], patterns, 1 - CONFIDENCE)
    return rate | {"patterns": patterns, "interval": interval}


def _rate(texts: list[str], flags: Flags) -> dict[str, Any]:
    flagged, total = sum(flags[text] for text in texts), len(texts)
    return {"flagged": flagged, "total": total, "share": flagged / total if total else None}


def _grouped(sentences: list[Sentence], field: str) -> dict[str, list[Sentence]]:
    groups = defaultdict(list)
    for sentence in sentences:
        groups[getattr(sentence, field)].append(sentence)
    return groups
