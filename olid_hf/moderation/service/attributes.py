"""Perspective's attributes, in terms of our scores and of the policy's verdict."""

from collections.abc import Callable
from dataclasses import replace

from olid_hf.heads import OFFENCES
from olid_hf.inference.classifier import Classifier
from olid_hf.inference.policy import BLOCK, Policy, Thresholds
from olid_hf.inference.prediction import Prediction
from olid_hf.moderation.service.scorer import is_unread

Attribute = Callable[[Prediction, Policy | None], float]

# Under a policy, TOXICITY is moved into its action's range. Clients hold posts from some threshold
# up to 0.9, so all of them hold what the policy wants a moderator to see.
_RANGES = {"allow": (0.0, 0.89), "review": (0.91, 0.94), "remove": (0.95, 1.0)}
# The score of a comment that goes to a moderator unread.
UNREAD = _RANGES["review"][0]

# All that Perspective had, without `_EXPERIMENTAL`. A model answers some of them.
PERSPECTIVES = {
    *("TOXICITY", "SEVERE_TOXICITY", "IDENTITY_ATTACK", "INSULT", "PROFANITY", "THREAT"),
    *("SEXUALLY_EXPLICIT", "FLIRTATION", "TOXICITY_FAST"),
    *("ATTACK_ON_AUTHOR", "ATTACK_ON_COMMENTER", "INCOHERENT", "INFLAMMATORY"),
    *("LIKELY_TO_REJECT", "OBSCENE", "SPAM", "UNSUBSTANTIAL"),
    *("AFFINITY", "COMPASSION", "CURIOSITY", "NUANCE", "PERSONAL_STORY", "REASONING", "RESPECT"),
}

_NAMES = {"sexual": "SEXUALLY_EXPLICIT"}
_SEVERE_NEEDS = {"OFF", *OFFENCES} - {"sexual"}


def attributes_of(classifier: Classifier) -> dict[str, Attribute]:
    """Those that this model can answer. Any category counts, under its name in capitals."""
    labels = classifier.heads.labels
    attributes: dict[str, Attribute] = {"TOXICITY": _toxicity} if "OFF" in labels else {}
    attributes |= {_NAMES.get(x, x.upper()): _category(x) for x in classifier.categories}
    if _SEVERE_NEEDS.issubset(labels):
        attributes["SEVERE_TOXICITY"] = _severity
    return attributes


def _category(name: str) -> Attribute:
    def score(prediction: Prediction, _: Policy | None) -> float:
        # A category is absent where it depends on a label that the post does not have.
        return UNREAD if is_unread(prediction) else prediction.categories.get(name, 0.0)

    return score


def _toxicity(prediction: Prediction, policy: Policy | None) -> float:
    """The probability of OFF, moved no further than it takes to agree with the policy."""
    score = UNREAD if is_unread(prediction) else prediction.scores["OFF"]
    if policy is None or prediction.action is None:
        return score
    action, rule = prediction.action, prediction.rule or ""
    if action == "remove" and rule.startswith(BLOCK):
        return 1.0
    if action == "review" and rule in policy.tolerate:
        # What is tolerated is for its own attribute to report, such as PROFANITY.
        others = {x: t for x, t in policy.categories.items() if x not in policy.tolerate}
        # The prediction says which listed words it has, and long lists are slow to copy.
        lenient = replace(policy, categories=others, allow=(), block=(), review=())
        verdict = lenient.decide(prediction)
        action, rule = verdict.action, verdict.rule or ""
    if rule.startswith("tolerate: "):
        rest = (p for name, p in prediction.categories.items() if name not in policy.tolerate)
        return min(score, max(rest, default=0.0))
    if action == "allow" and policy.offensive == Thresholds():
        return score  # Such a policy has no opinion on how offensive a post may be.
    least, most = _RANGES[action]
    return min(max(score, least), most)


def _severity(prediction: Prediction, policy: Policy | None) -> float:
    """A threat, an attack on an identity, or an insult with swearing; never above TOXICITY."""
    if is_unread(prediction):
        return UNREAD
    scores = prediction.categories
    abuse = scores.get("insult", 0.0) * scores.get("profanity", 0.0)
    worst = max(scores.get("threat", 0.0), scores.get("identity_attack", 0.0), abuse)
    return min(worst, prediction.scores["OFF"], _toxicity(prediction, policy))
