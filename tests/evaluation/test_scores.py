import json

import numpy as np
import pytest
from scipy.stats import bootstrap, permutation_test
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    precision_recall_fscore_support,
    roc_auc_score,
)

from olid_hf import OlidError
from olid_hf.data.catalogue import read_olid
from olid_hf.evaluation.scores import (
    average_precision,
    character_f1,
    macro_f1,
    paired_difference,
    paired_p_value,
    roc_auc,
    score,
)
from olid_hf.heads import LABELS


def rows_of(confusion):
    cells = [cell for cell, count in np.ndenumerate(confusion) for _ in range(count)]
    return np.array(cells).T


def noisy_copy(true, share, rng):
    return np.where(rng.random(len(true)) < share, rng.integers(3, size=len(true)), true)


@pytest.mark.parametrize(
    ("labels", "confusion", "f1", "accuracy"),
    [
        (["OFF", "NOT"], [[131, 109], [42, 578]], 0.7594, 0.8244),
        (["TIN", "UNT"], [[212, 1], [25, 2]], 0.5378, 0.8917),
        (["GRP", "IND", "OTH"], [[48, 30, 0], [11, 89, 0], [15, 20, 0]], 0.4588, 0.6432),
    ],
)
def test_paper_2s_confusion_matrices_give_its_scores(labels, confusion, f1, accuracy):
    scores = score(*rows_of(confusion), labels)
    assert (round(scores.macro_f1, 4), round(scores.accuracy, 4)) == (f1, accuracy)
    assert scores.confusion == confusion
    assert scores.interval[0] < f1 < scores.interval[1]


@pytest.mark.parametrize(
    ("level", "label", "f1", "accuracy"),
    [
        ("a", "NOT", 0.4189, 0.7209),
        ("a", "OFF", 0.2182, 0.2790),
        ("b", "TIN", 0.4702, 0.8875),
        ("b", "UNT", 0.1011, 0.1125),
        ("c", "GRP", 0.1787, 0.3662),
        ("c", "IND", 0.2130, 0.4695),
        ("c", "OTH", 0.0941, 0.1643),
    ],
)
def test_constant_baselines_on_olid_match_paper_1(olid_dir, level, label, f1, accuracy):
    labels = LABELS[level]
    names = [row[f"subtask_{level}"] for row in read_olid("test", olid_dir)]
    true = [labels.index(name) for name in names if name]
    scores = score(true, [labels.index(label)] * len(true), labels)
    assert (scores.macro_f1, scores.accuracy) == pytest.approx((f1, accuracy), abs=1e-4)


def test_per_class_scores_survive_json():
    scores = score(*rows_of([[578, 42], [109, 131]]), LABELS["a"]).model_dump()
    assert json.loads(json.dumps(scores)) == scores
    assert scores["per_class"]["OFF"] == pytest.approx(
        {"precision": 131 / 173, "recall": 131 / 240, "f1": 262 / 413, "support": 240}
    )


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 200])
def test_macro_f1_is_scikit_learns_even_when_a_class_is_absent(rows):
    true, predicted = np.random.default_rng(rows).integers(3, size=(2, rows))
    expected = f1_score(true, predicted, average="macro")
    assert macro_f1(true, predicted, 3) == pytest.approx(expected)
    by_class = precision_recall_fscore_support(true, predicted, labels=range(3), zero_division=0)
    ours = [list(one.values()) for one in score(true, predicted, "xyz").per_class.values()]
    np.testing.assert_allclose(ours, np.transpose(by_class))


def test_the_p_value_is_scipys_exact_permutation_test():
    true = np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 2])
    first, second = [0, 0, 0, 1, 1, 1, 1, 2, 2, 0], [0, 1, 2, 0, 1, 0, 2, 2, 1, 2]
    exact = permutation_test(
        (first, second),
        lambda p, q: macro_f1(true, p, 3) - macro_f1(true, q, 3),
        permutation_type="samples",
    )
    assert paired_p_value(true, first, second, "xyz") == pytest.approx(exact.pvalue, abs=0.015)
    assert paired_p_value(true, first, first, "xyz") == 1


def test_intervals_agree_with_resampling_the_rows_themselves():
    rng = np.random.default_rng(0)
    true = rng.choice(3, size=400, p=[0.6, 0.3, 0.1])
    first = noisy_copy(true, 0.3, rng)
    second = noisy_copy(first, 0.2, rng)

    def by_rows(statistic, *columns):
        options = {"paired": True, "vectorized": False, "method": "percentile", "rng": rng}
        return list(bootstrap(columns, statistic, n_resamples=4000, **options).confidence_interval)

    single = by_rows(lambda t, p: macro_f1(t, p, 3), true, first)
    paired = by_rows(lambda t, p, q: macro_f1(t, p, 3) - macro_f1(t, q, 3), true, first, second)
    assert score(true, first, "xyz").interval == pytest.approx(single, abs=0.004)
    assert paired_difference(true, first, second, "xyz").interval == pytest.approx(
        paired, abs=0.004
    )


def test_paired_verdicts():
    rng = np.random.default_rng(0)
    true = rng.integers(3, size=500)
    good, bad = noisy_copy(true, 0.1, rng), noisy_copy(true, 0.5, rng)
    assert paired_difference(true, good, bad, "xyz").verdict == "better"
    assert paired_difference(true, bad, good, "xyz").verdict == "worse"
    same = paired_difference(true, good, good, "xyz")
    assert (same.interval, same.verdict) == ([0, 0], "no clear difference")


@pytest.mark.parametrize(
    ("true", "predicted", "message"),
    [
        ([], [], "no rows"),
        ([0, 1], [0], "one class id a row"),
        ([0, 2], [0, 1], "from 0 to 1"),
        ([0, -100], [0, 1], "from 0 to 1"),
        ([0, 1], [0.2, 0.9], "whole numbers"),
    ],
)
def test_bad_ids_are_refused(true, predicted, message):
    with pytest.raises(OlidError, match=message):
        score(true, predicted, LABELS["a"])


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_the_scores_are_scikit_learns_with_and_without_ties(decimals):
    random = np.random.default_rng(decimals)
    scores = random.random(300)
    holds, scores = random.random(300) < scores / 2, scores.round(decimals)
    assert roc_auc(holds, scores) == pytest.approx(roc_auc_score(holds, scores))
    assert average_precision(holds, scores) == pytest.approx(average_precision_score(holds, scores))


@pytest.mark.parametrize("holds", [[], [True, True], [False]])
def test_there_is_no_score_without_posts_of_both_kinds(holds):
    scores = [0.3] * len(holds)
    assert (roc_auc(holds, scores), average_precision(holds, scores)) == (None, None)


@pytest.mark.parametrize(
    ("gold", "found", "expected"),
    [
        ([], [], 1),
        ([], [(0, 3)], 0),
        ([(0, 3)], [], 0),
        ([(0, 4), (10, 12)], [(2, 6)], 2 * 2 / (6 + 4)),
        ([(0, 4)], [(0, 3), (1, 4)], 1),
        ([(0, 4, 2 / 3), (4, 8, 1 / 3)], [(0, 4)], 1),
        ([(0, 4, sum([1 / 18] * 9))], [], 1),
    ],
)
def test_a_post_is_scored_on_the_characters_that_most_raters_marked(gold, found, expected):
    assert character_f1([gold], [found]) == pytest.approx(expected)


def test_each_post_counts_the_same_however_long_its_spans():
    assert character_f1([[(0, 100)], [(0, 1)]], [[(0, 100)], []]) == 0.5
