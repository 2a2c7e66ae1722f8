"""Choose the three shipped policies on held-out posts: `python -m benchmarks.policies`.

It rewrites the policies, their record and the tables in docs/policy.md. A threshold is set by the
harmless posts alone, so it depends neither on how common offence is nor on having many examples
of a rare category.
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.generated_part import with_generated
from olid_hf import DEFAULT_MODEL, Classifier, Policy, Prediction
from olid_hf.corpora.catalogue import CORPORA
from olid_hf.corpora.folds import pooled_fold, texts_of
from olid_hf.corpora.labels import given_probabilities
from olid_hf.corpora.pooling import training_rows
from olid_hf.evaluation.audit import model_sha256
from olid_hf.heads import KNOWN
from olid_hf.inference.policy import ACTIONS, SHIPPED_FOLDER, Thresholds
from olid_hf.saving import write_json

RECORD = Path(__file__).parent / "policies.json"
PAGE = Path(__file__).parents[1] / "docs/policy.md"


class Aim(NamedTuple):
    """The shares of harmless posts that may reach level A's thresholds, and swearing's fate."""

    review: float
    remove: float
    swearing: str


AIMS = {
    "strict": Aim(review=0.15, remove=0.03, swearing="remove"),
    "standard": Aim(review=0.08, remove=0.01, swearing="review"),
    "relaxed": Aim(review=0.03, remove=0.003, swearing="allow"),
}
_CATEGORY_SHARE = 0.2
# Hardly any harmless post scores on a rare category, which is no reason to act on a faint score.
_LEAST = {"review": 0.25, "remove": 0.7}
_STEPS = np.array([*range(10, 1000, 10), 995, 999]) / 1000
_LEAST_EXAMPLES = 30


def choose(harmless: list[Prediction], aim: Aim) -> Policy:
    def thresholds(scores: list[float], share: float, sternest: str = "remove") -> Thresholds:
        reached = (np.array(scores)[:, None] >= _STEPS).mean(0)
        lowest = {}
        for action in ACTIONS[1 : ACTIONS.index(sternest) + 1]:
            fits = (reached <= getattr(aim, action) * share) & (_LEAST[action] <= _STEPS)
            lowest[action] = next(iter(_STEPS[fits]), None)
        return Thresholds(**lowest)

    categories = {
        name: thresholds(
            [post.categories[name] for post in harmless],
            _CATEGORY_SHARE,
            aim.swearing if name == "profanity" else "remove",
        )
        for name in harmless[0].categories
    }
    return Policy(
        thresholds([post.scores["OFF"] for post in harmless], 1),
        categories,
        tolerate=["profanity"] if "profanity" in categories and aim.swearing != "remove" else [],
    )


def measure(model: str) -> dict[str, Any]:
    names = [x.name for x in CORPORA.values() if x.language == "en" and not x.report_only]
    rows = [row for row in training_rows(names) if pooled_fold(row["text"], 0) == 0]
    given = dict(zip(KNOWN.labels, given_probabilities(rows, KNOWN).T, strict=True))
    classifier = Classifier(model)
    predictions = classifier.predict(texts_of(rows))
    # Posts on which the raters were evenly split, and those with no label, are in no group.
    members = {"harmless": given["OFF"] < 0.5, "offensive": given["OFF"] > 0.5}
    members |= {name: given[name] > 0.5 for name in classifier.categories if name in given}
    groups = {
        name: [predictions[i] for i in np.flatnonzero(is_member) if not predictions[i].skipped]
        for name, is_member in members.items()
    }
    policies = {}
    for name, aim in AIMS.items():
        policy = choose(groups["harmless"], aim)
        policies[name] = {
            "thresholds": {"offensive": vars(policy.offensive)}
            | {category: vars(own) for category, own in policy.categories.items()},
            "tolerate": policy.tolerate,
            "actions": {
                group: Counter(policy.decide(post).action for post in posts)
                for group, posts in groups.items()
            },
        }
    sizes = {group: len(posts) for group, posts in groups.items()}
    setting = {"model_sha256": model_sha256(Path(model)), "corpora": names, "posts": sizes}
    return setting | {"policies": policies}


def recorded_policy(record: dict[str, Any], name: str) -> Policy:
    categories = dict(record["policies"][name]["thresholds"])
    return Policy(categories.pop("offensive"), categories, record["policies"][name]["tolerate"])


def manual_page(record: dict[str, Any]) -> str:
    policies = record["policies"]

    def table(corner: str, rows: dict[str, list[str]]) -> str:
        lines = [[corner, *policies], ["---"] * (len(policies) + 1)]
        lines += [[title, *cells] for title, cells in rows.items()]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    thresholds = {
        f"`{rule}`": [
            " / ".join(str(value or "never") for value in policy["thresholds"][rule].values())
            for policy in policies.values()
        ]
        for rule in policies["standard"]["thresholds"]
    }
    outcomes = {
        f"{size:,} labelled {group}": [
            " / ".join(f"{policy['actions'][group].get(x, 0) / size:.1%}" for x in ACTIONS[1:])
            for policy in policies.values()
        ]
        for group, size in record["posts"].items()
        if size >= _LEAST_EXAMPLES
    }
    tables = table("Review / remove from", thresholds), table("Reviewed / removed of", outcomes)
    return with_generated(PAGE, "\n".join(tables))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.policies", description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="an ONNX checkpoint's folder")
    record = measure(parser.parse_args().model)
    write_json(RECORD, record)
    for name in AIMS:
        text = recorded_policy(record, name).to_toml()
        (SHIPPED_FOLDER / f"{name}.toml").write_text(text, encoding="utf-8")
    PAGE.write_text(manual_page(record), encoding="utf-8")
    print(f"Wrote {SHIPPED_FOLDER}, {RECORD} and {PAGE}.")


if __name__ == "__main__":
    main()
