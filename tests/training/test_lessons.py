"""What a student is taught: filled labels, copies, token marks and calibration."""

import numpy as np
import pytest
import torch
from scipy.special import expit, logit
from tiny import tiny_tokenizer

from olid_hf.corpora.labels import given_probabilities
from olid_hf.generated.marks import with_marks, without_marks
from olid_hf.heads import CATEGORIES, KNOWN, Heads, known_heads
from olid_hf.training.distillation import calibration
from olid_hf.training.distillation.copies import UNMARKED, marked_text, with_copies
from olid_hf.training.distillation.span_training import CLEAN, OFFENDS, UNKNOWN, encode_marked
from olid_hf.training.distillation.targets import fill, mean_of_known


def filled(gold, vote, gold_share=0.5):
    arrays = (given_probabilities([{"probabilities": given}], KNOWN) for given in (gold, vote))
    return dict(zip(KNOWN.labels, fill(*arrays, KNOWN, gold_share)[0].tolist(), strict=True))


def test_a_teacher_fills_what_is_unknown_and_shares_what_is_known():
    vote = {"NOT": 0.4, "OFF": 0.6, "TIN": 0.5, "UNT": 0.5, "threat": 0.3}
    targets = filled({"NOT": 0, "OFF": 1}, vote)
    assert [targets[x] for x in ("OFF", "TIN", "threat")] == pytest.approx([0.8, 0.4, 0.3])
    assert np.isnan(targets["sexual"])


def test_a_post_that_is_not_hate_is_offensive_only_for_another_reason():
    vote = {"NOT": 0.1, "OFF": 0.9, "identity_attack": 0.9, "profanity": 0.05}
    assert filled({"identity_attack": 0}, vote)["OFF"] == pytest.approx(0.05)
    assert filled({"identity_attack": 0}, vote | {"profanity": 0.95})["OFF"] == pytest.approx(0.9)
    assert filled({}, vote)["OFF"] == pytest.approx(0.9)


def test_a_voter_with_no_view_is_left_out():
    votes = [np.array([0.2, np.nan, np.nan]), np.array([0.4, 0.6, np.nan])]
    assert mean_of_known(votes) == pytest.approx([0.3, 0.6, np.nan], nan_ok=True)


def test_a_copy_keeps_the_target_and_the_span_of_its_rude_part():
    # Two-letter words have no disguise, so the marker survives in every copy.
    texts = ["so it is ok by me, as it is", with_marks("oh zq", [(3, 5)])] * 200
    targets = np.array([[0.95, 0.05], [0.2, 0.8]] * 200)
    texts, targets = with_copies(texts, targets, known_heads("a"), ["table"], 0)
    assert any("zq" in text and "by me" in text for text in texts)
    for marked, target in zip(texts, targets, strict=True):
        text, spans = without_marks(marked)
        assert ([text[slice(*span)] for span in spans], target[1]) in [(["zq"], 0.8), ([], 0.05)]


def test_tokens_are_marked_only_where_the_spans_are_known():
    text = "you stupid post"
    marked = marked_text({"text": text, "spans": [(0, 3, 0.33), (4, 10, 0.67)]}, 1.0)
    calm, unknown = marked_text({"text": text}, 0.0), marked_text({"text": text}, 0.9)
    assert UNMARKED in unknown
    tokenizer = tiny_tokenizer("student").backend_tokenizer
    encoded = encode_marked(tokenizer, [marked, calm, unknown], 128)
    assert [one["input_ids"] for one in encoded] == [tokenizer.encode(text).ids] * 3
    expected = [[CLEAN, CLEAN, OFFENDS, CLEAN], [CLEAN] * 4, [UNKNOWN] * 4]
    assert [one["marks"] for one in encoded] == expected


@pytest.mark.parametrize("spans", [[], [(4, 10, 0.33)], [(0, 30, 1.0), (31, 60, 1.0)]])
def test_an_offensive_post_without_a_short_agreed_span_teaches_no_token(spans):
    text = "you stupid post " * 4
    assert marked_text({"text": text, "spans": spans}, 0.9) == text + UNMARKED


def test_calibration_undoes_a_known_distortion_inside_the_last_layer():
    random = np.random.default_rng(0)
    true_logits = random.normal(0, 2, (20_000, 5))
    true = (random.random(true_logits.shape) < expit(true_logits)).astype(float)
    true[:, 4] = np.nan
    scores = expit(2 * true_logits + 1)
    scaling = calibration.fit_scaling(true, scores, Heads([CATEGORIES]))
    assert scaling == pytest.approx(np.array([[0.5] * 4 + [1], [-0.5] * 4 + [0]]), abs=0.05)

    layer, inputs = torch.nn.Linear(3, 5), torch.randn(4, 3)
    before = layer(inputs).sigmoid().detach().numpy()
    calibration.scale_last_layer(layer, scaling)
    assert layer(inputs).detach() == pytest.approx(
        logit(calibration.scaled(before, scaling)), abs=1e-4
    )
