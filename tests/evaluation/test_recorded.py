from pathlib import Path

import pytest

from olid_hf import OlidError, compare, folds, recorded
from olid_hf.evaluation.records import read_record
from olid_hf.evaluation.scores import macro_f1

RECORDS = Path(__file__).parents[2] / "model_cards"


@pytest.mark.parametrize("system", ["double-attention", "bert"])
@pytest.mark.parametrize("split", ["test", "held_out"])
def test_it_gives_the_posts_and_predictions_behind_a_record(olid_dir, system, split):
    record, posts = read_record(RECORDS / system / "c.json"), recorded(system, "c", split)
    scores = record.test if split == "test" else record.cv
    assert len(posts) == scores.rows
    assert posts.features["prediction"].names == scores.labels
    found = macro_f1(list(posts["label"]), list(posts["prediction"]), 3)
    assert found == pytest.approx(scores.macro_f1)


def test_an_unknown_system_is_answered_with_the_known_ones(olid_dir):
    with pytest.raises(OlidError, match=r"Choose from: .*double-attention"):
        recorded("bilstm-pos", "a")


def test_a_level_may_be_named_in_capitals(olid_dir):
    answers = list(recorded("bert", "C")["prediction"])
    assert answers == list(recorded("bert", "c")["prediction"])
    assert compare({"mine": answers}, "C", against=["bert"]).results["bert"].lead == 0
    assert folds("C") == folds("c")
