import pytest
from scipy.special import expit

from olid_hf import OlidError
from olid_hf.inference.classifier import MAX_CHARACTERS
from olid_hf.moderation.reasons import reasons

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
    assert [word.text for word in reasons(classifier.explain("those clowns", "c"))] == ["clowns"]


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
