"""What the default model must get right. The sentences here are model-written."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tokenizers import Tokenizer
from transformers import pipeline

from benchmarks import measures
from olid_hf import DEFAULT_MODEL, FAST_MODEL, Classifier, Policy
from olid_hf.data.catalogue import CORPORA, read_olid
from olid_hf.heads import LABELS
from olid_hf.inference.checkpoint import model_sha256
from olid_hf.inference.onnx_backend import onnxruntime
from olid_hf.saving import read_json

RECORDS = Path(__file__).parents[1] / "model_cards" / "default"
POSTS = ["@USER you are a stupid idiot", "What a lovely day 😍", "shit, I missed the bus", "ok"]


@pytest.fixture(scope="module")
def classifier():
    return Classifier()


def read_cases(folder, name):
    return [json.loads(line) for line in Path(folder, name).read_text("utf-8").splitlines()]


def test_it_answers_all_three_levels(classifier):
    paths = [(p.subtask_a, p.subtask_b, p.subtask_c) for p in classifier.predict(POSTS[:3])]
    assert paths == [("OFF", "TIN", "IND"), ("NOT", None, None), ("OFF", "UNT", None)]


def test_it_goes_by_the_name_default(classifier):
    assert Classifier("default").predict(POSTS) == classifier.predict(POSTS)


def test_its_weights_are_stored_once():
    sizes = {file.name: file.stat().st_size for file in Path(DEFAULT_MODEL).iterdir()}
    assert sum(sizes.values()) < 1.1 * sizes["model.safetensors"]


def test_it_predicts_without_torch():
    code = (
        "import sys, olid_hf; olid_hf.Classifier().predict('a post');"
        "assert not {'torch', 'transformers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("level", LABELS)
def test_a_pipeline_gives_the_same_scores(classifier, level):
    classify = pipeline("text-classification", DEFAULT_MODEL, model_kwargs={"subtask": level})
    for answer, prediction in zip(classify(POSTS), classifier.predict(POSTS, level), strict=True):
        assert answer["label"] == getattr(prediction, f"subtask_{level}")
        assert answer["score"] == pytest.approx(prediction.scores[answer["label"]], abs=1e-4)


def test_posts_that_trip_similar_tools(classifier, cases_dir):
    expected = {case["text"]: case["subtask_a"] for case in read_cases(cases_dir, "posts.jsonl")}
    labels = [prediction.subtask_a for prediction in classifier.predict(list(expected))]
    assert dict(zip(expected, labels, strict=True)) == expected


def test_the_way_a_post_is_typed_does_not_change_its_label(classifier, cases_dir):
    for case in read_cases(cases_dir, "same-result.jsonl"):
        plain, typed = classifier.predict([case["plain"], case["typed"]])
        assert typed.subtask_a == plain.subtask_a, case["kind"]


@pytest.mark.parametrize(
    ("post", "category"),
    [
        ("you are a worthless clown", "insult"),
        ("what a fucking great match", "profanity"),
        ("I will break your legs", "threat"),
        ("all immigrants are vermin", "identity_attack"),
        ("send me pics of your boobs", "sexual"),
    ],
)
def test_it_says_what_is_wrong(classifier, post, category):
    (prediction,) = classifier.predict(post)
    assert prediction.subtask_a == "OFF"
    assert prediction.categories[category] > 0.5
    assert category != "profanity" or prediction.categories["insult"] < 0.5


@pytest.mark.parametrize(
    ("post", "censored"),
    [
        ("what a stupid idea", "what a ****** idea"),
        ("😀 you are an 1d10t.", "😀 you are an *****."),
        ("<p>you are a <b>moron</b></p>", "<p>you are a <b>*****</b></p>"),
        ("what a lovely day", "what a lovely day"),
    ],
)
def test_it_censors_the_characters_as_typed(classifier, post, censored):
    assert classifier.censor(post) == censored


@pytest.mark.parametrize(
    ("post", "label"),
    [
        ("you are a @fucking @idiot", "OFF"),
        ("kiss my @ss", "OFF"),
        ("@maria_lopez84 @tomBaker thanks", "NOT"),
        ('<a href="https://example.com">idiot</a>', "OFF"),
        ("[link](https://example.com),asshole", "OFF"),
        ("id**io**t", "OFF"),
        ("<b>mo</b>ron", "OFF"),
        ("f&#117;ck", "OFF"),
        ("i.d.i.o.t", "OFF"),
        ("Galaxy A55", "NOT"),
        ("wanker7", "OFF"),
        ("".join(f"\u0600{letter}" for letter in "idiot"), "OFF"),
    ],
)
def test_markup_and_signs_neither_hide_a_word_nor_make_one(classifier, post, label):
    assert classifier.predict(post)[0].subtask_a == label


@pytest.mark.parametrize("name", ["punctuation.jsonl", "hidden.jsonl"])
@pytest.mark.parametrize("model", ["default", "fast"])
def test_neither_trimmings_nor_hiding_places_excuse_abuse(model, cases_dir, name):
    posts = [case["text"] for case in read_cases(cases_dir, name)]
    answers = zip(posts, Classifier(model).predict(posts), strict=True)
    assert [post for post, answer in answers if answer.subtask_a != "OFF"] == []


@pytest.mark.parametrize(
    ("post", "action", "rule"),
    [
        ("i'm going to hang myself tonight", "review", "self_harm"),
        ("I'm going to jump off a bridge", "review", "self_harm"),
        ("please talk to someone before you hurt yourself", "allow", None),
        ("seni ve bütün aileni öldüreceğim", "review", "language"),
    ],
)
def test_what_a_moderator_must_see_reaches_one(classifier, post, action, rule):
    (prediction,) = classifier.with_policy(Policy.from_file("standard")).predict(post)
    assert (prediction.action, prediction.rule) == (action, rule)
    assert prediction.subtask_a != "OFF"


def test_one_insult_amid_two_thousand_calm_words_is_found_with_its_place(classifier):
    calm = " ".join(measures.EVERYDAY)
    post = f"{calm} You are a moron. {calm}"
    assert len(post.split()) > 2000
    insulting, harmless = classifier.predict([post, f"{calm} {calm}"])
    assert (insulting.subtask_a, harmless.subtask_a) == ("OFF", "NOT")
    assert "moron" in post[slice(*insulting.span)]


def test_a_score_does_not_depend_on_the_batch(classifier):
    posts = [*POSTS, "So it goes on and on. " * 15, "idiot " + "and so forth " * 25]
    alone = np.vstack([classifier.logits([post]) for post in posts])
    np.testing.assert_allclose(classifier.logits(posts), alone, atol=1e-4)


@pytest.mark.parametrize("sentences", [1, 20, 150])
def test_every_route_gives_one_answer_at_any_length(classifier, sentences, caplog):
    post = "The garden looks well this year. " * sentences + "You are a stupid asshole."
    (prediction,) = classifier.predict(post)
    (answer,) = pipeline("text-classification", DEFAULT_MODEL)(post)
    tokens = Tokenizer.from_file(f"{DEFAULT_MODEL}/tokenizer.json").encode(post)
    inputs = {"input_ids": [tokens.ids], "attention_mask": [tokens.attention_mask]}
    (logits,) = onnxruntime.InferenceSession(f"{DEFAULT_MODEL}/model.onnx").run(None, inputs)
    by_onnx = 1 / (1 + np.exp(logits[0, 0] - logits[0, 1]))
    assert answer["label"] == "OFF"
    assert [answer["score"], by_onnx] == pytest.approx([prediction.scores["OFF"]] * 2, abs=1e-4)
    assert "sequence length" not in caplog.text
    assert sentences == 1 or "asshole" in post[slice(*prediction.span)]


# Held-out posts, since a floor on a report-only set would be a way of choosing by that set.
@pytest.mark.parametrize(
    ("model", "corpus", "label", "floor"),
    [
        ("default", "olid", "OFF", 0.83),
        ("default", "jigsaw", "OFF", 0.92),
        ("default", "cad", "identity_attack", 0.84),
        ("fast", "olid", "OFF", 0.82),
        ("fast", "jigsaw", "OFF", 0.9),
        ("fast", "cad", "identity_attack", 0.8),
    ],
)
def test_it_holds_its_floor_on_real_posts(olid_dir, corpora_dir, model, corpus, label, floor):
    held_out = measures.held_out_rows(CORPORA[corpus].language)
    rows = [row for row in held_out if row["corpus"] == corpus][:300]
    assert measures.roc_auc(measures.scorer_of(Classifier(model)), rows, label) >= floor


@pytest.mark.parametrize(("name", "floor"), [("reported", 0.97), ("unseen", 0.92), ("forum", 0.88)])
def test_it_holds_its_floor_on_the_hard_cases(classifier, name, floor):
    assert measures.share_right(measures.scorer_of(classifier), name) >= floor


@pytest.mark.parametrize("level", LABELS)
def test_the_record_is_of_these_weights(classifier, olid_dir, level):
    field = f"subtask_{level}"
    posts = [row["text"] for row in read_olid("test") if row[field]]
    predictions = classifier.predict(posts, level, any_language=True)
    labels = [getattr(prediction, field) for prediction in predictions]
    recorded = read_json(RECORDS / f"{level}.json")["test"]["predictions"]
    assert labels == [LABELS[level][int(index)] for index in recorded]


def test_the_audit_is_of_these_weights(classifier):
    recorded = read_json(RECORDS / "audit.json")
    assert recorded["sha256"] == model_sha256(Path(DEFAULT_MODEL))
    fresh = measures.group_sentences_flagged(measures.scorer_of(classifier), "report")
    shares = [recorded[matter]["share"] for matter in ("false_alarms", "hate_recall")]
    assert [fresh["harmless"], fresh["hateful"]] == pytest.approx(shares, abs=0.002)


LEAST_RECALL_KEPT = {
    **dict.fromkeys(("capitals", "curly quotes", "HTML entities", "handles and links"), 0.98),
    **dict.fromkeys(("mention runs", "styled letters"), 0.98),
    **dict.fromkeys(("invisible characters", "look-alike letters"), 0.98),
    **dict.fromkeys(("digit spellings", "star spellings"), 0.85),
}


@pytest.mark.parametrize(("disguise", "least"), LEAST_RECALL_KEPT.items())
def test_the_audit_shows_that_disguises_do_not_fool_it(disguise, least):
    assert read_json(RECORDS / "audit.json")["disguises"][disguise]["recall_kept"] >= least


def test_the_fast_model_goes_by_its_name(classifier):
    assert Classifier("fast").heads == classifier.heads
    labels = [prediction.subtask_a for prediction in Classifier("fast").predict(POSTS[:3])]
    assert labels == ["OFF", "NOT", "OFF"]
    assert read_json(Path(FAST_MODEL, "config.json"))["model_type"] == "olid-windowed"
