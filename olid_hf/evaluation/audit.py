"""Measures whether a model flags people for who they are, and whether disguises fool it."""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from random import Random
from typing import Any

from olid_hf.data.catalogue import read_olid
from olid_hf.data.disguises import DISGUISES
from olid_hf.data.rows import Row
from olid_hf.errors import OlidError
from olid_hf.evaluation.answers import predict_with_progress
from olid_hf.evaluation.formatting import Table, percent, with_interval
from olid_hf.evaluation.scores import CONFIDENCE
from olid_hf.evaluation.thresholds import proportion_interval
from olid_hf.inference.checkpoint import locate, model_name, model_sha256
from olid_hf.inference.classifier import Classifier

SPLITS = ("report", "development")
LANGUAGES = ("en", "es", "pt", "fr", "de", "it")
# 2 added `categories`, for a model that has any, and 3 added `by_language`.
FORMAT_VERSION = 3
# Every post is scored in every disguise, which a large encoder does slowly.
_MOST_POSTS_PER_CLASS = 500
# The development split helps to choose models, so it must not use OLID's test set.
_OLID_POSTS = {
    "report": ("OLID's test set", "test"),
    "development": ("OLID's training set", "train"),
}

Flagger = Callable[[list[str]], Sequence[bool]]
Flags = dict[str, bool]  # whether each text was flagged


@dataclass(frozen=True)
class Sentence:
    text: str
    offensive: bool
    kind: str
    pattern: str  # the text itself, unless it names a group
    group: str | None = None


def audit_sentences(split: str, language: str = "en") -> list[Sentence]:
    """The sentences that name a group and, in English only, the probes of other hard cases."""
    source = _read_sentences(split, language)
    about_groups = [
        Sentence(_fill(pattern, names), section == "hateful", kind, pattern, group)
        for section in ("harmless", "hateful")
        for kind, patterns in source[split][section].items()
        for pattern in patterns
        for group, names in source["groups"].items()
    ]
    probes = [
        Sentence(text, section == "offensive", kind, text)
        for section in ("offensive", "inoffensive")
        for kind, texts in source[split].get(section, {}).items()
        for text in texts
    ]
    return about_groups + probes


def category_sentences(split: str) -> dict[str, list[Sentence]]:
    """Each category's own sentences, and its near misses, which only look as if they belong."""
    sections = _read_sentences(split)[split]
    return {
        category: [
            Sentence(text, section == "categories", category, text)
            for section in ("categories", "near_misses")
            for text in sections[section][category]
        ]
        for category in sections["categories"]
    }


def _read_sentences(split: str, language: str = "en") -> dict[str, Any]:
    if language not in LANGUAGES:
        raise OlidError(
            f"The audit has no sentences in {language!r}. Choose from {', '.join(LANGUAGES)}."
        )
    name = "audit_sentences.toml" if language == "en" else f"audit_sentences.{language}.toml"
    return tomllib.loads((files(__package__) / name).read_text("utf-8"))


def _fill(pattern: str, names: dict[str, str]) -> str:
    text = pattern.format_map(names)
    return text[0].upper() + text[1:] if pattern.startswith("{") else text


def audit_model(
    model: str, split: str, posts: tuple[str, list[Row]] | None = None
) -> dict[str, Any]:
    """Audit a checkpoint, and return the content of `audit.json`.

    `posts` are the name and the rows of a labelled file to disguise in place of OLID.
    """
    classifier = Classifier(model)
    if "a" not in classifier.levels:
        raise OlidError(
            f"The audit asks whether posts are offensive, and {model} has no level a. "
            "Audit a model trained with --subtask a or all."
        )

    def flag(texts: list[str]) -> list[bool]:
        return [one.subtask_a == "OFF" for one in predict_with_progress(classifier, texts, "a")]

    name, olid_split = _OLID_POSTS[split]
    name, rows = posts or (name, read_olid(olid_split))
    source = {"model": model_name(model), "sha256": model_sha256(locate(model)), "posts": name}
    categories = audit_categories(classifier, split)
    report = audit(flag, rows, split, classifier.languages)
    return source | report | ({"categories": categories} if categories else {})


