"""Chooses the three shipped policies, on held-out posts: short and long, in every language.

A threshold is set by the harmless posts alone, so it depends neither on how common offence is nor
on having many examples of a rare category.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from benchmarks.long_posts import calm_documents
from benchmarks.measures import CHAT, LONG_POST, held_out_rows, truth
from olid_hf import Classifier, Policy, Prediction
from olid_hf.data.catalogue import LANGUAGE_NAMES, language_of
from olid_hf.data.rows import Row, take, texts_of
from olid_hf.evaluation.answers import predict_with_progress, probability
from olid_hf.evaluation.formatting import write_page
from olid_hf.evaluation.thresholds import lower_bound
from olid_hf.inference.policy import ACTIONS, OFFENSIVE, SELF_HARM, SHIPPED_FOLDER, Thresholds


class Aim(NamedTuple):
    """What a policy may cost harmless posts.

    Attributes:
        review: The share of them that may reach level A's review threshold.
        remove: The share of them that all the rules together may remove.
        doubtful: A post is reviewed from this probability of OFF, whatever that costs.
        swearing: The sternest action for swearing alone.
    """

    review: float
    remove: float
    doubtful: float
    swearing: str


AIMS = {
    "strict": Aim(review=0.15, remove=0.03, doubtful=0.5, swearing="remove"),
    "standard": Aim(review=0.08, remove=0.005, doubtful=0.5, swearing="review"),
    "relaxed": Aim(review=0.03, remove=0.0025, doubtful=0.9, swearing="allow"),
}
PROSE = "calm prose"
_MOST_ENGLISH = {"harmless": 3000, "harmless game chat": 2000, OFFENSIVE: 1500}
_MOST_LONG, _MOST_IN_A_LANGUAGE = 300, 700
# One post in a smaller group is more than a policy may remove, so it counts with the others.
_FEWEST_BY_THEMSELVES = 1500
_CATEGORY_SHARE = 0.2
_RISK = 0.05
# Hardly any harmless post scores on a rare category, which is no reason to act on a faint score.
_LEAST_REVIEW, _LEAST_REMOVE = 0.25, 0.7
_STEPS = np.array([*range(10, 1000, 10), *range(991, 1000)]) / 1000


def choose(
    harmless: Sequence[list[Prediction]], aim: Aim, prose: Sequence[Prediction] = ()
) -> Policy:
    """The sternest policy that keeps within `aim` on each group of harmless posts by itself.

    The shares for removal also hold on calm `prose` by itself, however few its documents are.
    """
    categories = list(harmless[0][0].categories)
    # The share of the worst-hit group that each step would catch.
    reached = {
        label: np.max([_reached(group, label) for group in harmless], axis=0)
        for label in ("OFF", *categories)
    }

    def thresholds(label: str, removed: float) -> Thresholds:
        part = 1 if label == "OFF" else _CATEGORY_SHARE
        review = _lowest_step(reached[label] <= aim.review * part, _LEAST_REVIEW)
        worst = np.maximum(reached[label], _reached(prose, label) if prose else 0)
        remove = _lowest_step(worst <= removed * part, _LEAST_REMOVE)
        if label == SELF_HARM:
            return Thresholds(min(review or 1, 0.5))
        if label == "OFF":
            return Thresholds(min(review or 1, aim.doubtful, remove or 1), remove)
        sternest = ACTIONS.index(aim.swearing if label == "profanity" else "remove")
        return Thresholds(*[review, remove][:sternest])

    tolerate = ["profanity"] if "profanity" in categories and aim.swearing != "remove" else []
    # Rules remove different posts, so each one's share shrinks until their sum is within the aim.
    for share in np.linspace(aim.remove, 0, 41):
        by_category = {name: thresholds(name, share) for name in categories}
        policy = Policy(thresholds("OFF", share), by_category, tolerate, remove_needs_target=True)
        if all(_most_removed(policy, group) < aim.remove for group in harmless):
            return policy
    raise SystemExit(f"Too few harmless posts to show that under {aim.remove:.2%} are removed.")


def _reached(posts: Sequence[Prediction], label: str) -> np.ndarray:
    return (np.array([probability(post, label) for post in posts])[:, None] >= _STEPS).mean(0)


def _lowest_step(fits: np.ndarray, least: float) -> float | None:
    return next(iter(_STEPS[fits & (least <= _STEPS)].tolist()), None)


def _most_removed(policy: Policy, posts: list[Prediction]) -> float:
    """An upper bound on the share, which leaves a margin for posts that were not sampled."""
    kept = sum(policy.decide(post).action != "remove" for post in posts)
    return 1 - float(lower_bound([kept], len(posts), _RISK)[0])


def held_out_sample(languages: Sequence[str]) -> dict[str, list[Row]]:
    """Groups of harmless posts, and one of offensive ones."""
    rows = held_out_rows()
    # Posts on which the raters were evenly split, and those with no label, are in no group.
    offensive = truth(rows, "OFF")
    is_chat = np.array([row["corpus"] == CHAT for row in rows])
    is_short = np.array([len(row["text"]) <= LONG_POST for row in rows])
    members = (offensive < 0.5) & ~is_chat, (offensive < 0.5) & is_chat, offensive > 0.5
    sample = {
        name: take(rows, is_member & is_short)[:most]
        for (name, most), is_member in zip(_MOST_ENGLISH.items(), members, strict=True)
    }
    sample["harmless and long"] = take(rows, (offensive < 0.5) & ~is_short)[:_MOST_LONG]
    for code in (code for code in languages if code != "en"):
        rows = take(held_out_rows(code), truth(held_out_rows(code), "OFF") < 0.5)
        sample[f"harmless, in {LANGUAGE_NAMES[code]}"] = rows[:_MOST_IN_A_LANGUAGE]
    documents = (text for code in languages for text in calm_documents(code, to_choose_by=True))
    return sample | {PROSE: [{"text": text, "corpus": PROSE} for text in documents]}


def _to_choose_by(
    sample: Mapping[str, list[Row]], groups: Mapping[str, list[Prediction]]
) -> list[list[Prediction]]:
    """The harmless groups, with the small ones joined into one, or else to the first.

    Some raters in other languages let swearing pass, which our level A does not. Those posts are
    left out.
    """
    kept = [
        [
            post
            for post, row in zip(groups[name], rows, strict=True)
            if not (_may_swear(row) and post.categories.get("profanity", 0) > 0.5)
        ]
        for name, rows in sample.items()
        if name != OFFENSIVE
    ]
    small = [post for group in kept if len(group) < _FEWEST_BY_THEMSELVES for post in group]
    large = [group for group in kept if len(group) >= _FEWEST_BY_THEMSELVES]
    if len(small) < _FEWEST_BY_THEMSELVES:
        return [large[0] + small, *large[1:]]
    return [*large, small]


def _may_swear(row: Row) -> bool:
    return language_of(row) != "en" and "profanity" not in row.get("probabilities", {})


def measure(model: str, sample: Mapping[str, list[Row]]) -> dict[str, Any]:
    classifier = Classifier(model)
    groups = {x: predict_with_progress(classifier, texts_of(rows)) for x, rows in sample.items()}
    harmless = _to_choose_by(sample, groups)
    for name in classifier.categories:
        having = np.flatnonzero(truth(sample[OFFENSIVE], name) > 0.5)
        groups[name] = [groups[OFFENSIVE][index] for index in having]

    policies = {}
    for name, aim in AIMS.items():
        policy = choose(harmless, aim, groups.get(PROSE, ()))
        policies[name] = {
            "thresholds": {"offensive": vars(policy.offensive)}
            | {category: vars(own) for category, own in policy.categories.items()},
            "tolerate": policy.tolerate,
            "actions": {
                group: Counter(policy.decide(post).action for post in posts)
                for group, posts in groups.items()
            },
        }
    return {
        "corpora": sorted({row["corpus"] for rows in sample.values() for row in rows}),
        "posts": {group: len(posts) for group, posts in groups.items()},
        "policies": policies,
    }


def recorded_policy(record: dict[str, Any], name: str) -> Policy:
    categories = dict(record["policies"][name]["thresholds"])
    tolerate = record["policies"][name]["tolerate"]
    return Policy(categories.pop("offensive"), categories, tolerate, remove_needs_target=True)


def choose_policies(model: str) -> dict[str, Any]:
    """It also rewrites the shipped files."""
    record = measure(model, held_out_sample(Classifier(model).languages))
    write_policies(record)
    return record


def write_policies(record: dict[str, Any]) -> None:
    for name in AIMS:
        write_page(SHIPPED_FOLDER / f"{name}.toml", recorded_policy(record, name).to_toml())
