"""A model, a post and a queue, as the page's script shows them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from hashlib import sha256
from math import ceil
from typing import Any

from olid_hf import __version__
from olid_hf.heads import MEANINGS, OFFENCES, QUESTIONS
from olid_hf.inference.classifier import MAX_CHARACTERS, Classifier
from olid_hf.inference.policy import ACTIONS, SELF_HARM, Policy, Thresholds, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.server.page.corrections import BY_LABEL, BY_REMOVAL, Correction
from olid_hf.server.page.marking import Part
from olid_hf.server.page.queue import Queue, is_at_risk, worst_score
from olid_hf.server.page.uploads import MAX_BYTES, MAX_ROWS, TOO_LARGE
from olid_hf.tables.values import as_text

_PAGE_SIZE = 20
_BINS = 20
_LONGEST_ID = 60
_NAMES = MEANINGS | {"missing": "with no text", "language": "in another language"}
_RULE_NAMES = {
    BY_LABEL: "your label",
    BY_REMOVAL: "you removed it",
    "missing": "no text",
    "language": "another language",
    SELF_HARM: "self-harm",
}
_WHY_UNSCORED = {
    "blank": "This post is blank.",
    "missing": "This row has no text that can be read. Look it up in your file.",
    "language": "This seems to be in another language, so the model could not judge it.",
    "too long": f"This is too long to score. Its first {MAX_CHARACTERS:,} characters are here.",
}


def model_view(classifier: Classifier, policy: Policy) -> dict[str, Any]:
    # Stored scores stay valid at any thresholds, for the same code, weights and word lists.
    words = replace(policy, offensive=Thresholds(), categories={}, tolerate=())
    scorer = __version__, classifier.__getstate__() | {"policy": words}
    return {
        "scorer": _digest(scorer),
        "setup": _digest((scorer, policy)),
        "levels": [
            {"name": x.name, "question": QUESTIONS.get(x.name, x.name), "labels": x.labels}
            for x in classifier.heads.exclusive
        ],
        "categories": classifier.categories,
        "offences": OFFENCES,
        "meanings": MEANINGS,
        "rules": {key: asdict(policy)[key] for key in ("offensive", "categories", "tolerate")},
        "limits": {"bytes": MAX_BYTES, "rows": MAX_ROWS, "advice": TOO_LARGE},
    }


def post_view(
    classifier: Classifier, prediction: Prediction, verdict: Verdict, parts: list[Part]
) -> dict[str, Any]:
    rule = verdict.rule or ""
    spaced = rule.replace("_", " ") if rule in classifier.categories else rule
    return verdict._asdict() | {
        "rule_name": _RULE_NAMES.get(rule, spaced),
        "notes": _notes(prediction, verdict),
        "parts": parts,
        "labels": {name: prediction.label(name) for name in classifier.levels},
        "scores": prediction.scores,
        "categories": prediction.categories,
        "skipped": prediction.skipped,
    }


def queue_view(
    queue: Queue,
    policy: Policy,
    corrections: Mapping[int, Correction],
    shown: str,
    page: int,
    last: str | None,
) -> dict[str, Any]:
    """The counts, one page of the list that is `shown`, and the action of the post keyed `last`."""
    verdicts, parts = queue.verdicts(policy, corrections), queue.ranking(policy).parts
    waiting = [index for index in verdicts if index not in corrections]
    lists = {action: [i for i in waiting if verdicts[i].action == action] for action in ACTIONS}
    lists |= {"queue": waiting, "judged": [index for index in verdicts if index in corrections]}
    pages = max(ceil(len(lists[shown]) / _PAGE_SIZE), 1)
    page = min(page, pages - 1)

    def one(index: int) -> dict[str, Any]:
        post, own = queue.posts[index], corrections.get(index)
        view = post_view(queue.classifier, queue.prediction(index), verdicts[index], parts(index))
        return view | {
            "key": post.key,
            "id": as_text(post.id)[:_LONGEST_ID],
            "place": queue.upload.rows.place(post.line).rpartition(", ")[2],
            "correction": own and own.model_dump(),
        }

    actions = Counter(verdict.action for verdict in verdicts.values())
    last_index = queue.indexes.get(last or "")
    return {
        "column": queue.upload.text_column,
        "summary": _summary(queue, corrections),
        "histogram": _histogram(queue, verdicts),
        "actions": {action: actions[action] for action in ACTIONS},
        "lists": {name: len(indexes) for name, indexes in lists.items()},
        "labelled": sum(bool(own.label) for own in corrections.values()),
        "posts": list(map(one, lists[shown][page * _PAGE_SIZE :][:_PAGE_SIZE])),
        "page": page,
        "pages": pages,
        "last": None if last_index is None else verdicts[last_index].action,
    }


def _digest(value: Any) -> str:
    return sha256(ascii(value).encode()).hexdigest()


def _notes(prediction: Prediction, verdict: Verdict) -> list[str]:
    notes = []
    if is_at_risk(prediction, verdict):
        notes.append("The writer may be at risk of harming themselves.")
    if prediction.skipped:
        notes.append(_WHY_UNSCORED.get(prediction.skipped, "The model could not judge this."))
    elif prediction.is_unread or verdict.rule == "language":
        notes.append("This seems to be in another language, so its scores may be wrong.")
    return notes


def _summary(queue: Queue, corrections: Mapping[int, Correction]) -> str:
    """Such as "7 posts: 4 not offensive, 3 offensive.", with the moderator's labels counted."""
    levels = queue.classifier.levels

    def kind(index: int) -> str:
        if (own := corrections.get(index)) and own.label:
            return own.label
        prediction = queue.prediction(index)
        return prediction.skipped or (prediction.label(levels[0]) if levels else None) or "scored"

    counts = Counter(map(kind, range(len(queue.posts))))
    kinds = ", ".join(f"{count:,} {_NAMES.get(x, x)}" for x, count in sorted(counts.items()))
    summary = _counted(counts.total(), "post") + (f": {kinds}." if kinds else ".")
    left_out = queue.upload.rows.bad_rows.count
    return f"{summary} Left out {_counted(left_out, 'bad row')}." if left_out else summary


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _histogram(queue: Queue, verdicts: Mapping[int, Verdict]) -> dict[str, list[int]]:
    """Counts of posts by action and score. An unscored post would look harmless, so is omitted."""
    histogram = {action: [0] * _BINS for action in ACTIONS}
    for index, verdict in verdicts.items():
        if not (prediction := queue.prediction(index)).skipped:
            histogram[verdict.action][min(int(worst_score(prediction) * _BINS), _BINS - 1)] += 1
    return histogram
