from unittest.mock import Mock

import numpy as np
import pytest
from keyword_model import keyword_checkpoint, moderation_checkpoint

from olid_hf import Classifier, OlidError, Policy
from olid_hf.inference.backend import Details
from olid_hf.inference.spans import strongest_words, token_threshold, whole_words


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return Classifier(moderation_checkpoint(tmp_path_factory.mktemp("model")))


def test_categories_and_language_come_after_the_seven_scores(classifier):
    threat, french = classifier.predict(["I will stab you", "спасибо idiot"])
    assert list(threat.scores) == ["NOT", "OFF", "TIN", "UNT", "IND", "GRP", "OTH"]
    assert [name for name, score in threat.categories.items() if score > 0.5] == ["threat"]
    assert (threat.english, french.english) == (True, False)


def test_spans_index_the_text_and_neighbours_join(classifier):
    assert classifier.find_spans("😀 you damn idiot, damn") == [(6, 16), (18, 22)]
    assert classifier.censor("you damn idiot!") == "you **** *****!"
    assert classifier.censor("idiot", mask="\\1") == "\\1" * 5
    assert classifier.find_spans("hello") == classifier.find_spans("") == []


def test_a_long_post_names_the_passage_that_its_network_chose(classifier):
    short, long = classifier.predict(["an idiot", "so " * 500 + "idiot"])
    assert (short.span, long.span) == (None, (1500, 1505))
    assert long.scores == short.scores


@pytest.mark.parametrize(
    ("text", "token", "word"),
    [
        ("an id\u200biot.", (2, 5), "id\u200biot"),
        ("&#105;diot!", (5, 10), "&#105;diot"),
        ("an **idiot**", (5, 10), "idiot"),
        ("an a**", (2, 4), "a**"),
        ("<b>idiot</b>,fool", (3, 6), "idiot"),
        ('a <a href="x">idiot</a>', (1, 19), "idiot"),
        ('so,"idiot"', (3, 9), "idiot"),
        ("hi 🖕", (2, 4), "🖕"),
    ],
)
def test_a_token_marks_its_whole_word(text, token, word):
    assert [text[start:end] for start, end in whole_words(text, [token])] == [word]


@pytest.mark.parametrize(
    ("score", "highest", "marked"),
    [(0.65, 0.99, True), (0.5, 0.99, False), (0.4, 0.5, True), (0.15, 0.15, False)],
)
def test_a_faint_word_is_marked_only_where_none_is_much_stronger(score, highest, marked):
    assert (score >= token_threshold(highest, floor=0.2)) == marked


def test_a_model_without_these_heads_says_so(tmp_path):
    classifier = Classifier(keyword_checkpoint(tmp_path))
    (prediction,) = classifier.predict("idiot")
    assert (prediction.categories, prediction.english) == ({}, None)
    with pytest.raises(OlidError, match="not trained to mark words"):
        classifier.find_spans("idiot")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return moderation_checkpoint(tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize("threshold", [None, 0, 0.2, 0.7, 0.99])
def test_a_post_has_a_span_exactly_when_it_is_off(model, threshold):
    classifier = Classifier(model)
    posts = ["hello", "?!", "oh meh", "clowns", "idiot", "hopeless", "so " * 300 + "meh"]
    flagged = [one.subtask_a == "OFF" for one in classifier.predict(posts, threshold=threshold)]
    assert [classifier.censor(post, "#", threshold) != post for post in posts] == flagged


def test_predict_gives_the_spans_of_find_spans_only_if_asked(model):
    classifier = Classifier(model, Policy({"review": 0.2}, block=["casino"]))
    posts = ["hello", "oh meh", "", "my casino", "so " * 300 + "idiot", "damn idiot, hopeless"]
    expected = [[], [(3, 6)], [], [(3, 9)], [(900, 905)], [(0, 10)]]
    assert [one.spans for one in classifier.predict(posts, spans=True)] == expected
    assert [one.spans for one in classifier.predict(posts, "b", spans=True)] == expected
    assert list(map(classifier.find_spans, posts)) == expected
    assert {(one.spans, one.passages) for one in classifier.predict(posts)} == {(None, None)}


def test_spans_take_no_second_reading_of_a_calm_post_or_a_long_one(model, monkeypatch):
    classifier, long = Classifier(model), "so " * 300 + "idiot"
    details = Mock(wraps=classifier._backend.details)
    monkeypatch.setattr(classifier._backend, "details", details)
    classifier.predict(["hello", long], spans=True)
    details.assert_called_once_with(long)


def test_a_post_that_was_not_read_has_no_empty_list_to_pass_it_as_clean(model):
    classifier = Classifier(model, Policy({"review": 0.5}, block=["casino"]))
    foreign, listed = classifier.predict(["спасибо", "спасибо casino"], spans=True)
    assert (foreign.skipped, foreign.spans, foreign.is_unread) == ("language", None, True)
    assert (listed.skipped, listed.spans, listed.action) == ("language", [(8, 14)], "remove")
    missing = classifier.unread("missing")
    assert (missing.spans, missing.action, missing.rule) == (None, "review", "missing")


def test_a_threshold_is_checked(model):
    with pytest.raises(OlidError, match="from 0 to 1"):
        Classifier(model).find_spans("idiot", 50)


def test_what_a_policy_flags_has_a_span_but_a_disclosure_has_none(model):
    classifier = Classifier(model, Policy({"review": 0.2}, block=["c++", "(((they)))"]))
    assert classifier.censor("oh meh") == "oh ***"
    assert classifier.censor("c++ or (((they)))?") == "*** or **********?"
    assert classifier.find_spans("so hopeless") == []


@pytest.mark.parametrize(
    ("logits", "marked"),
    [([9, -3, -9, -4, -9, 9], "b"), ([9, -3, -9, -9, -4, 9], "a b !")],
)
def test_the_fallback_is_the_passages_strongest_word_or_all_of_it(logits, marked):
    text, offsets = "x a b !", [(0, 0), (0, 1), (1, 3), (3, 5), (5, 7), (0, 0)]
    details = Details(np.zeros(2), np.array(offsets), np.array(logits, float), np.array([2, 6]))
    words = strongest_words(text, details, [(2, 6)], floor=0.1)
    assert [text[start:end] for start, end in words] == [marked]


def pieces(post, spans):
    return [post[start:end] for start, end in spans]


@pytest.mark.parametrize("calm", ["so ", "so " * 200], ids=["short", "long"])
def test_every_passage_that_counts_is_given_and_each_offending_one_has_a_span(tmp_path, calm):
    model = moderation_checkpoint(tmp_path, local_logits=True)
    post = calm.join(["", "idiot ", "meh ", "hopeless ", "stab clowns ", "bye"])
    [plain] = Classifier(model).predict(post, spans=True)
    assert pieces(post, plain.spans) == ["idiot", "stab clowns"]
    assert pieces(post, plain.passages) == ["idiot", "hopeless", "stab clowns"]
    [stern] = Classifier(model, Policy({"review": 0.2})).predict(post, spans=True)
    assert pieces(post, stern.spans) == ["idiot", "meh", "stab clowns"]


def test_a_strong_word_in_a_calm_passage_is_not_marked(tmp_path):
    classifier = Classifier(moderation_checkpoint(tmp_path, local_logits=True))
    assert classifier.censor("damn, that idiot", threshold=0.9) == "damn, that *****"


def test_without_local_logits_a_disclosure_may_be_anywhere_in_the_post(classifier):
    post = "so " * 200 + "hopeless"
    assert classifier.predict(post, spans=True)[0].passages == [(0, len(post))]
