"""The benchmarks measure what they say, and the page shows what they measured."""

from random import Random

import pytest
from keyword_model import keyword_checkpoint
from scipy.special import expit

from benchmarks import faithfulness, long_posts
from benchmarks.page import BENCHMARKS, PAGE, README, performance_page, readme, record_path
from olid_hf import Classifier
from olid_hf.evaluation.audit import model_sha256
from olid_hf.inference.checkpoint import locate
from olid_hf.saving import read_json


def test_the_page_is_what_the_records_give():
    assert PAGE.read_text(encoding="utf-8") == performance_page()
    assert README.read_text(encoding="utf-8") == readme()


@pytest.mark.parametrize(
    ("name", "model"), [(name, model) for name, one in BENCHMARKS.items() for model in one.MODELS]
)
def test_the_record_is_of_the_model_that_ships(name, model):
    measured = read_json(record_path(name, model))["model_sha256"]
    assert measured == model_sha256(locate(model)), "run python -m benchmarks"


def test_an_insult_is_found_only_if_the_span_holds_it(tmp_path, monkeypatch):
    classifier = Classifier(keyword_checkpoint(tmp_path))
    monkeypatch.setattr(long_posts, "INSULTS", ["you idiot", "you unknown word"])
    calm = ["fine"] * 301
    assert long_posts._trial(classifier, calm, 300, Random(0)) == {"false_alarms": 0, "found": 0.5}
    rude = ["idiot", *calm[1:]]
    assert long_posts._trial(classifier, rude, 300, Random(0)) == {"false_alarms": 1, "found": 0}


def test_faithfulness_of_a_model_that_reads_one_word(tmp_path, monkeypatch):
    posts = ["a b c d idiot e f g h i", "a b c d e f g h i j"] * 200
    monkeypatch.setattr(faithfulness, "tweets", lambda: posts)
    record = faithfulness.measure(keyword_checkpoint(tmp_path))
    assert record["posts"] == 200
    for removal in record["removals"]:
        assert removal["top"] == pytest.approx({"score": expit(-4), "flagged": 0})
        assert removal["random"]["flagged"] == pytest.approx(1 - removal["words"] / 10, abs=0.08)
