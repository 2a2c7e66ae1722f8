"""What brings a post to the front of the queue."""

from olid_hf.inference.policy import ACTIONS, BLOCK, SELF_HARM, Verdict
from olid_hf.inference.prediction import Prediction


def urgency(prediction: Prediction, verdict: Verdict) -> tuple[bool, int, bool, float]:
    is_blocked = (verdict.rule or "").startswith(BLOCK)
    action = ACTIONS.index(verdict.action)
    return is_at_risk(prediction, verdict), action, is_blocked, worst_score(prediction)


def is_at_risk(prediction: Prediction, verdict: Verdict) -> bool:
    """Whether the writer may harm themselves."""
    return verdict.rule == SELF_HARM or prediction.categories.get(SELF_HARM, 0) >= 0.5


def worst_score(prediction: Prediction) -> float:
    return max([prediction.scores.get("OFF", 0), *prediction.categories.values()])
