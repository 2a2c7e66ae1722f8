import numpy as np
import pytest
from scipy.special import betaincinv

from olid_hf.evaluation.proportions import bound_reaches, lower_bound


@pytest.mark.parametrize("risk", [0.01, 0.025, 0.05])
@pytest.mark.parametrize("trials", [1, 2, 30, 1000, 1_000_000])
def test_the_bound_is_scipys(trials, risk):
    hits = np.array([0.01, 0.5, 1, *np.linspace(0, trials, 13)[1:], trials - 0.5])
    expected = betaincinv(hits, trials - hits + 1, risk)
    np.testing.assert_allclose(lower_bound(hits, trials, risk), expected, rtol=1e-8, atol=1e-15)
    for target in (0.001, 0.3, 0.9, 0.999):
        assert (bound_reaches(hits, trials, risk, target) == (expected >= target)).all()


def test_no_success_bounds_nothing():
    assert lower_bound([0, 0], [0, 9], 0.05).tolist() == [0, 0]
    assert lower_bound([], 0, 0.05).tolist() == []
