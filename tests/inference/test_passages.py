import pytest
from keyword_model import MAX_TOKENS
from scipy.special import expit

from olid_hf import OlidError
from olid_hf.inference.classifier import MAX_CHARACTERS
from olid_hf.inference.passages import heaviest_words, window_spans

CALM = ["fine", "day"] * 500


@pytest.mark.parametrize("position", [0, 31, 32, MAX_TOKENS, 345, 500, 999, 1000])
def test_an_insult_is_found_wherever_it_stands(classifier, position):
    post = " ".join([*CALM[:position], "idiot", *CALM[position:]])
    (prediction,) = classifier.predict([post])
    assert (prediction.subtask_a, prediction.subtask_c) == ("OFF", "IND")
    passage = post[slice(*prediction.span)].split()
    assert "idiot" in passage
    assert len(passage) <= MAX_TOKENS


def test_length_alone_does_not_raise_the_score(classifier):
    short, long = classifier.predict(["fine day", " ".join(CALM)])
    assert long.scores == pytest.approx(short.scores)


def test_the_worst_passage_decides_every_level(classifier):
    (prediction,) = classifier.predict([" ".join(["damn", *CALM, "clowns", *CALM])])
    assert (prediction.subtask_b, prediction.subtask_c) == ("TIN", "GRP")


@pytest.mark.parametrize("filler", ["." * 5000, "fine," * 1000, "\n" * 5000 + "a " * 99])
def test_text_with_few_spaces_or_many_is_read_to_its_end(classifier, filler):
    (prediction,) = classifier.predict([f"{filler} idiot"])
    assert (prediction.subtask_a, prediction.span[1]) == ("OFF", len(filler) + 6)


def test_every_short_phrase_is_whole_in_some_window():
    post = " ".join(f"<{number}>" for number in range(203))
    passages = [post[start:end] for start, end in window_spans(post)]
    for first in range(196):
        phrase = " ".join(f"<{number}>" for number in range(first, first + 8))
        assert any(phrase in passage for passage in passages)


IDIOT = expit(4) - expit(-4)


def test_offsets_point_into_the_original_text(classifier):
    post = '@USER  😍 ﬁne &amp;\r\n"idiot"!'
    words = classifier.explain(post)
    assert [post[word.start : word.end] for word in words] == [word.text for word in words]
    assert [word.text for word in words] == ["@USER", "😍", "ﬁne", "&amp", "idiot"]
    assert [word.weight for word in words] == pytest.approx([0, 0, 0, 0, IDIOT])


def test_two_insults_do_not_hide_each_other(classifier):
    words = classifier.explain("idiot and idiot")
    assert [word.weight for word in words] == pytest.approx([IDIOT / 2, 0, IDIOT / 2])


def test_a_lower_level_explains_its_own_label(classifier):
    assert [word.text for word in heaviest_words(classifier.explain("those clowns", "c"))] == [
        "clowns"
    ]


def test_every_word_of_a_long_post_is_weighed(classifier):
    words = classifier.explain("fine " * 500 + "idiot " + "fine " * 500)
    assert [word.weight for word in words] == pytest.approx([0] * 500 + [IDIOT] + [0] * 500)


@pytest.mark.parametrize("post", ["", " \n", "?!"])
def test_a_post_with_no_words(classifier, post):
    assert classifier.explain(post) == []


def test_what_cannot_be_explained(classifier):
    with pytest.raises(OlidError, match="one post as a string, not list"):
        classifier.explain(["idiot"])
    with pytest.raises(OlidError, match="over 100,000 characters"):
        classifier.explain("a" * (MAX_CHARACTERS + 1))
