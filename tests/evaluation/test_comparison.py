from pathlib import Path

import numpy as np
import pytest

import olid_hf
from olid_hf import OlidError
from olid_hf.data.catalogue import read_olid
from olid_hf.saving import read_json

pytestmark = pytest.mark.usefixtures("olid_dir")


def record(system, level):
    return read_json(Path(__file__).parents[2] / "model_cards" / system / f"{level}.json")


def truth(split, level):
    return [row[f"subtask_{level}"] for row in read_olid(split) if row[f"subtask_{level}"]]


def test_recorded_systems_score_as_their_records_say():
    results = olid_hf.compare({"perfect": truth("test", "c")}, "c").results
    assert {"double-attention", "stacked-bilstm", "bert", "default"} <= results.keys()
    assert (results["perfect"].macro_f1, results["perfect"].lead) == (1, None)
    for name in [*results][1:]:
        figure = record(name, "c")["test"]["macro_f1"]
        assert (results[name].macro_f1, results[name].lead) == pytest.approx((figure, 1 - figure))
        assert results[name].p_value < 0.001


def test_a_system_is_no_different_from_itself():
    ids = list(map(int, record("tfidf", "b")["test"]["predictions"]))
    results = olid_hf.compare({"tfidf": ids}, "b", against=["tfidf"]).results
    same = results["tfidf (recorded)"]
    assert (same.lead, same.lead_interval, same.p_value) == (0, [0, 0], 1)


def test_a_fold_takes_its_own_posts_or_all_and_gives_the_recorded_figure():
    labels = np.array(truth("train", "c"))
    for mine in (labels, labels[olid_hf.folds("c")[2][1]]):
        results = olid_hf.compare({"mine": mine}, "c", folds=[2], against=["tfidf"]).results
        assert results["mine"].macro_f1 == 1
        assert results["tfidf"].macro_f1 == pytest.approx(
            record("tfidf", "c")["cv"]["fold_macro_f1"][2]
        )


def test_a_system_with_one_fit_stands_only_beside_that_fold():
    mine = {"mine": truth("train", "c")}
    one = olid_hf.compare(mine, "c", folds=[0], against=["bert"]).results["bert"]
    assert one.macro_f1 == pytest.approx(record("bert", "c")["cv"]["macro_f1"])
    with pytest.raises(OlidError, match=r"some folds only. Give folds=\[0\]"):
        olid_hf.compare(mine, "c", folds=range(5), against=["bert"])


def test_several_seeds_give_a_mean_and_a_deviation_and_never_the_best_run():
    right = truth("test", "b")
    result = olid_hf.compare({"mine": [right, ["TIN"] * 240]}, "b", against=[]).results["mine"]
    assert result.runs == pytest.approx([1, 0.4702], abs=1e-4)
    assert (result.mean, result.standard_deviation) == pytest.approx((0.7351, 0.3746), abs=1e-4)
    assert result.macro_f1 == min(result.runs)


def test_names_stay_text_in_both_formats():
    comparison = olid_hf.compare({"a_b & 5% | <i>": ["TIN"] * 240}, "b", against=["tfidf"])
    assert r"| a_b \& 5% \| \<i\> | 0.470 (" in comparison.to_markdown()
    assert r"a\_b \& 5\% \textbar{} $<$i$>$ & 0.470 (" in comparison.to_latex()
    assert "$-$0." in comparison.to_latex()


@pytest.mark.parametrize(
    ("mine", "options", "message"),
    [
        ([0] * 10, {}, "10 predictions, where 240"),
        ([[0.2, 0.8]] * 240, {}, "argmax"),
        (["OFF"] * 240, {}, "On level B.*TIN, UNT.*give its subtask"),
        ([0] * 240, {"folds": [5]}, "from 0 to 4"),
    ],
)
def test_what_cannot_be_compared_says_why(mine, options, message):
    with pytest.raises(OlidError, match=message):
        olid_hf.compare({"mine": mine}, "b", **options)
