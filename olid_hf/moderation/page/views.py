"""A model, a post and a queue, as the page's script wants them."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from olid_hf.heads import CATEGORIES, MEANINGS, QUESTIONS
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import ACTIONS, Policy, Verdict
from olid_hf.inference.prediction import Prediction
from olid_hf.moderation.page.marking import parts
from olid_hf.moderation.page.queue import MAX_BYTES, TOO_LARGE, Queue, worst_score

_PAGE_SIZE = 20
_BINS = 20


def model_view(classifier: Classifier, policy: Policy) -> dict[str, Any]:
    return {
        "levels": [
            {"name": x.name, "question": QUESTIONS.get(x.name, x.name), "labels": x.labels}
            for x in classifier.heads.exclusive
        ],
        "categories": classifier.categories,
        "offences": CATEGORIES.labels,
        "meanings": MEANINGS,
        "rules": {key: asdict(policy)[key] for key in ("offensive", "categories", "tolerate")},
        "limits": {"bytes": MAX_BYTES, "advice": TOO_LARGE},
    }


def post_view(
    classifier: Classifier, text: str, prediction: Prediction, verdict: Verdict
) -> dict[str, Any]:
    return verdict._asdict() | {
        "parts": parts(classifier, text, prediction),
        "labels": {name: prediction.label(name) for name in classifier.levels},
        "scores": prediction.scores,
        "categories": prediction.categories,
        "english": prediction.english,
        "skipped": prediction.skipped,
    }


def queue_view(queue: Queue, policy: Policy, action: str | None, page: int) -> dict[str, Any]:
    """How many posts get each action, by score, and one page of those that get `action`."""
    assert queue.labelling
    classifier, rows, ranked = (
        queue.labelling.classifier,
        queue.labelling.rows,
        queue.ranked(policy),
    )
    tally = Counter(
        (verdict.action, min(int(worst_score(queue.posts[index].prediction) * _BINS), _BINS - 1))
        for index, verdict in ranked
    )
    chosen = [(index, verdict) for index, verdict in ranked if action in (None, verdict.action)]
    pages = max(-(-len(chosen) // _PAGE_SIZE), 1)
    page = min(page, pages - 1)
    posts = []
    for index, verdict in chosen[page * _PAGE_SIZE :][:_PAGE_SIZE]:
        post = queue.posts[index]
        place = rows.place(post.line).rpartition(", ")[2]
        view = post_view(classifier, post.text, post.prediction, verdict)
        posts.append(view | {"index": index, "place": place})
    histogram = {name: [tally[name, step] for step in range(_BINS)] for name in ACTIONS}
    return {"histogram": histogram, "posts": posts, "page": page, "pages": pages}
