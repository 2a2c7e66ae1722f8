import numpy as np
import pytest
from keyword_model import moderation_checkpoint

from olid_hf import Classifier, OlidError, Policy
from olid_hf.inference.backend import Details
from olid_hf.inference.marking import strongest_of_passage


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return moderation_checkpoint(tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize("threshold", [None, 0, 0.2, 0.7, 0.99])
def test_a_post_has_a_span_exactly_when_it_is_off(model, threshold):
    classifier = Classifier(model)
    posts = ["hello", "?!", "oh meh", "clowns", "idiot", "hopeless", "so " * 300 + "meh"]
    flagged = [one.subtask_a == "OFF" for one in classifier.predict(posts, threshold=threshold)]
    assert [classifier.censor(post, "#", threshold) != post for post in posts] == flagged


def test_a_threshold_is_checked(model):
    with pytest.raises(OlidError, match="from 0 to 1"):
        Classifier(model).find_spans("idiot", 50)


def test_what_a_policy_flags_has_a_span_but_a_disclosure_has_none(model):
    classifier = Classifier(model, Policy({"review": 0.2}, block=["c++", "(((they)))"]))
    assert classifier.censor("oh meh") == "oh ***"
    assert classifier.censor("c++ or (((they)))?") == "*** or **********?"
    assert classifier.find_spans("so hopeless") == []


@pytest.mark.parametrize(
    ("logits", "marked"),
    [([9, -3, -9, -4, -9, 9], "b"), ([9, -3, -9, -9, -4, 9], "a b !")],
)
def test_the_fallback_is_the_passages_strongest_word_or_all_of_it(logits, marked):
    text, offsets = "x a b !", [(0, 0), (0, 1), (1, 3), (3, 5), (5, 7), (0, 0)]
    details = Details(np.zeros(2), np.array(offsets), np.array(logits, float), np.array([2, 6]))
    assert [text[start:end] for start, end in strongest_of_passage(text, details)] == [marked]
