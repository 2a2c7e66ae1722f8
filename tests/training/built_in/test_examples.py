"""What a built-in model is taught: filled labels, typed copies, token marks and calibration."""

import re
from collections import Counter
from random import Random

import numpy as np
import pytest
import torch
from scipy.special import expit, logit
from tiny import tiny_model, tiny_tokenizer

from olid_hf.data.disguises import without_marks
from olid_hf.data.rows import given_probabilities
from olid_hf.heads import KNOWN, OFFENCES, Head, Heads
from olid_hf.training import calibration
from olid_hf.training.built_in import examples
from olid_hf.training.built_in.student import (
    CLEAN,
    OFFENDS,
    UNKNOWN,
    Student,
    encode_marked,
    worst_passages,
)
from olid_hf.training.built_in.written_posts import written_rows

OFF = KNOWN.labels.index("OFF")


def example(gold, vote=None, gold_share=0.5, text="a post", **more):
    row = {"text": text, "corpus": "one", "probabilities": gold, **more}
    votes = given_probabilities([{"probabilities": vote or {}}], KNOWN)
    return examples.from_people([row], votes, KNOWN, gold_share)[0]


def taught(*arguments, **options):
    """Each known label's target and weight."""
    *_, targets, weights = example(*arguments, **options)
    return {x: (y, z) for x, y, z in zip(KNOWN.labels, targets, weights, strict=True) if z}


def test_a_teacher_fills_what_is_unknown_and_shares_what_is_known():
    vote = {"NOT": 0.4, "OFF": 0.6, "TIN": 0.5, "UNT": 0.5, "threat": 0.3}
    found = taught({"NOT": 0, "OFF": 1}, vote)
    expected = np.array([(0.8, 1), (0.5, 0.8), (0.3, 1)])
    assert [found[x] for x in ("OFF", "TIN", "threat")] == pytest.approx(expected)
    assert "sexual" not in found


def test_a_teacher_that_only_fills_gaps_never_outvotes_people():
    vote = {"NOT": 0.9, "OFF": 0.1, "TIN": 0.5, "UNT": 0.5, "threat": 0.3, "profanity": 0.2}
    found = taught({"NOT": 0, "OFF": 1}, vote, gold_share=1)
    expected = np.array([(1, 1), (0.3, 0.15), (0.2, 0.35)])
    assert [found[x] for x in ("OFF", "threat", "profanity")] == pytest.approx(expected)
    assert "TIN" not in found


def test_a_post_that_is_not_hate_is_offensive_only_for_another_reason():
    vote = {"NOT": 0.1, "OFF": 0.9, "identity_attack": 0.9, "profanity": 0.05}
    assert taught({"identity_attack": 0}, vote)["OFF"][0] == pytest.approx(0.05)
    swearing = vote | {"profanity": 0.95}
    assert taught({"identity_attack": 0}, swearing)["OFF"][0] == pytest.approx(0.9)
    assert taught({}, vote)["OFF"][0] == pytest.approx(0.9)


@pytest.mark.parametrize("guess", [0.02, 0.6])
def test_a_guess_at_level_a_counts_far_less_than_a_persons_label(guess):
    vote = {"NOT": 1 - guess, "OFF": guess, "insult": guess}
    assert 0 < taught({"identity_attack": 0}, vote, gold_share=1)["OFF"][1] < 0.4
    assert taught({"identity_attack": 0}, vote, gold_share=1)["identity_attack"] == (0, 1)


def test_self_harm_is_only_ever_a_guess_on_a_real_post():
    harmless = {"NOT": 1, "OFF": 0}
    assert taught(harmless, gold_share=1)["self_harm"] == pytest.approx((0, 0.35))
    told = taught(harmless, {"self_harm": 0.9}, gold_share=1)["self_harm"]
    assert told == pytest.approx((0.9, 0.35))


def test_calm_prose_gives_harmless_examples_of_every_length_in_its_own_language():
    text = " ".join(f"Satz Nummer {number} ist ruhig und friedlich." for number in range(100))
    made = examples.from_prose([{"text": text, "corpus": "articles-de"}], 100, KNOWN, Random(0))
    assert {(one.language, one.targets[OFF], one.weights[OFF] > 0) for one in made} == {
        ("de", 0, True)
    }
    lengths = [len(one.text.split()) for one in made]
    assert min(lengths) < 5 and 7 in lengths and max(lengths) > 100  # noqa: PT018


def test_a_post_amid_calm_text_keeps_its_target_and_its_span():
    # Two-letter words have no disguise, so the marker survives in every copy.
    rude = example({"NOT": 0.1, "OFF": 0.9}, text="oh my, a zq", spans=[(9, 11, 1.0)])
    calm = example({"NOT": 0.95, "OFF": 0.05}, text="so it is ok by me")
    rng = Random(0)
    made = examples.in_calm_context([rude, calm], [{"text": "it is up to us"}], 200, KNOWN, rng)
    assert all(
        "it is up to" in re.sub(r"oh my.*?\ue001\.? |so it.*?me\.? |[.,:]", "", x.text)
        for x in made
    )
    found = Counter()
    for one in examples.as_typed(made, ["table"], 0, KNOWN, rng):
        text, spans = without_marks(one.text)
        found[*(text[slice(*span)] for span in spans), round(float(one.targets[OFF]), 2)] += 1
    assert found.keys() == {("zq", 0.9), (0.05,)}