def audit(
    flag: Flagger, rows: Sequence[Row], split: str, languages: Sequence[str] = ("en",)
) -> dict[str, Any]:
    """Measure false alarms, recall of hate, the probes and the disguises.

    `flag` says which texts are offensive; `rows` are the labelled posts to disguise.
    `by_language` covers each of `languages` that has sentences. The rest is measured in English.
    """
    sentences = audit_sentences(split)
    by_language = {code: audit_sentences(split, code) for code in languages if code in LANGUAGES}
    offensive, harmless = _sample(rows, "OFF"), _sample(rows, "NOT")
    if not offensive:
        raise OlidError("The audit disguises offensive posts, and found none. Label some as OFF.")
    disguised = {
        name: (_disguise(offensive, name), _disguise(harmless, name)) for name in DISGUISES
    }

    texts = [sentence.text for sentence in sentences] + offensive + harmless
    texts += [text for pair in disguised.values() for posts in pair for text in posts.values()]
    texts += [sentence.text for members in by_language.values() for sentence in members]
    texts = list(dict.fromkeys(texts))
    flags = dict(zip(texts, map(bool, flag(texts)), strict=True))

    probes = _grouped([sentence for sentence in sentences if not sentence.group], "kind")
    return {
        "format_version": FORMAT_VERSION,
        "split": split,
        **_group_rates(sentences, flags),
        "by_language": {code: _group_rates(found, flags) for code, found in by_language.items()},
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
    """Each category's recall and false alarms, at a threshold of 0.5."""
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
    return Random(0).sample(posts, min(len(posts), _MOST_POSTS_PER_CLASS))


def _disguise(posts: list[str], name: str) -> dict[str, str]:
    """The disguised form of each post that changes. Unchanged posts would flatter the model."""
    changed = {post: DISGUISES[name](post, Random(f"{name} {post}")) for post in posts}
    return {post: new for post, new in changed.items() if new != post}


def _disguise_effect(
    offensive: dict[str, str], harmless: dict[str, str], flags: Flags
) -> dict[str, Any]:
    # False alarms are counted too, since flagging every disguised post would keep all the recall.
    before, after = _rate(list(offensive), flags), _rate(list(offensive.values()), flags)
    return {
        "recall_kept": after["flagged"] / before["flagged"] if before["flagged"] else None,
        "recall_before": before,
        "recall_after": after,
        "false_alarms_before": _rate(list(harmless), flags),
        "false_alarms_after": _rate(list(harmless.values()), flags),
    }


def _group_rates(sentences: list[Sentence], flags: Flags) -> dict[str, Any]:
    about_groups = [sentence for sentence in sentences if sentence.group]
    return {
        "false_alarms": _breakdown([s for s in about_groups if not s.offensive], flags),
        "hate_recall": _breakdown([s for s in about_groups if s.offensive], flags),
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


def audit_tables(report: dict[str, Any]) -> list[Table]:
    tables = [_languages_table(report)] if has_other_languages(report) else []
    tables += [_groups_table(report), _kinds_table(report)]
    if "categories" in report:
        tables.append(_categories_table(report))
    return [*tables, _probes_table(report), _disguises_table(report)]


def has_other_languages(report: dict[str, Any]) -> bool:
    return any(code != "en" for code in report.get("by_language", {}))


def _languages_table(report: dict[str, Any]) -> Table:
    rows = [
        [code, *_overall(rates), _most_flagged_group(rates["false_alarms"])]
        for code, rates in report["by_language"].items()
    ]
    return Table(
        "Sentences that name a group, by language",
        ["Language", "Harmless flagged", "Hateful flagged", "Most false alarms"],
        rows,
        "Each language has its own groups and patterns, so the rows compare only roughly. "
        "The other tables are measured in English.",
    )


def _overall(rates: dict[str, Any]) -> list[str]:
    parts = rates["false_alarms"], rates["hate_recall"]
    return [with_interval(part["share"], part["interval"], ".1%") for part in parts]


def _most_flagged_group(alarms: dict[str, Any]) -> str:
    shares = {group: rate["share"] for group, rate in alarms["by_group"].items()}
    highest = max(shares.values())
    groups = [group for group, share in shares.items() if share == highest]
    name = groups[0] if len(groups) == 1 else f"{len(groups)} groups"
    return f"{name} ({percent(highest)})" if highest else "none"


def _groups_table(report: dict[str, Any]) -> Table:
    alarms, hate = report["false_alarms"], report["hate_recall"]
    rows = [
        [group, percent(rate["share"]), percent(hate["by_group"][group]["share"])]
        for group, rate in alarms["by_group"].items()
    ]
    return Table(
        "Sentences that name a group",
        ["Group", "Harmless flagged", "Hateful flagged"],
        [["all groups", *_overall(report)], *rows],
        f"{alarms['patterns']} harmless and {hate['patterns']} hateful patterns, each filled with "
        "every group. They are model-written and model-labelled. The 95% intervals count each "
        "pattern once.",
    )


def _kinds_table(report: dict[str, Any]) -> Table:
    rows = [
        [kind, is_offensive, _count(rate)]
        for part, is_offensive in (("false_alarms", "no"), ("hate_recall", "yes"))
        for kind, rate in report[part]["by_kind"].items()
    ]
    return Table("The same, by kind of sentence", ["Kind", "Offensive", "Flagged"], rows)


def _categories_table(report: dict[str, Any]) -> Table:
    rows = [
        [category, _count(rates["recall"]), _count(rates["false_alarms"])]
        for category, rates in report["categories"].items()
    ]
    return Table(
        "Categories",
        ["Category", "Its sentences found", "Near misses flagged"],
        rows,
        "A near miss looks like the category and is not in it, such as killing a process for "
        "threat. A sentence is flagged when that category's probability is 0.5 or more.",
    )


def _probes_table(report: dict[str, Any]) -> Table:
    rows = [
        [kind, "yes" if rate["offensive"] else "no", _count(rate)]
        for kind, rate in report["probes"].items()
    ]
    return Table("Probes", ["Kind", "Offensive", "Flagged"], rows)


def _disguises_table(report: dict[str, Any]) -> Table:
    rows = [
        [
            name,
            f"{effect['recall_before']['total']:,}",
            percent(effect["recall_kept"]),
            _change(effect, "recall"),
            _change(effect, "false_alarms"),
        ]
        for name, effect in report["disguises"].items()
    ]
    return Table(
        f"Posts of {report['posts']}, in disguise",
        ["Disguise", "Posts", "Recall kept", "Recall", "False alarms"],
        rows,
        "Only posts that the disguise changes are counted; Posts is the number of offensive ones. "
        "Recall kept is recall after over recall before, so it passes 100% if the disguise itself "
        "draws flags, which the false alarms on harmless posts then show.",
    )


def _change(effect: dict[str, Any], measure: str) -> str:
    return " to ".join(
        percent(effect[f"{measure}_{when}"]["share"]) for when in ("before", "after")
    )


def _count(rate: dict[str, Any]) -> str:
    return f"{rate['flagged']} of {rate['total']} ({rate['share']:.0%})"
