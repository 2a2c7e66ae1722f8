import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from olid_hf.evaluation.label_scores import average_precision, roc_auc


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