@pytest.fixture(scope="module")
def typed():
    written = examples.from_written(written_rows(60_000, seed=0), KNOWN, 1)
    return list(examples.as_typed(written, ["table"], 0, KNOWN, Random(0)))


@pytest.mark.parametrize("marks", [r"[:;]-?[)DP]|[🙂😊😁😂]", r"[][(){}]", r"<\w|\[/"])
def test_smileys_brackets_and_markup_say_nothing_of_the_label(typed, marks):
    marked = [one.targets[OFF] for one in typed if re.search(marks, one.text)]
    assert len(marked) > 500
    assert np.mean(marked) == pytest.approx(np.mean([x.targets[OFF] for x in typed]), abs=0.06)


def test_tokens_are_marked_only_where_the_spans_are_known():
    text, offensive = "you stupid post", {"NOT": 0, "OFF": 1}
    marked = example(offensive, text=text, spans=[(0, 3, 0.33), (4, 10, 0.67)])
    calm, unknown = example({"NOT": 1, "OFF": 0}, text=text), example(offensive, text=text)
    tokenizer = tiny_tokenizer("student").backend_tokenizer
    encoded = encode_marked(tokenizer, [marked.text, calm.text, unknown.text])
    assert [one["input_ids"] for one in encoded] == [tokenizer.encode(text).ids] * 3
    expected = [[CLEAN, CLEAN, OFFENDS, CLEAN], [CLEAN] * 4, [UNKNOWN] * 4]
    assert [one["marks"] for one in encoded] == expected


@pytest.mark.parametrize("spans", [[], [(4, 10, 0.33)], [(0, 30, 1.0), (31, 60, 1.0)]])
def test_an_offensive_post_without_a_short_agreed_span_teaches_no_token(spans):
    text = "you stupid post " * 4
    assert example({"NOT": 0, "OFF": 1}, text=text, spans=spans).text == text + examples.UNMARKED


def test_rounds_share_out_each_corpus_as_often_as_the_recipe_says():
    rows = [{"text": n, "corpus": "one", "subtask_a": "OFF" if n < 8 else "NOT"} for n in range(24)]
    rounds = (examples.draw_posts(rows, {"one": (2, 0.5)}, n / 4, (n + 1) / 4, 0) for n in range(4))
    times = Counter(row["text"] for drawn in rounds for row in drawn)
    assert [times[n] for n in range(8)] == [2] * 8
    assert sorted(times[n] for n in range(8, 24)) == [0] * 8 + [1] * 8


def test_a_long_example_is_cut_to_the_passage_that_the_student_scores_worst(monkeypatch):
    monkeypatch.setattr("olid_hf.training.built_in.student.cpu_has_bfloat16", lambda: False)
    torch.manual_seed(0)
    config = tiny_model("sentence-reader").config
    network = type(tiny_model("reader"))(config).eval()
    tokenizer = tiny_tokenizer("reader").backend_tokenizer
    inputs = encode_marked(
        tokenizer, ["thanks", "you are a moron . what a lovely day ! it is good"]
    )
    short, long = worst_passages(Student(network, []), inputs, 8)
    sentences = ["you are a moron .", "what a lovely day !", "it is good"]
    encoded = [tokenizer.encode(sentence).ids for sentence in sentences]
    logits = torch.cat([network(torch.tensor([ids])).level_logits for ids in encoded])
    assert short == inputs[0]
    assert long["input_ids"] == encoded[(logits[:, 1] - logits[:, 0]).argmax()]
    assert len(long["marks"]) == len(long["input_ids"])


def test_calibration_undoes_a_known_distortion_inside_the_last_layer():
    random = np.random.default_rng(0)
    true_logits = random.normal(0, 2, (20_000, 5))
    true = (random.random(true_logits.shape) < expit(true_logits)).astype(float)
    true[:, 4] = np.nan
    scores = expit(2 * true_logits + 1)
    scaling = calibration.fit_scaling(
        true, scores, Heads([Head("categories", OFFENCES, exclusive=False)])
    )
    assert scaling == pytest.approx(np.array([[0.5] * 4 + [1], [-0.5] * 4 + [0]]), abs=0.05)

    layer, inputs = torch.nn.Linear(3, 5), torch.randn(4, 3)
    before = layer(inputs).sigmoid().detach().numpy()
    calibration.scale_last_layer(layer, scaling)
    assert layer(inputs).detach() == pytest.approx(
        logit(calibration.scaled(before, scaling)), abs=1e-4
    )
