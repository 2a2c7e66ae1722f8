import numpy as np

from olid_hf.evaluation.scores import macro_f1
from olid_hf.training.calibration import cross_fitted_decisions, decide, tune_offsets


def rare_class(count=2000):
    """Calibrated probabilities that seldom reach one half."""
    random = np.random.default_rng(0)
    chance = random.beta(1, 7, count)
    return np.column_stack([1 - chance, chance]), (random.random(count) < chance).astype(int)


def test_offsets_bring_out_a_rare_class():
    probabilities, true = rare_class()
    tuned = decide(probabilities[1000:], tune_offsets(probabilities[:1000], true[:1000]))
    plain = probabilities[1000:].argmax(1)
    assert macro_f1(true[1000:], tuned, 2) > macro_f1(true[1000:], plain, 2) + 0.05


def test_a_folds_own_labels_do_not_move_its_decisions():
    probabilities, true = rare_class()
    folds = np.arange(len(true)) % 5
    before = cross_fitted_decisions(probabilities, true, folds)
    after = cross_fitted_decisions(probabilities, np.where(folds == 0, 1 - true, true), folds)
    assert (before == after)[folds == 0].all()
    assert (before != after)[folds != 0].any()
