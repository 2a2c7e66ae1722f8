import numpy as np
import pytest
from scipy.special import betaincinv
from scipy.stats import binomtest

from olid_hf import OlidError
from olid_hf.evaluation.thresholds import (
    RISK,
    bound_reaches,
    choose_threshold,
    lower_bound,
    proportion_interval,
)

SAMPLES = 1000
# Three standard errors of a rate that is measured on this many samples.
TOLERATED = RISK + 3 * (RISK * (1 - RISK) / SAMPLES) ** 0.5


def calibrated_sample(rng, rows):
    """At threshold t, the true precision is (1 + t) / 2 and the true recall 1 - t²."""
    scores = rng.random(rows)
    return rng.random(rows) < scores, scores


@pytest.mark.parametrize(
    ("measure", "truth_at"), [("precision", lambda t: (1 + t) / 2), ("recall", lambda t: 1 - t**2)]
)
def test_the_promise_holds_for_the_population_and_is_not_timid(measure, truth_at):
    rng = np.random.default_rng(0)
    choices = [choose_threshold(*calibrated_sample(rng, 400), measure, 0.8) for _ in range(SAMPLES)]
    achieved = np.array([truth_at(c.threshold) for c in choices if c.threshold is not None])
    assert len(achieved) > SAMPLES / 2
    assert (achieved < 0.8).sum() / SAMPLES <= TOLERATED
    assert np.median(achieved) < 0.9


def test_an_unreachable_precision_is_seldom_promised_where_a_plain_search_often_would():
    rng = np.random.default_rng(0)
    ours = plain = 0
    for _ in range(SAMPLES):
        offensive, scores = rng.random(400) < 0.695, np.linspace(1, 0, 400)
        ours += choose_threshold(offensive, scores, "precision", 0.7).threshold is not None
        plain += bound_reaches(offensive.cumsum(), np.arange(1, 401), RISK, 0.7).any()
    assert ours / SAMPLES <= TOLERATED < plain / SAMPLES / 2


@pytest.mark.parametrize(("positives", "supported"), [(58, False), (59, True)])
def test_95_percent_recall_takes_59_offensive_posts(positives, supported):
    scores = np.linspace(0.61237, 1, positives)
    choice = choose_threshold([True] * positives, scores, "recall", 0.95)
    assert choice.threshold == (0.6123 if supported else None)
    assert choice.highest_supported_target == pytest.approx(RISK ** (1 / positives))


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_the_highest_supported_target_is_just_that(measure):
    sample = calibrated_sample(np.random.default_rng(1), 200)
    highest = choose_threshold(*sample, measure, 0.999).highest_supported_target
    assert choose_threshold(*sample, measure, highest).threshold is not None
    assert choose_threshold(*sample, measure, highest + 1e-6).threshold is None


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_tied_and_nearly_tied_scores_are_cut_where_the_classes_part(measure):
    offensive = np.arange(400) < 200
    choice = choose_threshold(offensive, np.where(offensive, 0.9999993, 0.9999991), measure, 0.9)
    assert 0.9999991 < choice.threshold <= 0.9999993
    assert (choice.sample_precision, choice.sample_recall) == (1, 1)


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_tiny_samples_support_nothing(measure):
    assert choose_threshold([False], [0.4], measure, 0.5).threshold is None
    with pytest.raises(OlidError, match="between 0 and 1"):
        choose_threshold([True], [0.4], measure, 90)


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_proportion_intervals_are_scipys_exact_ones(hits):
    expected = binomtest(hits, 20).proportion_ci(0.95)
    assert proportion_interval(hits / 20, 20, 0.05) == pytest.approx(list(expected))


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
